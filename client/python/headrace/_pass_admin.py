"""Compiler passes, on and off for each job."""

import base64
import json
import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from headrace._arguments import choice
from headrace._calls import Calls
from headrace.errors import InvalidArgument

Section = Literal["graph", "ub", "inductor"]
PassFormat = Literal["switch", "options", "inductor"]

# The daemon refuses less than this with its own message.
_MAX_READ_BYTES = 2 << 20


def section_number(section: Section | None) -> int:
    return 0 if section is None else choice("section", section, get_args(Section)) + 1


class PassAdmin(Calls):
    """A pass is named by its name, its CANN name or its code, in any letter case. One that
    nothing knows raises `NotFound`. See `JobAdmin` for `author` and `if_revision`.
    """

    def get_pass(self, job: str, name: str | int) -> dict[str, Any]:
        """Whether the pass is `enabled`, and the `source` and `reason` of that."""
        return self._call("GetPass", job=job, name=str(name))

    def list_passes(self, job: str) -> dict[str, Any]:
        """All `passes`, with what each rank compiled with, and the `tuning` switches."""
        return self._call("ListPasses", job=job)

    def set_pass(self, job: str, name: str | int, enabled: bool, **how: Any) -> dict[str, Any]:
        """Switches one pass, or "ALL". Further arguments are those of `set_passes`."""
        return self.set_passes(job, {str(name): enabled}, **how)

    def set_passes(
        self,
        job: str,
        switches: Mapping[str, bool],
        *,
        section: Section | None = None,
        author: str | None = None,
        if_revision: int | None = None,
    ) -> dict[str, Any]:
        """Switches passes in one revision. `section` narrows "ALL"."""
        for name, enabled in switches.items():
            if enabled not in (True, False):  # The text "off" would be true.
                raise InvalidArgument(f"{name} is set to {enabled!r}; it must be True or False")
        return self._call(
            "SetPasses",
            job=job,
            switches=[
                {"name": name, "enabled": bool(enabled), "section": section_number(section)}
                for name, enabled in switches.items()
            ],
            change=self._change(author, if_revision),
        )

    def reset_passes(
        self, job: str, *names: str, author: str | None = None, if_revision: int | None = None
    ) -> dict[str, Any]:
        """Removes the job's switches for `names`, or with none all its switches and options."""
        change = self._change(author, if_revision)
        return self._call("ResetPasses", job=job, names=names, change=change)

    def register_pass(
        self,
        job: str,
        name: str,
        *,
        default: bool = True,
        section: Section | None = None,
        description: str = "",
    ) -> None:
        """Adds a pass of the job's own. A name under "inductor." is a switch of torch.compile."""
        info = {
            "name": name,
            "off_by_default": not default,
            "section": section_number(section),
            "description": description,
        }
        self._call("RegisterPasses", job=job, passes=[info])

    def import_passes(
        self,
        job: str,
        source: str | os.PathLike[str] | Mapping[str, object],
        *,
        author: str | None = None,
        if_revision: int | None = None,
    ) -> dict[str, Any]:
        """Reads a file as `headrace pass import` does, or a mapping such as the option map."""
        if isinstance(source, Mapping):
            name, text = "mapping", json.dumps(dict(source)).encode()
        else:
            with Path(source).open("rb") as file:
                name, text = Path(source).name, file.read(_MAX_READ_BYTES)
        response = self._call(
            "ImportPasses",
            job=job,
            text=base64.b64encode(text).decode(),
            file_name=name,
            change=self._change(author, if_revision),
        )
        return _with_warnings_logged(response)

    def export_passes(self, job: str, format: PassFormat = "switch") -> str:
        """The text of a fusion_switch.cfg, or the JSON of the option map or Inductor's options."""
        number = choice("format", format, get_args(PassFormat)) + 1
        return str(
            _with_warnings_logged(self._call("ExportPasses", job=job, format=number))["text"]
        )

    def watch_passes(self, job: str, timeout: float | None = None) -> Iterator[dict[str, Any]]:
        """Yields all `passes` now and after each change to one. See `watch_job`."""
        watch = self._native.watch_passes(job)
        return iter(lambda: watch.next(timeout), None)


def _with_warnings_logged(response: dict[str, Any]) -> dict[str, Any]:
    for warning in response["warnings"]:
        logging.getLogger("headrace").warning("%s", warning)
    return response
