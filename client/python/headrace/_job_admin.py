"""Jobs, their settings' history, and their operators."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from headrace._arguments import unsigned
from headrace._calls import Calls
from headrace.operator import Operator


class JobAdmin(Calls):
    """A change takes an `author`, by default USER@HOST. With `if_revision`, it raises
    `Conflict` unless that is still the job's latest revision.
    """

    def list_jobs(self) -> list[dict[str, Any]]:
        return list(self._call("ListJobs")["jobs"])

    def get_job(self, job: str) -> dict[str, Any]:
        """Describes a job, with its settings and its ranks."""
        return dict(self._call("GetJob", job=job)["job"])

    def job_history(self, job: str) -> list[dict[str, Any]]:
        """The job's revisions, newest first."""
        return list(self._call("ListRevisions", job=job)["revisions"])

    def rollback_job(
        self,
        job: str,
        revision: int | None = None,
        *,
        author: str | None = None,
        if_revision: int | None = None,
    ) -> dict[str, Any]:
        """Stores the settings of `revision`, or else of the last but one, as a new revision."""
        response = self._call(
            "RollBackJob",
            job=job,
            revision=None if revision is None else unsigned("revision", revision, bits=64),
            change=self._change(author, if_revision),
        )
        return dict(response["revision"])

    def export_job(self, job: str) -> dict[str, Any]:
        """The job's own settings, as `import_job` takes them and as JSON can hold them."""
        return dict(self.get_job(job)["snapshot"]["own"].get("settings") or {})

    def import_job(
        self,
        job: str,
        settings: Mapping[str, Any],
        *,
        author: str | None = None,
        if_revision: int | None = None,
    ) -> dict[str, Any]:
        """Stores `settings` as a new revision, in place of all that the job has."""
        change = self._change(author, if_revision)
        response = self._call("ImportJob", job=job, settings=dict(settings), change=change)
        return dict(response["revision"])

    def delete_job(self, job: str, *, if_revision: int | None = None) -> None:
        """Forgets a job's settings and history. Its dumps stay."""
        self._call("DeleteJob", job=job, change=self._change(None, if_revision))

    def watch_job(self, job: str, timeout: float | None = None) -> Iterator[dict[str, Any]]:
        """Yields the job's snapshot now and after each change. A slow reader gets the latest.

        With no change for `timeout` seconds it raises `TimeoutError`, and can be read on.
        """
        watch = self._native.watch_job(job)
        return iter(lambda: watch.next(timeout)["snapshot"], None)

    def list_operators(self, job: str) -> list[dict[str, Any]]:
        """The job's operators, each with its `id`, `text` and `definition`."""
        return list(self._call("ListOperators", job=job)["operators"])

    def register_operators(self, job: str, operators: Iterable[Operator]) -> list[str]:
        """Returns their ids, such as "P1". Within a job, equal operators share one."""
        natives = [operator._native for operator in operators]
        return list(self._native.register_operators(job, natives)["ids"])
