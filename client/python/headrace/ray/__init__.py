"""Preprocessing on a Ray cluster, pushed from its workers. Importing this imports Ray."""

from headrace.ray._write import WriteResult, write

__all__ = ["WriteResult", "write"]
