"""`--attempts`: independent tries at one task, which race each other until one is chosen and applied.

Each attempt is a whole run, with a folder inside the run's own and a working copy of the run's workspace.
"""

import itertools
import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import BaseEvent, Span
from cli_engineer.core.records.files import Change
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.keys import PathsKey
from cli_engineer.core.records.messages import Usage
from cli_engineer.core.records.result import AttemptSummary, Failed, Result, Status
from cli_engineer.core.storage import writing
from cli_engineer.core.text import listed
from cli_engineer.errors import StorageError
from cli_engineer.events import (
    AttemptChosen,
    AttemptCompleted,
    AttemptProgressed,
    AttemptStarted,
    BlocksChecked,
    IterationCompleted,
    RequestExtended,
    TaskCompleted,
)
from cli_engineer.models.budget import Ledger
from cli_engineer.models.gateway import Models
from cli_engineer.proof.receipt import first_to_read
from cli_engineer.runs.active_run import ActiveRun, Hooks, ModelSource, ending_for, open_workspace
from cli_engineer.runs.conclusion import with_a_doubt
from cli_engineer.runs.delivery.handover import save_patch
from cli_engineer.runs.steering import Steering
from cli_engineer.runs.store.folder import RunFolder
from cli_engineer.runs.views.overview import (
    Overview,
    artifacts_of,
    latest_result,
    scenarios_of,
    total_usage,
    usage_by_role,
)
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.commands.approvals import Question

_POLL_SECONDS = 0.1

_RECORDS_OF_THE_VERDICT = ("plan.json", "review.json", "proof.json")


def run_attempts(run: ActiveRun, models: ModelSource) -> Result:
    """Drives a run of several attempts: races them, applies the best one, and adds up what all of them cost."""
    chosen = None
    try:
        run.prepare()
        _take_back_what_was_applied(run)
        with run.hooks.steering.directed_at(run.span):
            Race(run, models).run()
        contenders = _contenders_of(run.folder)
        chosen = _best_of(contenders)
        result = _apply_the_attempt(chosen, run) if chosen else run.conclude(Failed(_first_failure(contenders)))
    except (KeyboardInterrupt, StorageError, OSError) as error:
        result = run.conclude(ending_for(error))

    contenders = _contenders_of(run.folder)
    ran_out = any(one.result.budget_spent for one in contenders if one.result)
    if ran_out and not result.verified and not result.budget_spent:
        result = result.but(budget_spent=True).noting("The budget ran out before every attempt had ended.")
    calls = run.folder.calls()
    summaries = [one.summary(is_chosen=chosen is not None and one.number == chosen.number) for one in contenders]
    return result.but(attempts=summaries, usage=total_usage(calls), usage_by_role=usage_by_role(calls))


def _take_back_what_was_applied(run: ActiveRun) -> None:
    """After a resume another attempt may turn out best, and all start from the files as they were."""
    run.artifacts.restorer.restore(run.span.child("restore", len(run.span.bus.history)), {})


@dataclass(frozen=True)
class Contender:
    """An attempt that has been started."""

    number: int
    folder: RunFolder
    overview: Overview

    @property
    def result(self) -> Result | None:
        return self.overview.result

    @property
    def merit(self) -> tuple[object, ...]:
        """A sort key by which the best is the greatest. Ready ones differ in their doubts, the rest in their checks."""
        result = self.result
        if result and result.status is Status.READY:
            doubts = sum(finding.weight is Weight.DOUBTS for finding in result.findings)
            return True, result.verified, bool(result.files), -doubts, -self.number
        iterations = [event.attempt.standing for event in self.folder.events_of(IterationCompleted)]
        return False, self.overview.status is Status.UNKNOWN, max(iterations, default=()), -self.number

    def summary(self, is_chosen: bool) -> AttemptSummary:
        result = self.result
        was_stopped = result is None or result.status is Status.INTERRUPTED
        return AttemptSummary(
            number=self.number,
            verdict="stopped" if was_stopped else self.overview.verdict,
            chosen=is_chosen,
            run_dir=self.folder.path,
            files=self.overview.files,
            usage=self.overview.usage,
            read_first=first_to_read(result) if result and not was_stopped else "",
        )


def _first_failure(contenders: list[Contender]) -> str:
    failures = [one.result.summary for one in contenders if one.result and one.result.status is Status.FAILED]
    return failures[0].removeprefix("Failed. ") if failures else "No attempt came to an end."


class _OneGateway:
    """A ModelSource that gives every attempt the same gateway, and with it the same budget."""

    def __init__(self, source: ModelSource, run: ActiveRun) -> None:
        self._source = source
        self._run = run
        self._spent = total_usage(run.folder.calls())
        self._models: Models | None = None
        self._lock = threading.Lock()

    def gateway(self, notice: Callable[[str], None], spent: Usage, ledger: Ledger | None = None) -> Models:
        with self._lock:
            if self._models is None:
                self._models = self._source.gateway(self._run.span.notice, self._spent, ledger)
            return self._models


class Race:
    """The attempts of one run. On a resume, each goes on from its own journal."""

    def __init__(self, run: ActiveRun, models: ModelSource) -> None:
        self._run = run
        self._models = _OneGateway(models, run)
        self._stop = threading.Event()
        self._one_question_at_a_time = threading.Lock()

    def run(self) -> None:
        """What came of each attempt is in its folder. Raises KeyboardInterrupt once all have stopped."""
        with ThreadPoolExecutor(self._at_a_time()) as threads:
            try:
                running = {threads.submit(self._attempt, number) for number in self._still_open()}
                self._wait_for(running)
            finally:
                self._stop.set()

    def _at_a_time(self) -> int:
        """Under a budget they run one at a time, so that it does not run out with all of them half done.

        The same goes for a person who confirms plans, and for a caller's own stages, which may not expect threads.
        """
        settings = self._run.configuration.settings
        hooks = self._run.hooks
        take_turns = settings.max_tokens or settings.max_cost or hooks.confirm or hooks.stages.names
        return 1 if take_turns else settings.jobs

    def _still_open(self) -> Iterator[int]:
        results = {number: latest_result(folder.events()) for number, folder in self._run.folder.attempts().items()}
        if any(result and _wins(result) for result in results.values()):
            return
        for number in range(1, self._run.configuration.settings.attempts + 1):
            result = results.get(number)
            if result is None or result.status is not Status.READY:
                yield number

    def _wait_for(self, running: set[Future[None]]) -> None:
        while running:
            self._run.span.raise_if_cancelled()
            finished, running = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
            for future in finished:
                future.result()

    def _attempt(self, number: int) -> None:
        if self._stop.is_set():
            return
        span = self._run.span.child("attempt", number)
        span.emit(AttemptStarted(number=number, names_of_the_code=names_of_the_code(self._run.artifacts)))
        with ExitStack() as cleanup:
            result = self._drive(number, cleanup)
            if _wins(result) or result.budget_spent:
                self._stop.set()
        span.emit(AttemptCompleted(number=number, result=result))

    def _drive(self, number: int, cleanup: ExitStack) -> Result:
        run = self._run
        started = run.folder.start
        task = started.task.but(attempt=number, branch=None, start_commit=None)
        configuration = replace(run.configuration.with_settings(attempts=1, commit=False), warnings=())
        is_new = number not in run.folder.attempts()
        folder = run.folder.attempt(number)
        folder.make()
        if task.works_in_the_run_folder:
            folder.new_project.mkdir(exist_ok=True)

        root = task.workspace or folder.new_project
        workspace = open_workspace(task, root, configuration.credentials, cleanup, original=run.artifacts.workspace)
        attempt = ActiveRun(folder, workspace, configuration, self._hooks(number), cleanup)
        if is_new:
            attempt.begin(task, started.plans)
        else:
            attempt.resume()
        return attempt.finish(attempt.run_the_loop(self._models))

    def _hooks(self, number: int) -> Hooks:
        hooks = self._run.hooks
        span = self._run.span.child("attempt", number)

        def pass_on(event: BaseEvent) -> None:
            if not isinstance(event, TaskCompleted | RequestExtended):
                span.emit(AttemptProgressed(number=number, event=event))

        def ask(question: Question) -> bool:
            with self._one_question_at_a_time:
                return bool(
                    hooks.approver and hooks.approver(replace(question, text=f"Attempt {number}: {question.text}"))
                )

        approver = ask if hooks.approver else None
        steering = self._steering(number)
        return replace(hooks, subscribers=[pass_on], approver=approver, steering=steering, amend=lambda same: same)

    def _steering(self, number: int) -> Steering:
        """It passes on whatever the run is told, but for what the attempt has in its own journal already."""
        steering = Steering(self._stop)
        already_known = len(self._run.folder.attempt(number).events_of(RequestExtended))
        numbers = itertools.count(1)

        def pass_on(event: BaseEvent) -> None:
            if isinstance(event, RequestExtended) and next(numbers) > already_known:
                steering.say(event.text)

        self._run.span.bus.subscribe(pass_on, from_the_start=True)
        return steering


def _wins(result: Result) -> bool:
    return result.status is Status.READY and result.verified


def _contenders_of(run: RunFolder) -> list[Contender]:
    return [Contender(number, folder, Overview.of(folder)) for number, folder in run.attempts().items()]


def _best_of(contenders: list[Contender]) -> Contender | None:
    """None if the run had better be resumed, as none is ready and the model's service has failed one."""
    by_status = {status: [one for one in contenders if one.overview.status is status] for status in Status}
    if by_status[Status.FAILED] and not by_status[Status.READY]:
        return None
    judged = [*by_status[Status.READY], *by_status[Status.UNKNOWN], *by_status[Status.NOT_READY]]
    return max(judged, key=lambda one: one.merit, default=None)


def _apply_the_attempt(chosen: Contender, run: ActiveRun) -> Result:
    assert chosen.result
    theirs = artifacts_of(chosen.folder)
    span = run.span.child("landing", len(run.span.bus.history))
    span.emit(AttemptChosen(number=chosen.number))
    _copy_the_records(theirs, run.artifacts)
    run.artifacts.scenarios.restore(span, scenarios_of(chosen.folder))
    doubt = _doubt_about_edits_meanwhile(chosen, run) if chosen.result.verified else None

    author = Author(f"attempt {chosen.number}", chosen.result.iterations)
    conflicts = _apply_all_or_none(span, theirs.log.changes, author, run.artifacts)
    files = tuple(run.artifacts.log.state)
    result = chosen.result.but(run_dir=run.folder.path, workspace=run.folder.workspace, files=files)
    if conflicts:
        reason = f"{listed(conflicts)} changed while attempt {chosen.number} worked in a copy, so it could not land."
        return result.not_ready(f"{reason} Its changes are in {save_patch(theirs)}.")
    return with_a_doubt(result, doubt) if doubt else result


def names_of_the_code(artifacts: ArtifactManager) -> str:
    """A hash that shows whether a source file has been added or removed."""
    paths = sorted(filter(is_source_code, artifacts.workspace.listing()))
    return artifacts.bus.hash_of(PathsKey(paths=tuple(paths)))


def _apply_all_or_none(span: Span, changes: list[Change], author: Author, artifacts: ArtifactManager) -> list[str]:
    """Returns the files that someone else has changed, over which nothing is written."""
    holds = artifacts.workspace.holds
    replacing_others = [change for change in changes if not holds(change.path, change.before)]
    if conflicts := [change.path for change in replacing_others if not holds(change.path, change.after)]:
        return conflicts
    span.emit(BlocksChecked(changes=tuple(changes), rejections=(), step=author.step, iteration=author.iteration))
    return artifacts.applier.apply(span, changes, author)


def _copy_the_records(theirs: ArtifactManager, ours: ArtifactManager) -> None:
    """So that the run's folder is like any other's."""
    for change in theirs.log.changes:
        for version in filter(None, (change.before, change.after)):
            ours.store.objects.put(theirs.store.content(version))
    with writing(ours.folder):
        for name in _RECORDS_OF_THE_VERDICT:
            if (theirs.folder / name).exists():
                shutil.copyfile(theirs.folder / name, ours.folder / name)
        if (theirs.folder / "pages").exists():
            shutil.copytree(theirs.folder / "pages", ours.folder / "pages", dirs_exist_ok=True)


def _doubt_about_edits_meanwhile(chosen: Contender, run: ActiveRun) -> Finding | None:
    """The proof is of the copy in which it was made. Nobody can edit a new project, or a branch's copy."""
    task = run.folder.start.task
    if task.works_in_the_run_folder or task.works_in_a_copy:
        return None
    proved_at = chosen.folder.events_of(IterationCompleted)[-1].time
    starts = [event for event in run.span.bus.all(AttemptStarted) if event.number == chosen.number]
    copied = [event for event in starts if event.time < proved_at][-1]
    workspace = run.artifacts.workspace
    ours = {change.path for change in run.artifacts.log.net_changes}
    edited = sorted(filter(is_source_code, workspace.changed_after(copied.time).keys() - ours))
    if not edited and names_of_the_code(run.artifacts) == copied.names_of_the_code:
        return None
    what = f"{listed(edited)} changed" if edited else "Code was removed"
    message = f"{what} after the project was copied. `cli-engineer verify` judges it as it is now."
    return Finding(kind=About.UNSTEADY, weight=Weight.DOUBTS, message=message)
