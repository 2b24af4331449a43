"""Runs a plan's steps in threads, each as soon as its dependencies are done and its files are free."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

from cli_engineer.artifacts.changelog import Author
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.plan import Plan, Step, StepResult, StepState, Stuck
from cli_engineer.errors import Refusal
from cli_engineer.events import StepCompleted, StepStarted


class FileLocks:
    """Gives each file to one running step. A command waits until no other step is partway through its writes."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._owners: dict[str, str] = {}
        """By path, the id of the step that may write it."""
        self._writing: set[str] = set()
        """The ids of the running steps that have written something, and may have more to write."""
        self._command_is_running = False

    def try_acquire(self, step: Step) -> bool:
        """Give the step its planned files, unless a running step has one of them."""
        with self._changed:
            if not self._owners.keys().isdisjoint(step.files):
                return False
            self._owners |= dict.fromkeys(step.files, step.id)
            return True

    def claim(self, step: Step, path: str) -> None:
        """Give the step a further file, or raise Refusal."""
        with self._changed:
            owner = self._owners.setdefault(path, step.id)
        if owner != step.id:
            raise Refusal(f"Step {owner} is working on this file. Leave it, and say in closing what it needs.")

    def release(self, step: Step) -> None:
        with self._changed:
            self._owners = {path: owner for path, owner in self._owners.items() if owner != step.id}
            self._writing.discard(step.id)
            self._changed.notify_all()

    def begin_writing(self, step: Step) -> None:
        """Wait until no command is running, which would otherwise be blamed for the step's files."""
        with self._changed:
            self._changed.wait_for(lambda: not self._command_is_running)
            self._writing.add(step.id)

    @contextmanager
    def command(self, step: Step) -> Iterator[None]:
        """Hold the workspace for a command. A step that waits here is not writing, so two cannot deadlock."""
        with self._changed:
            was_writing = step.id in self._writing
            self._writing.discard(step.id)
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._command_is_running and not self._writing)
            self._command_is_running = True
        try:
            yield
        finally:
            with self._changed:
                self._command_is_running = False
                if was_writing:
                    self._writing.add(step.id)
                self._changed.notify_all()


@dataclass(frozen=True)
class Assignment:
    """A step, with its plan and with what the other steps have done so far."""

    context: IterationContext
    """Its span is the step's own."""
    plan: Plan
    step: Step
    results: Mapping[str, StepResult]
    """By id, the steps that had finished when this one started."""
    locks: FileLocks

    @property
    def dependencies(self) -> list[StepResult]:
        """The results of the steps that this one depends on."""
        return [self.results[step_id] for step_id in self.step.depends_on]

    @property
    def author(self) -> Author:
        return Author(self.step.id, self.context.number)

    @property
    def subject(self) -> str:
        """What the step's conversation is for."""
        return f"{self.context.task.description}\nThe current step: {self.step.description}"


class StepWorker(Protocol):
    """Carries out single steps. It is called from several threads at once."""

    def perform(self, assignment: Assignment) -> StepResult: ...


class ParallelExecutor:
    """The Executor of every profile. The profiles differ only in the worker."""

    def __init__(self, worker: StepWorker, jobs: int) -> None:
        self._worker = worker
        self._jobs = jobs

    def execute(self, context: IterationContext, plan: Plan) -> Sequence[StepResult]:
        with ThreadPoolExecutor(self._jobs) as threads:
            try:
                results = self._run_steps(threads, context, plan)
            except KeyboardInterrupt:
                context.span.bus.cancelled.set()
                raise
        return [results[step.id] for step in plan.steps]

    def _run_steps(self, threads: ThreadPoolExecutor, context: IterationContext, plan: Plan) -> dict[str, StepResult]:
        locks = FileLocks()
        waiting = list(plan.steps)
        running: set[Future[StepResult]] = set()
        results: dict[str, StepResult] = {}
        while waiting or running:
            unblocked = [step for step in waiting if all(needed in results for needed in step.depends_on)]
            for step in unblocked:
                if len(running) < self._jobs and locks.try_acquire(step):
                    waiting.remove(step)
                    step_context = context.at(context.span.child("step", step.id))
                    assignment = Assignment(step_context, plan, step, dict(results), locks)
                    running.add(threads.submit(self._perform_once, assignment))

            finished, running = wait(running, return_when=FIRST_COMPLETED)
            if any(future.exception() for future in finished):
                wait(running)  # their calls are paid for, so they may finish before the exception is raised below
            for future in finished:
                result = future.result()
                results[result.step.id] = result
        return results

    def _perform_once(self, assignment: Assignment) -> StepResult:
        span = assignment.context.span
        while (earlier := span.recorded(StepCompleted)) and earlier.result.stuck is Stuck.BLOCKED:
            span = span.child("unblocked")
            context = replace(assignment.context, span=span, was_blocked=earlier.result.text)
            assignment = replace(assignment, context=context)
        stuck = next((result for result in assignment.results.values() if result.stuck), None)
        try:
            if stuck and not span.recorded(StepStarted):  # not journalled, as a resume may get further
                reason = f"It was not started, as step {stuck.step.id} is stuck."
                return StepResult(step=assignment.step, state=StepState.SKIPPED, text=reason)
            return span.once(StepCompleted, lambda: StepCompleted(result=self._perform(assignment))).result
        finally:
            assignment.locks.release(assignment.step)

    def _perform(self, assignment: Assignment) -> StepResult:
        for dependency in assignment.dependencies:
            if not dependency.is_done:
                reason = f"It depends on step {dependency.step.id}, which was not done."
                return StepResult(step=assignment.step, state=StepState.SKIPPED, text=reason)
        assignment.context.span.emit_once(StepStarted(step=assignment.step))
        return self._worker.perform(assignment)
