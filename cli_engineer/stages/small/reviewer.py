"""A review that a small model can give: one sentence and a verdict, held to a schema."""

import re
from collections.abc import Sequence

from cli_engineer.agent import prompts
from cli_engineer.agent.turns import Script
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import Evidence, Outcome
from cli_engineer.core.records.messages import Options, Reply, Role
from cli_engineer.core.records.plan import StepResult
from cli_engineer.core.records.review import Issue, ReviewResult, Severity
from cli_engineer.core.text import clip
from cli_engineer.events import ConversationOpened
from cli_engineer.models.structured import record
from cli_engineer.stages.reviewer.reviewer import Reviewer, parse_review, react

_BARE_NO = Issue(
    severity=Severity.INFO,
    category="review",
    description="The small model said no but named no fault, so the checks decide.",
)
_LONGEST_SUMMARY = 120
_SCHEMA = record(summary={"type": "string", "maxLength": _LONGEST_SUMMARY}, ready_to_deploy={"type": "boolean"})


class SmallReviewer(Reviewer):
    def _verdict(self, reply: Reply, evidence: Evidence) -> ReviewResult:
        """Its bare "no" is noise that nothing can be done about, so it does not outweigh checks that hold."""
        if (review := parse_review(reply.text)) is None:
            return super()._verdict(reply, evidence)
        if len(review.summary) >= _LONGEST_SUMMARY:  # the schema cut it off, so the unfinished clause goes
            review = review.but(summary=re.sub(r"[.,;] [^,;]*[^.,;]$", ".", review.summary.strip(), count=1))
        checks_hold = evidence.verified or any(result.outcome is Outcome.UNCONFIRMED for result in evidence.checks)
        if checks_hold and not review.ready_to_deploy and not review.issues:
            return review.but(ready_to_deploy=True, issues=(_BARE_NO,))
        return review

    def _script(
        self, context: IterationContext, steps: Sequence[StepResult], evidence: Evidence, title: str, changes: str
    ) -> Script:
        def opening(room: int) -> ConversationOpened:
            material = {
                title: clip(changes if self._artifacts.changes else "\n".join(step.text for step in steps), room),
                "Checks": "\n".join(f"{result.check}: {result.outcome.words}" for result in evidence.checks),
            }
            system, closing = prompts.render("small/system"), prompts.render("small/review")
            return self._briefing.compose(context, room, system=system, material=material, closing=closing, terse=True)

        return Script(Role.REVIEWER, context.task.description, opening, react, options=Options(_SCHEMA, max_output=120))
