"""What a journal says about a run as a whole: how it stands, what it cost, and its files."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.scenarios import Scenarios
from cli_engineer.core.bus import BaseEvent, EventBus
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.files import Origin
from cli_engineer.core.records.messages import Role, Usage
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.secrets import Secrets
from cli_engineer.errors import Busy
from cli_engineer.events import (
    ApiCallCompleted,
    ApiCallRetried,
    ArtifactEvent,
    BlocksChecked,
    ScenariosRestored,
    TaskCompleted,
    TaskResumed,
    TaskStarted,
    TaskUndone,
)
from cli_engineer.runs.store.folder import RunFolder
from cli_engineer.workspace.files import Workspace


class RunState(StrEnum):
    """How a run stands if it has no result, or if its result no longer holds."""

    RUNNING = "running"
    UNFINISHED = "unfinished"
    """Its process was killed."""
    UNDONE = "undone"


class Overview(Record):
    """A run as `cli-engineer runs` lists it."""

    name: str
    run_dir: Path
    started_at: datetime
    request: str
    status: Status | RunState
    verified: bool = False
    files: tuple[str, ...]
    usage: Usage
    result: Result | None = None

    @classmethod
    def of(cls, folder: RunFolder) -> "Overview":
        milestones = folder.events(TaskCompleted, TaskResumed, TaskUndone)
        result = latest_result(milestones)
        is_undone = bool(milestones) and isinstance(milestones[-1], TaskUndone)
        if result:
            result = result.but(run_dir=folder.path, workspace=folder.workspace)  # the project may have been moved
            files = result.files
            usage = result.usage
        else:
            files = tuple(sorted({event.path for event in folder.events_of(ArtifactEvent)}))
            usage = total_usage(folder.calls())
        return cls(
            name=folder.name,
            run_dir=folder.path,
            started_at=datetime.fromtimestamp(folder.start.time).astimezone(),
            request=folder.start.task.description,
            status=RunState.UNDONE if is_undone else _status(folder, result),
            verified=result is not None and result.verified and not is_undone,
            files=files,
            usage=usage,
            result=result,
        )

    @property
    def verdict(self) -> str:
        if self.result and self.status is not RunState.UNDONE:
            return self.result.verdict
        return str(self.status)


def latest_result(events: Iterable[BaseEvent]) -> Result | None:
    """None if the run has not ended, or has been resumed since it did."""
    result = None
    for event in events:
        if isinstance(event, TaskCompleted):
            result = event.result
        elif isinstance(event, TaskResumed):
            result = None
    return result


def _status(folder: RunFolder, result: Result | None) -> Status | RunState:
    if result:
        return result.status
    try:
        with folder.lock():
            return RunState.UNFINISHED
    except Busy:
        return RunState.RUNNING


def usage_by_role(events: Iterable[BaseEvent]) -> dict[Role, Usage]:
    totals: dict[Role, Usage] = {}
    for event in events:
        if isinstance(event, ApiCallCompleted | ApiCallRetried):
            totals[event.role] = totals.get(event.role, Usage()) + event.usage
    return totals


def total_usage(events: Iterable[BaseEvent]) -> Usage:
    return sum(usage_by_role(events).values(), Usage())


def artifacts_of(folder: RunFolder, secrets: Secrets | None = None) -> ArtifactManager:
    """The run's files as it left them, whether or not it has been undone since. This is for reading only."""
    history = [event for event in folder.events_of(ArtifactEvent) if event.origin is not Origin.UNDO]
    return ArtifactManager(Workspace(folder.workspace, secrets), folder.path, EventBus(history=history))


def scenarios_of(folder: RunFolder) -> dict[str, str]:
    """The files of its scenarios, as it left them."""
    history = folder.events(TaskStarted, BlocksChecked, ScenariosRestored)
    return Scenarios(Workspace(folder.workspace), folder.path, EventBus(history=history)).files
