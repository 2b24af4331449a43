"""The verifier for work that no command can check, such as a written report."""

from collections.abc import Sequence

from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Plan, StepResult, Stuck
from cli_engineer.core.records.proof import Proof
from cli_engineer.events import ChecksFound


class NoChecks:
    """Runs nothing, and objects only to steps that were not done."""

    def discover(self, context: IterationContext) -> IterationContext:
        context.span.emit_once(ChecksFound(checks=()))
        return context

    def before_planning(self, context: IterationContext) -> IterationContext:
        return context

    def before_writing(self, plan: Plan) -> None:
        """There is no baseline to take."""

    def verify(self, context: IterationContext, plan: Plan, steps: Sequence[StepResult]) -> Proof:
        return Proof(findings=unfinished_steps(steps))


def unfinished_steps(steps: Sequence[StepResult]) -> tuple[Finding, ...]:
    findings = []
    for result in steps:
        if not result.is_done:
            how = "asks for a new plan" if result.stuck is Stuck.REPLAN else result.state
            message = f"Step {result.step.id} {how}: {result.account}"
            findings.append(Finding(kind=About.STEP, weight=Weight.BLOCKS, message=message))
    return tuple(findings)
