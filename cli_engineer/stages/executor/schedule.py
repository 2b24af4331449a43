"""Runs a plan's steps in threads, each as soon as its dependencies are done and its files are free."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Protocol

from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.plan import Plan, StepResult, StepState, Stuck
from cli_engineer.events import StepCompleted, StepStarted
from cli_engineer.stages.executor.assignment import Assignment
from cli_engineer.stages.executor.locks import FileLocks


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
