"""Drives a run again with its recorded replies in place of a model. Commands and checks really run."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import Profile, Reply, Request, Role
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import listed
from cli_engineer.errors import Stopped, UsageError
from cli_engineer.events import ApiCallCompleted, CheckCompleted, Event, ModelsChosen, PlanCreated
from cli_engineer.models.budget import Ledger
from cli_engineer.runs import driver
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.undo import artifacts_of
from cli_engineer.wiring import Hooks
from cli_engineer.workspace.copies import copy_workspace


class Recording:
    """Stands in for the models."""

    def __init__(self, events: Sequence[Event]) -> None:
        self._calls = {event.span: event for event in events if isinstance(event, ApiCallCompleted)}
        self._profiles = [event.profiles for event in events if isinstance(event, ModelsChosen)][-1]

    def gateway(self, notice: Callable[[str], None], spent: Usage, ledger: Ledger | None = None) -> "Recording":
        return self

    def profile(self, role: Role) -> Profile:
        return self._profiles[role]

    def ask(self, span: Span, role: Role, request: Request) -> Reply:
        if recorded := self._calls.get(span.id):
            return span.emit(recorded.but(usage=Usage(), seconds=0)).reply
        if role is Role.SUMMARY:
            return Reply()  # nobody will read it
        raise Stopped(f"The replay diverges at {span.id}, where the run recorded no reply.")


def replay(original: RunFolder, configuration: Configuration, hooks: Hooks) -> Result:
    """In place if the project is as the run found it, as after `undo`; otherwise in a copy that is put back so."""
    events, theirs, task = original.events(), artifacts_of(original), original.start.task
    if not any(isinstance(event, ModelsChosen) for event in events):
        raise UsageError(f"{original.name} never reached a model, so there is nothing to replay.")
    if task.workspace and not task.workspace.is_dir():
        raise UsageError(f"{task.workspace}, where the run worked, is gone. Put it back first.")
    is_untouched = all(theirs.holds(change.path, change.before) for change in theirs.changes)

    def prepare(folder: RunFolder) -> None:
        if task.workspace and not is_untouched:
            copy_workspace(task.workspace, folder.path / "files")
            for change in sorted(theirs.changes, key=lambda change: change.before is not None):
                theirs.put(folder.path / "files", change.path, change.before)

    plans = {_iteration(event.span): event.plan for event in events if isinstance(event, PlanCreated)}
    settings = configuration.settings.but(commit=False, mcp={})
    return driver.start(
        task if is_untouched else task.but(workspace=None),
        replace(configuration, settings=settings),
        replace(hooks, amend=lambda result: _compared(result, original)),
        plans=plans,
        models=Recording(events),
        prepare=prepare,
    )


def _iteration(span: str) -> int:
    return int(span.split("/")[1].removeprefix("iteration:"))


def _compared(result: Result, original: RunFolder) -> Result:
    again = RunFolder(result.run_dir)
    then, now = (
        {e.span: e.result for e in f.events(CheckCompleted) if isinstance(e, CheckCompleted)} for f in (original, again)
    )
    found = [
        f"`{now[span].check}` {now[span].outcome.words} at {span}; in the run it {then[span].outcome.words}."
        for span in now
        if span in then and now[span].outcome != then[span].outcome
    ]
    old, new = (
        {path: v and v.sha256 for path, v in artifacts_of(folder).state.items()} for folder in (original, again)
    )
    if differing := sorted({path for path, _ in old.items() ^ new.items()}):
        found.append(f"These files differ from the run's: {listed(differing)}.")
    notes = [f"The replay diverges: {line}" for line in found] or [f"The replay matches {original.name}."]
    result = result.but(notes=(*result.notes, *notes), summary="\n- ".join([result.summary, *notes]))
    if differing and result.status is Status.READY:  # the recorded review was of other files
        return result.but(status=Status.NOT_READY, summary="\n- ".join(["Not ready.", *notes]))
    return result
