"""A review that a small model can give: one sentence and a verdict, held to a schema."""

import re
from functools import partial

from pydantic import Field

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Conversation, Transcript
from cli_engineer.agent.fitting import Section
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import Attempt, IterationContext
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.checks import Outcome
from cli_engineer.core.records.findings import Issue, ReviewResult, Severity
from cli_engineer.core.records.messages import Options, Role
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.text import clip
from cli_engineer.events import ConversationOpened
from cli_engineer.models.structured import strict_schema
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.reviewer import UNREADABLE, Part, check_review, review_from, review_in_parts
from cli_engineer.stages.small.drafting import small_prompt

_LONGEST_SUMMARY = 120  # characters
_LONGEST_REPLY = 120  # tokens
_UNFINISHED_CLAUSE = re.compile(r"[.,;] [^,;]*[^.,;]$")
_BARE_NO = Issue(
    severity=Severity.INFO,
    category="review",
    description="The small model said no but named no fault, so the checks decide.",
)


class _ShortReview(Record):
    """The fields of a review that a small model is asked for."""

    summary: str = Field(max_length=_LONGEST_SUMMARY)
    ready_to_deploy: bool


class SmallReviewer:
    """Asks for a verdict, but does not let a "no" without a reason outweigh checks that hold."""

    def __init__(self, kit: StageKit) -> None:
        self._kit = kit

    def review(self, context: IterationContext, attempt: Attempt) -> ReviewResult:
        return review_in_parts(self._kit, context.span, partial(self._review_part, context, attempt))

    def _review_part(self, context: IterationContext, attempt: Attempt, span: Span, part: Part) -> ReviewResult:
        conversation = Conversation(
            role=Role.REVIEWER,
            subject=context.task.description,
            opening=partial(self._prompt, attempt, part),
            handle_reply=check_review,
            options=Options(schema=strict_schema(_ShortReview, with_limits=True), max_output=_LONGEST_REPLY),
        )
        review = review_from(self._kit.agent.run(span, conversation))
        if review is None:
            return UNREADABLE
        if len(review.summary) >= _LONGEST_SUMMARY:  # the schema cut it off
            review = review.but(summary=_UNFINISHED_CLAUSE.sub(".", review.summary.strip(), count=1))
        is_bare_no = not review.ready_to_deploy and not review.issues
        if is_bare_no and _checks_hold(attempt.evidence):
            return review.but(ready_to_deploy=True, issues=(_BARE_NO,))
        return review

    def _prompt(self, attempt: Attempt, part: Part, budget: int, earlier: Transcript) -> ConversationOpened:
        work = part.text if attempt.files else "\n".join(result.text for result in attempt.steps)
        checks = [f"{result.check}: {result.outcome.words}" for result in attempt.evidence.checks]
        sections = [Section(part.title, clip(work, budget)), Section("Checks", "\n".join(checks))]
        return small_prompt(self._kit, sections, prompts.render("small/review"), budget)


def _checks_hold(evidence: Proof) -> bool:
    return evidence.is_shown or any(result.outcome is Outcome.UNCONFIRMED for result in evidence.checks)
