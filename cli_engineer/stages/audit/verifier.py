"""The verifier of an audit of one change."""

from collections.abc import Sequence
from dataclasses import dataclass

from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.plan import Plan, StepResult
from cli_engineer.core.records.proof import Proof
from cli_engineer.events import ChangeAssessed
from cli_engineer.proof.no_checks import NoChecks
from cli_engineer.stages.audit.change import OneChange
from cli_engineer.stages.audit.report import models_own_part


@dataclass(frozen=True)
class ChangeVerifier:
    """Has the change proved first, and records the report's findings last. Neither judges the report itself."""

    change: OneChange
    report: str

    def discover(self, context: IterationContext) -> IterationContext:
        return NoChecks().discover(context)

    def before_planning(self, context: IterationContext) -> IterationContext:
        _ = self.change.assessment  # now, so that steps which run side by side do not each work it out
        return context

    def before_writing(self, plan: Plan) -> None:
        """The proof has been made already."""

    def verify(self, context: IterationContext, plan: Plan, steps: Sequence[StepResult]) -> Proof:
        if all(result.is_done for result in steps):
            report = models_own_part(self.change.artifacts.workspace.text(self.report))
            findings = self.change.findings_in(report)
            context.span.emit(ChangeAssessed(assessment=self.change.assessment.but(findings=findings)))
        return NoChecks().verify(context, plan, steps)
