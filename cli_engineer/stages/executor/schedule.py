"""Decides which steps are in flight."""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.plan import Plan, Step, StepResult, StepState
from cli_engineer.events import StepCompleted
from cli_engineer.stages.executor.locks import Traffic
from cli_engineer.stages.executor.step import Assignment, StepWork, Workbench


class Executor:
    def __init__(self, bench: Workbench, jobs: int = 4, worker: type[StepWork] = StepWork) -> None:
        self._bench, self._jobs, self._worker = bench, jobs, worker

    def execute(self, span: Span, context: IterationContext, plan: Plan) -> tuple[StepResult, ...]:
        """If a step raises, those in flight still finish, since their calls are paid for, but no more start."""
        results: dict[str, StepResult] = {}
        waiting, flying, traffic = list(plan.steps), set[Future[StepResult]](), Traffic()
        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                while waiting or flying:
                    for step in [step for step in waiting if results.keys() >= set(step.depends_on)]:
                        if len(flying) < self._jobs and traffic.admit(step):
                            waiting.remove(step)
                            assignment = Assignment(context, plan, step, dict(results), traffic)
                            flying.add(pool.submit(self._perform, span.child("step", step.id), assignment))
                    landed, flying = wait(flying, return_when=FIRST_COMPLETED)
                    if any(future.exception() for future in landed):
                        wait(flying)
                    results |= {future.result().step.id: future.result() for future in landed}
            except KeyboardInterrupt:
                span.bus.cancelled.set()
                raise
        return tuple(results[step.id] for step in plan.steps)

    def _perform(self, span: Span, assignment: Assignment) -> StepResult:
        def work() -> StepCompleted:
            blocked = [result.step.id for result in assignment.inputs if result.state is not StepState.DONE]
            result = (
                _skipped(assignment.step, blocked) if blocked else self._worker(self._bench, assignment).perform(span)
            )
            return StepCompleted(result=result)

        try:
            return span.once(StepCompleted, work).result
        finally:
            assignment.traffic.leave(assignment.step)


def _skipped(step: Step, blocked: list[str]) -> StepResult:
    return StepResult(step=step, state=StepState.SKIPPED, text=f"It depends on step {blocked[0]}, which was not done.")
