"""The verifier for work that no command can check, such as a written report."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Plan, StepResult
from cli_engineer.core.records.proof import Evidence
from cli_engineer.events import ChecksFound


class NoChecks:
    """Runs nothing, and objects only to steps that were not done."""

    @contextmanager
    def prepare(self, context: IterationContext) -> Iterator[tuple[str, ...]]:
        context.span.emit_once(ChecksFound(checks=()))
        yield ()

    def before_writing(self, plan: Plan) -> None:
        """There is no baseline to wait for."""

    def verify(self, context: IterationContext, plan: Plan, steps: Sequence[StepResult]) -> Evidence:
        return Evidence(findings=unfinished_steps(steps))


def unfinished_steps(steps: Sequence[StepResult]) -> tuple[Finding, ...]:
    return tuple(
        Finding(
            kind=About.STEP, weight=Weight.BLOCKS, message=f"Step {result.step.id} {result.state}: {result.account}"
        )
        for result in steps
        if not result.is_done
    )
