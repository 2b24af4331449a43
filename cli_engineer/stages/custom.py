"""Stages that a caller of the library supplies in place of ours."""

from collections.abc import Sequence
from dataclasses import dataclass

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.tracking.watcher import Watcher
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.plan import Plan, StepResult, result_for_each_step
from cli_engineer.events import StepCompleted, StepStarted
from cli_engineer.loop import Executor, Planner, Reviewer


@dataclass(frozen=True)
class CustomStages:
    """The caller's stages. None leaves that stage to us."""

    planner: Planner | None = None
    executor: Executor | None = None
    reviewer: Reviewer | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, stage in vars(self).items() if stage is not None)


class TrackedExecutor:
    """Wraps a caller's executor, which writes files as it likes, so that its work is journalled and can be undone."""

    def __init__(self, executor: Executor, watcher: Watcher) -> None:
        self._executor = executor
        self._watcher = watcher

    def execute(self, context: IterationContext, plan: Plan) -> Sequence[StepResult]:
        step_spans = {step: context.span.child("step", step.id) for step in plan.steps}
        recorded = [event.result for span in step_spans.values() if (event := span.recorded(StepCompleted))]
        if len(recorded) == len(plan.steps):
            return recorded

        for step, span in step_spans.items():
            span.emit_once(StepStarted(step=step))
        results = self._execute_watched(context, plan)
        completed = zip(step_spans.values(), results, strict=True)
        return [span.emit(StepCompleted(result=result)).result for span, result in completed]

    def _execute_watched(self, context: IterationContext, plan: Plan) -> tuple[StepResult, ...]:
        span = context.span.child("executor")
        with self._watcher.watching(span, Author("executor", context.number)):
            return result_for_each_step(plan, self._executor.execute(context.at(span), plan))
