"""The part of Client that reads dumps."""

import os
from typing import Any

from headrace import _native
from headrace._arguments import unsigned
from headrace._calls import Calls
from headrace._dump_admin import Numbers, _numbers


class DumpFiles(Calls):
    def fetch_dumps(
        self,
        job: str,
        out: str | os.PathLike[str],
        *,
        run: str | int | None = None,
        rank: int | None = None,
        steps: Numbers = None,
    ) -> dict[str, Any]:
        """Copies a job's dumps to `out`/RUN/rank_R/MODEL/0/STEP.

        `steps` is such as "0|5-10" or [0, 5]. Returns a headrace.v1.FetchedDumps.
        """
        rank = None if rank is None else unsigned("rank", rank)
        return _native.fetch_dumps(
            self._native, job, os.fspath(out), "" if run is None else str(run), rank, _steps(steps)
        )

    def compare_dumps(
        self,
        a: str | os.PathLike[str],
        b: str | os.PathLike[str],
        *,
        rtol: float = 1e-5,
        atol: float = 1e-8,
        steps: Numbers = None,
    ) -> dict[str, Any]:
        """Finds the first operator where two runs or ranks differ.

        Each side is "JOB[@RUN][:RANK]" or a folder. Returns a headrace.v1.Comparison, whose
        "first_difference" is None if what both have agrees, and whose "incomplete" is true if
        one has tensors that the other lacks. Raises if they have no tensor in common.
        """
        return _native.compare_dumps(self._native, _side(a), _side(b), rtol, atol, _steps(steps))


def _side(side: str | os.PathLike[str]) -> str:
    """A path object always means a folder, even where its text could be a job's name."""
    return side if isinstance(side, str) else os.path.abspath(side)


def _steps(steps: Numbers) -> str:
    return _numbers("steps", steps) or ""
