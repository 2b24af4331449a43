"""The standard reviewer: a model reads the real changes and the checks' output, and says whether the work is ready."""

from collections.abc import Sequence
from functools import partial

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Conversation
from cli_engineer.agent.prompt_builder import previous_issues
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.attempt import Attempt
from cli_engineer.core.records.findings import Weight
from cli_engineer.core.records.messages import Options, Role
from cli_engineer.core.records.review import ReviewResult
from cli_engineer.core.shares import Share
from cli_engineer.core.text import clip, clip_together
from cli_engineer.events import ConversationOpened
from cli_engineer.models.schemas import strict_schema
from cli_engineer.proof.receipt import receipt
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.reviewer.parsing import UNREADABLE, check_review, review_from
from cli_engineer.stages.reviewer.parts import Part, review_in_parts

_ACCOUNTS = Share(1, 8)
_ACCOUNTS_IF_NO_FILE_CHANGED = Share(1, 2)  # then they are the work
_CHECK_OUTPUT = Share(1, 8, at_most=3000)
_NOTES = Share(1, 8)
_QUESTIONS = "Questions about the tests: does the request call for all of this? Answer in `test_changes_justified`"
_REASONS_BEFORE_THE_VERDICT = (
    "summary",
    "issues",
    "requirements",
    "test_changes_justified",
    "quality",
    "ready_to_deploy",
)


class ModelReviewer:
    """Starts a fresh conversation for each review, so that the model does not share the author's assumptions."""

    def __init__(self, kit: StageKit, tools: Sequence[Tool]) -> None:
        self._kit = kit
        self._tools = tools

    def review(self, context: IterationContext, attempt: Attempt) -> ReviewResult:
        return review_in_parts(self._kit, context.span, partial(self._review_part, context, attempt))

    def _review_part(self, context: IterationContext, attempt: Attempt, span: Span, part: Part) -> ReviewResult:
        options = Options()
        if not self._tools:  # many servers cannot hold a reply to a schema and offer tools at once
            options = Options(schema=strict_schema(ReviewResult, order=_REASONS_BEFORE_THE_VERDICT))
        conversation = Conversation(
            role=Role.REVIEWER,
            subject=context.task.description,
            opening=partial(self._prompt, context, attempt, part),
            handle_reply=check_review,
            tools=self._tools,
            options=options,
            patience=2,
        )
        return review_from(self._kit.agent.run(span, conversation)) or UNREADABLE

    def _prompt(self, context: IterationContext, attempt: Attempt, part: Part, budget: int) -> ConversationOpened:
        """The previous iteration's failing output is left out, since it no longer holds."""
        builder = self._kit.prompt_builder
        evidence = attempt.evidence
        accounts = [f"Step {result.step.id}: {result.account}" for result in attempt.steps if result.account]
        accounts_share = _ACCOUNTS if attempt.files else _ACCOUNTS_IF_NO_FILE_CHANGED
        outputs = [f"$ {result.check}\n[{result.outcome.words}]\n{result.output.strip()}" for result in evidence.checks]
        questions = evidence.weighing(Weight.ASKS)
        found = "\n".join(map(str, receipt([finding for finding in evidence.findings if finding not in questions])))
        sections = {
            **builder.background(budget),
            **builder.progress(context),
            "Earlier issues, which this iteration set out to mend": previous_issues(context),
            "The agent's account": "\n".join(clip_together(accounts, accounts_share.of(budget))),
            "Checks after the last edit": "\n".join(clip_together(outputs, _CHECK_OUTPUT.of(budget))) or "None ran.",
            "What the probes found": clip(found, _NOTES.of(budget)),
            _QUESTIONS: clip("\n".join(f"- {question.message}" for question in questions), _NOTES.of(budget)),
            "Requirements": "\n".join(f"{wanted.id}: {wanted.text}" for wanted in evidence.requirements),
            part.title: clip(part.text, budget),
        }
        system = prompts.render("reviewer")
        return builder.assemble(budget, system=system, sections=sections, closing="Review it, as JSON.")
