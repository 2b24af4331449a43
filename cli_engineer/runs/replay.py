"""Drives a run again with its recorded replies in place of a model. Commands and checks really run."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import Profile, Reply, Request, Role, Usage
from cli_engineer.core.records.plan import Stuck
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import listed
from cli_engineer.errors import Stopped, UsageError
from cli_engineer.events import (
    AdditionsHeard,
    ApiCallCompleted,
    CheckCompleted,
    IterationStarted,
    ModelsChosen,
    PlanCreated,
    RequestExtended,
    StepCompleted,
    TaskCompleted,
    TaskResumed,
)
from cli_engineer.models.budget import Ledger
from cli_engineer.models.tokens import TokenCounter
from cli_engineer.runs import driver
from cli_engineer.runs.active_run import Hooks
from cli_engineer.runs.delivery.branching import branches_of
from cli_engineer.runs.store.folder import RunFolder
from cli_engineer.runs.views.overview import artifacts_of
from cli_engineer.workspace.copies import ProjectCopy


class Recording:
    """Stands in for the models. It answers each call with the reply that the run recorded in the same span."""

    def __init__(self, run: RunFolder) -> None:
        self._calls = {event.span: event for event in run.events_of(ApiCallCompleted)}
        self._profiles = run.events_of(ModelsChosen)[-1].profiles

    def gateway(self, notice: Callable[[str], None], spent: Usage, ledger: Ledger | None = None) -> "Recording":
        return self

    def profile(self, role: Role) -> Profile:
        return self._profiles[role]

    def token_counter(self, role: Role) -> TokenCounter:
        return TokenCounter()

    def ask(self, span: Span, role: Role, request: Request) -> Reply:
        if recorded := self._calls.get(span.id):
            return span.emit(recorded.but(usage=Usage(), seconds=0)).reply
        if role is Role.SUMMARY:
            return Reply()  # nobody will read it
        raise Stopped(f"The replay diverges at {span.id}, where the run recorded no reply.")


def replay(original: RunFolder, configuration: Configuration, hooks: Hooks) -> Result:
    """Works in place if the project is as the run found it, as after `undo`, and otherwise in a copy that is."""
    recorded = original.deciding_run
    _check_can_be_replayed(recorded)
    task = _without_a_taken_branch(original.start.task)
    artifacts = artifacts_of(original)
    as_it_was = {change.path: change.before for change in artifacts.log.changes}
    is_as_it_was = not artifacts.workspace.differing_from(as_it_was)
    needs_a_copy = task.workspace is not None and not task.works_in_a_copy and not is_as_it_was

    def prepare(folder: RunFolder) -> None:
        if needs_a_copy:
            artifacts.store.replace_in(ProjectCopy(artifacts.workspace, folder.new_project), as_it_was)

    # The last iteration is reviewed as it is, so the replay asks for no round of tests that the run did not have.
    iterations = max(len(recorded.events(IterationStarted)), 1)
    configuration = configuration.with_settings(commit=False, mcp={}, attempts=1, max_iterations=iterations)
    hooks = replace(hooks, amend=lambda result: _compared(result, original))
    recording = Recording(recorded)
    result = driver.start(
        task.but(workspace=None) if needs_a_copy else task,
        configuration,
        hooks,
        plans={event.iteration: event.plan for event in recorded.events_of(PlanCreated)},
        models=recording,
        prepare=prepare,
        earlier_events=recorded.events(RequestExtended, AdditionsHeard),
    )
    while result.blocked and _times_blocked(RunFolder(result.run_dir)) <= _times_unblocked(recorded):
        result = driver.resume(RunFolder(result.run_dir), configuration, hooks, recording)
    return result


def _without_a_taken_branch(task: Task) -> Task:
    """The commit is made again only where it has been undone."""
    if task.branch and branches_of(task.workspace).tip(task.branch) not in (None, task.start_commit):
        return task.but(branch=None)
    return task


def _times_blocked(run: RunFolder) -> int:
    return sum(bool(event.result.blocked) for event in run.events_of(TaskCompleted))


def _times_unblocked(run: RunFolder) -> int:
    """How often the run was resumed after a step had said that it was blocked."""
    stuck_at = [event.time for event in run.events_of(StepCompleted) if event.result.stuck is Stuck.BLOCKED]
    resumed_at = [event.time for event in run.events_of(TaskResumed)]
    unblocked_at = set()
    for stuck in stuck_at:
        if later := [time for time in resumed_at if time > stuck]:
            unblocked_at.add(later[0])
    return len(unblocked_at)


def _check_can_be_replayed(run: RunFolder) -> None:
    if run.start.is_an_edit:
        raise UsageError(f"{run.name} is an edit from a chat, and only runs can be replayed. `diff` still prints it.")
    # The plans are replayed as they were recorded, so it does not matter who made them.
    unrecorded = [stage for stage in run.start.custom_stages if stage != "planner"]
    if unrecorded:
        stages = " and ".join(unrecorded)
        raise UsageError(f"{run.name} used its caller's own {stages}, which a replay lacks. Run that program again.")
    if not run.events(ModelsChosen):
        raise UsageError(f"{run.name} never reached a model, so there is nothing to replay.")
    workspace = run.start.task.workspace
    if workspace and not workspace.is_dir():
        raise UsageError(f"{workspace}, where the run worked, is gone. Put it back first.")


def _compared(result: Result, original: RunFolder) -> Result:
    """The replay's result, with notes on where it differs from the run."""
    again = RunFolder(result.run_dir)
    differences = list(_differing_checks(original.deciding_run, again))
    differing_files = sorted({path for path, _ in _hashes(original).items() ^ _hashes(again).items()})
    if differing_files:
        differences.append(f"These files differ from the run's: {listed(differing_files)}.")
    notes = [f"The replay diverges: {difference}" for difference in differences]
    if not notes:
        notes = [f"The replay matches {original.name}."]

    if differing_files and result.status is Status.READY:  # the recorded review was of other files
        result = result.but(status=Status.NOT_READY, summary="Not ready.")
    for note in notes:
        result = result.noting(note)
    return result


def _differing_checks(original: RunFolder, again: RunFolder) -> Iterator[str]:
    recorded = {event.span: event.result for event in original.events_of(CheckCompleted)}
    for event in again.events_of(CheckCompleted):
        now = event.result
        then = recorded.get(event.span)
        if then and then.outcome != now.outcome:
            yield f"`{now.check}` {now.outcome.words} at {event.span}; in the run it {then.outcome.words}."


def _hashes(run: RunFolder) -> dict[str, str | None]:
    return {path: version.sha256 if version else None for path, version in artifacts_of(run).log.state.items()}
