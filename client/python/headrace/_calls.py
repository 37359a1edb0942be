"""What the parts of `Client` share."""

import json
from typing import Any

from headrace import _native
from headrace._arguments import unsigned
from headrace.errors import InvalidArgument


class Calls:
    """Makes the daemon's unary calls. Each of `Client`'s groups of methods derives from it."""

    _native: _native.Client

    def wait_for_ranks(self, job: str, timeout: float | None = None) -> dict[str, Any]:
        """Waits until every attached rank has applied the job's latest settings.

        Returns the job's dump status, or raises `TimeoutError` after `timeout` seconds.
        """
        return self._native.wait_for_ranks(job, timeout)

    def _call(self, method: str, /, **fields: Any) -> dict[str, Any]:
        """Calls an RPC such as "GetJob". The fields are proto JSON, and None is left out."""
        given = {name: value for name, value in fields.items() if value is not None}
        try:
            request = json.dumps(given, allow_nan=False, ensure_ascii=False).encode()
        except (TypeError, ValueError) as error:
            raise InvalidArgument(f"an argument of {method} is not valid: {error}") from None
        return self._native.call(method, request)

    @staticmethod
    def _change(author: str | None, if_revision: int | None) -> dict[str, Any]:
        """A ChangeOptions message."""
        change: dict[str, Any] = {"author": author or ""}
        if if_revision is not None:
            change["if_revision"] = unsigned("if_revision", if_revision, bits=64)
        return change
