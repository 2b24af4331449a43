"""Runs the attempts side by side, until one is verified or all have ended."""

import itertools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace

from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.usage import Usage
from cli_engineer.events import AttemptCompleted, AttemptProgressed, AttemptStarted, RequestExtended, TaskCompleted
from cli_engineer.models.gateway import Models
from cli_engineer.models.ledger import Ledger
from cli_engineer.runs.active_run import ActiveRun, ModelSource
from cli_engineer.runs.attempts.landing import names_of_the_code
from cli_engineer.runs.hooks import Hooks
from cli_engineer.runs.places import open_workspace
from cli_engineer.runs.steering import Steering
from cli_engineer.runs.views.overview import latest_result
from cli_engineer.runs.views.spending import total_usage
from cli_engineer.workspace.approvals import Question

_POLL_SECONDS = 0.1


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
