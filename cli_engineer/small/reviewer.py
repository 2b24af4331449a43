"""A review that a small model can give: one sentence and a verdict, held to a schema."""

import re
from collections.abc import Sequence

from cli_engineer import prompts
from cli_engineer.conversation import Script
from cli_engineer.domain.checks import Evidence
from cli_engineer.domain.messages import Options, Reply, Role
from cli_engineer.domain.plan import StepResult
from cli_engineer.domain.result import IterationContext
from cli_engineer.domain.review import ReviewResult
from cli_engineer.events import ConversationOpened
from cli_engineer.models.structured import record
from cli_engineer.reviewer import Reviewer, react
from cli_engineer.text import clip

_LONGEST_SUMMARY = 120
_SCHEMA = record(summary={"type": "string", "maxLength": _LONGEST_SUMMARY}, ready_to_deploy={"type": "boolean"})


class SmallReviewer(Reviewer):
    def _verdict(self, reply: Reply) -> ReviewResult:
        """The schema cuts a summary off anywhere, so an unfinished last clause goes."""
        if len((review := super()._verdict(reply)).summary) < _LONGEST_SUMMARY:
            return review
        return review.but(summary=re.sub(r"[.,;] [^,;]*[^.,;]$", ".", review.summary.strip(), count=1))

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
