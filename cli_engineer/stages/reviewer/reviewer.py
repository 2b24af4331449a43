"""The standard reviewer: a model reads the real changes and the checks' output, and says whether the work is ready."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Conversation
from cli_engineer.agent.fitting import BREAKPOINT, Priority, Section, passages
from cli_engineer.agent.progress_sections import previous_issues, standing
from cli_engineer.agent.prompt_builder import opening
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.agent.transcript import Transcript
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.attempt import Attempt
from cli_engineer.core.records.findings import Weight
from cli_engineer.core.records.images import Image
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.records.review import ReviewResult
from cli_engineer.core.shares import Share
from cli_engineer.core.text import clip, listed
from cli_engineer.errors import Refusal
from cli_engineer.events import ConversationOpened
from cli_engineer.proof.intent import declared_in
from cli_engineer.proof.receipt import receipt
from cli_engineer.stages.commands.runner import CommandRunner
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.reviewer.parsing import UNREADABLE, check_review, review_from
from cli_engineer.stages.reviewer.parts import Part, review_in_parts

_ACCOUNTS = Share(1, 8)
_ACCOUNTS_IF_NO_FILE_CHANGED = Share(1, 2)  # then they are the work
_CHECK_OUTPUT = Share(1, 8, at_most=3000)
_NOTES = Share(1, 8)
_MOST_PICTURES = 4
_QUESTIONS = "Questions about the tests: does the request call for all of this? Answer in `test_changes_justified`"


class ModelReviewer:
    """Starts a fresh conversation for each review, so that the model does not share the author's assumptions."""

    def __init__(self, kit: StageKit, tools: Sequence[Tool], commands: CommandRunner | None) -> None:
        self._kit = kit
        self._tools = tools
        self._commands = commands

    def review(self, context: IterationContext, attempt: Attempt) -> ReviewResult:
        return review_in_parts(self._kit, context.span, partial(self._review_part, context, attempt))

    def _review_part(self, context: IterationContext, attempt: Attempt, span: Span, part: Part) -> ReviewResult:
        with ExitStack() as cleanup:
            tools = list(self._tools)
            if self._commands:
                tools.append(cleanup.enter_context(self._commands.in_a_copy()))
            conversation = Conversation(
                role=Role.REVIEWER,
                subject=context.task.description,
                opening=partial(self._prompt, context, attempt, part),
                images=(*context.task.images, *self._pictures(attempt)),
                handle_reply=check_review,
                tools=tools,
                patience=2,
            )
            return review_from(self._kit.agent.run(span, conversation)) or UNREADABLE

    def _pictures(self, attempt: Attempt) -> list[Image]:
        """A model that cannot see is not sent them."""
        pictures = []
        for page in attempt.evidence.pages[:_MOST_PICTURES]:
            with suppress(OSError, Refusal):
                pictures.append(Image.of(page.path, (self._kit.artifacts.folder / page.picture).read_bytes()))
        return pictures

    def _prompt(
        self, context: IterationContext, attempt: Attempt, part: Part, budget: int, earlier: Transcript
    ) -> ConversationOpened:
        """The previous iteration's failing output is left out, since it no longer holds."""
        builder = self._kit.prompt_builder
        evidence = attempt.evidence
        accounts = list(_accounts(context, attempt))
        accounts_share = _ACCOUNTS if attempt.files else _ACCOUNTS_IF_NO_FILE_CHANGED
        outputs = [standing(result) for result in evidence.checks]
        questions = evidence.weighing(Weight.ASKS)
        found = "\n".join(map(str, receipt([finding for finding in evidence.findings if finding not in questions])))
        sections = [
            *builder.background(),
            BREAKPOINT,
            builder.guidance.folder_rules(attempt.files, earlier),
            Section("Earlier issues, which this iteration set out to fix", previous_issues(context)),
            passages("The agent's account", accounts, Priority.EVIDENCE, accounts_share),
            passages("Checks after the last edit", outputs or ["None ran."], Priority.EVIDENCE, _CHECK_OUTPUT),
            Section("What the probes found", found, Priority.EVIDENCE, _NOTES),
            passages(_QUESTIONS, [f"- {question.message}" for question in questions], Priority.RULES, _NOTES),
            Section("The commands that were run, which a README must agree with", _commands(evidence)),
            Section("Pages, as any pictures show them", listed([page.path for page in evidence.pages], _MOST_PICTURES)),
            Section("Requirements", _requirements(context, attempt)),
            Section(part.title, clip(part.text, budget)),
            Section("", "Review it, as JSON."),
        ]
        return opening(prompts.render("reviewer"), sections, budget)


def _commands(evidence: Proof) -> str:
    recipe = evidence.recipe
    return "\n".join(recipe.commands) if recipe and (recipe.tests or recipe.start) else ""


def _requirements(context: IterationContext, attempt: Attempt) -> str:
    lines = []
    for wanted in declared_in([*context.plans, attempt.plan]).requirements:
        lines.append(f"{wanted.id}: {wanted.text}" + ("" if wanted.testable else " (needs no test)"))
    return "\n".join(lines)


def _accounts(context: IterationContext, attempt: Attempt) -> Iterator[str]:
    """With those of the steps that it repairs, which nobody has reviewed yet."""
    first = attempt.plan.repairs or attempt.number
    for done in (*context.attempts[first - 1 :], attempt):
        label = "Repair of step" if done.plan.repairs else "Step"
        yield from (f"{label} {result.step.id}: {result.account}" for result in done.steps if result.account)
