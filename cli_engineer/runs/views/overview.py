"""What a journal says about a run as a whole."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.result import Result
from cli_engineer.core.records.usage import Usage
from cli_engineer.errors import Busy
from cli_engineer.events import (
    ApiCallCompleted,
    ApiCallRetried,
    ArtifactCreated,
    ArtifactDeleted,
    ArtifactEvent,
    ArtifactUpdated,
    TaskCompleted,
    TaskResumed,
    TaskUndone,
)
from cli_engineer.runs.folder import RunFolder


def usage_by_role(events: Iterable[object]) -> dict[Role, Usage]:
    totals: dict[Role, Usage] = {}
    for event in events:
        if isinstance(event, ApiCallCompleted | ApiCallRetried):
            totals[event.role] = totals.get(event.role, Usage()) + event.usage
    return totals


def total_usage(events: Iterable[object]) -> Usage:
    return sum(usage_by_role(events).values(), Usage())


class Overview(Record):
    name: str
    run_dir: Path
    started_at: datetime
    request: str
    status: str
    """A result's status, or `running`, `unfinished` (killed) or `undone`."""
    verified: bool = False
    files: tuple[str, ...]
    usage: Usage
    result: Result | None = None

    @classmethod
    def of(cls, folder: RunFolder) -> "Overview":
        marks = folder.events(TaskCompleted, TaskResumed, TaskUndone)
        results = [mark.result for mark in marks if isinstance(mark, TaskCompleted)]
        result = results[-1] if results and not isinstance(marks[-1], TaskResumed) else None
        if result:
            files, usage = result.files, result.usage
        else:
            events = folder.events(ApiCallCompleted, ApiCallRetried, ArtifactCreated, ArtifactUpdated, ArtifactDeleted)
            files, usage = tuple(sorted({e.path for e in events if isinstance(e, ArtifactEvent)})), total_usage(events)
        undone = bool(marks) and isinstance(marks[-1], TaskUndone)
        return cls(
            name=folder.name,
            run_dir=folder.path,
            started_at=datetime.fromtimestamp(folder.start.time).astimezone(),
            request=folder.start.task.description,
            status="undone" if undone else result.status if result else _liveness(folder),
            verified=bool(result and result.verified and not undone),
            files=files,
            usage=usage,
            result=result,
        )

    @property
    def verdict(self) -> str:
        return self.result.verdict if self.result and self.status != "undone" else self.status


def _liveness(folder: RunFolder) -> str:
    with suppress(Busy), folder.lock():
        return "unfinished"
    return "running"
