"""The standard reviewer: a model reads the real changes and the checks' output, and says whether the work is ready.

A change that is larger than the model's window is reviewed one part at a time. Whatever is unclear in a review counts
against approval.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial

from pydantic import ValidationError

from cli_engineer.agent import prompts
from cli_engineer.agent.context import prompt_budget
from cli_engineer.agent.conversation import Conversation, Feedback, GaveUp, Transcript
from cli_engineer.agent.fitting import BREAKPOINT, Priority, Section, passages
from cli_engineer.agent.progress_sections import previous_issues, scenarios, standing
from cli_engineer.agent.sections import opening
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.artifacts.diffs import CONTEXT_FOR_MODELS, readable_diff, renames
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import Attempt, IterationContext
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.files import Change
from cli_engineer.core.records.findings import About, Issue, Quality, RequirementReview, ReviewResult, Severity, Weight
from cli_engineer.core.records.messages import Image, Reply, Role
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.text import Share, clip, listed, size
from cli_engineer.errors import Refusal
from cli_engineer.events import ConversationOpened
from cli_engineer.models.structured import json_values
from cli_engineer.proof.intent import declared_in
from cli_engineer.proof.receipt import receipt
from cli_engineer.stages.commands import CommandRunner
from cli_engineer.stages.kit import StageKit
from cli_engineer.workspace.paths import is_machine_made

_ACCOUNTS = Share(1, 8)
_ACCOUNTS_IF_NO_FILE_CHANGED = Share(1, 2)  # then they are the work
_CHECK_OUTPUT = Share(1, 8, at_most=3000)
_NOTES = Share(1, 8)
_MOST_PICTURES = 4
_DIFFERENCES = "Calls on which the old and the new code differ. Does the request want each?"
_READINGS = "What the request left open. Hold the work to these readings, unless the user has said otherwise"
_UNCHANGED = "Similar calls that have not changed. Should any have?"
_QUESTIONS = "Questions about the tests: does the request call for all of this? Answer in `test_changes_justified`"

_ONE_PART = Share(3, 5)  # of the prompt
_ONE_LINE = Share(1, 2)  # of a part
_LONGEST_CHANGE = 200_000
_LONGEST_DELETION = 2000

UNREADABLE = ReviewResult(ready_to_deploy=False, summary="The review could not be read, which is no approval.")

_SEVERITY_SPELLINGS = {
    **dict.fromkeys(("critical", "blocker"), Severity.CRITICAL),
    **dict.fromkeys(("minor", "low", "nit", "warning"), Severity.MINOR),
    **dict.fromkeys(("info", "suggestion"), Severity.INFO),
}


@dataclass(frozen=True)
class Part:
    """As much of the run's changes as one prompt can hold."""

    title: str
    text: str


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
        for name, file in _pictured(attempt.evidence).items():
            with suppress(OSError, Refusal):
                pictures.append(Image.of(name, (self._kit.artifacts.folder / file).read_bytes()))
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
        others = [found for found in evidence.findings if found not in questions and found.kind is not About.DIFFERENCE]
        found = "\n".join(map(str, receipt(others)))
        sections = [
            *builder.background(),
            BREAKPOINT,
            builder.guidance.folder_rules(attempt.files, earlier),
            Section("Earlier issues, which this iteration set out to fix", previous_issues(context)),
            passages("The agent's account", accounts, Priority.EVIDENCE, accounts_share),
            passages("Checks after the last edit", outputs or ["None ran."], Priority.EVIDENCE, _CHECK_OUTPUT),
            Section("What the probes found", found, Priority.EVIDENCE, _NOTES),
            passages(_DIFFERENCES, [f"- {found}" for found in evidence.differences], Priority.EVIDENCE, _NOTES),
            passages(_UNCHANGED, [f"- {call}" for call in evidence.unchanged], Priority.EVIDENCE, _NOTES),
            passages(_QUESTIONS, [f"- {question.message}" for question in questions], Priority.RULES, _NOTES),
            Section("The commands that were run, which a README must agree with", _commands(evidence)),
            Section("Scenarios and pages, as any pictures show them", listed(_pictured(evidence), _MOST_PICTURES)),
            scenarios(attempt.scenarios),
            Section("Requirements", _requirements(context, attempt)),
            Section(_READINGS, "\n".join(map(str, declared_in([*context.plans, attempt.plan]).questions))),
            Section(part.title, clip(part.text, budget)),
            Section("", "Review it, as JSON."),
        ]
        return opening(prompts.render("reviewer"), sections, budget)


def _pictured(evidence: Proof) -> dict[str, str]:
    """The file of each picture, by what it shows."""
    files = {scenario.name: scenario.picture for scenario in evidence.scenarios if scenario.picture}
    files |= {page.path: page.picture for page in evidence.pages}
    return dict(list(files.items())[:_MOST_PICTURES])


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


def review_in_parts(kit: StageKit, span: Span, review: Callable[[Span, Part], ReviewResult]) -> ReviewResult:
    """Call `review` for each part. The whole is approved only if every part is."""
    texts = _split(kit.artifacts, _ONE_PART.of(prompt_budget(kit.agent.window(Role.REVIEWER))))
    if len(texts) == 1:
        return _merged([review(span, Part("Changes", texts[0]))])
    reviews = []
    for number, text in enumerate(texts, 1):
        title = f"Changes, part {number} of {len(texts)} (judge this part alone)"
        reviews.append(review(span.child("part", number), Part(title, text)))
    return _merged(reviews)


def _split(artifacts: ArtifactManager, budget: int) -> list[str]:
    """Whole files go together while they fit, and a longer one is cut between lines."""
    texts = [""]
    changes = artifacts.log.changes
    moved_from = renames(changes, artifacts.store)
    for change in (change for change in changes if change not in moved_from.values()):
        shown = _as_shown(change, moved_from.get(change.path), artifacts)
        pieces = [shown]
        if size(shown) > budget:
            pieces = [clip(line, _ONE_LINE.of(budget)) for line in shown.split("\n")]
        for index, piece in enumerate(pieces):
            if texts[-1] and size(texts[-1]) + size(piece) > budget:
                texts.append(f"[{change.path}, continued]\n" if index > 0 else "")
            texts[-1] += piece + "\n"
    return [text.strip() or "No file was changed." for text in texts]


def _as_shown(change: Change, moved_from: Change | None, artifacts: ArtifactManager) -> str:
    if is_machine_made(change.path):
        return f"[{change.path} changed; it is generated, and not shown]"
    if moved_from:
        diff = readable_diff(change.but(before=moved_from.before), artifacts.store, CONTEXT_FOR_MODELS, moved_from.path)
        return clip(diff, _LONGEST_CHANGE)
    if change.before is None:
        text = artifacts.store.text(change.after)
        if text is not None:
            return f'<file path="{change.path}" new="true">\n{clip(text.rstrip(), _LONGEST_CHANGE)}\n</file>'
    diff = readable_diff(change, artifacts.store, CONTEXT_FOR_MODELS)
    return clip(diff, _LONGEST_CHANGE if change.after else _LONGEST_DELETION)


def _merged(reviews: Sequence[ReviewResult]) -> ReviewResult:
    worst_quality = max((review.quality for review in reviews), key=list(Quality).index)
    summaries = dict.fromkeys(review.summary for review in reviews)
    issues = dict.fromkeys(issue for review in reviews for issue in review.issues)
    answers = [review.test_changes_justified for review in reviews if review.test_changes_justified is not None]
    return ReviewResult(
        ready_to_deploy=all(review.approves for review in reviews),
        quality=worst_quality,
        summary=" ".join(summaries),
        issues=tuple(issues),
        requirements=_merged_requirements(reviews),
        test_changes_justified=all(answers) if answers else None,
    )


def _merged_requirements(reviews: Sequence[ReviewResult]) -> tuple[RequirementReview, ...]:
    """A part knows only its own files, so a requirement is met if any part meets it."""
    merged: dict[str, RequirementReview] = {}
    for answer in (answer for review in reviews for answer in review.requirements):
        so_far = merged.get(answer.id, answer)
        merged[answer.id] = answer.but(
            met=answer.met or so_far.met, tests=tuple(dict.fromkeys(so_far.tests + answer.tests))
        )
    return tuple(merged.values())


def parse_review(reply: str) -> ReviewResult | None:
    """If the reply holds several verdicts, as when it quotes the format, any refusal among them stands."""
    verdicts = [value for value in json_values(reply) if isinstance(value, dict) and "ready_to_deploy" in value]
    try:
        reviews = [_as_review(verdict) for verdict in verdicts]
    except (ValidationError, TypeError):
        return None
    if not reviews:
        return None
    refusals = [review for review in reviews if not review.approves]
    return (refusals or reviews)[-1]


def check_review(turn: Span, reply: Reply) -> Feedback:
    """Send back a reply that neither calls a tool nor holds a review."""
    if reply.calls or parse_review(reply.text):
        return Feedback()
    return Feedback('That review cannot be read. Send one JSON object that has "ready_to_deploy": true or false.')


def review_from(outcome: Reply | GaveUp) -> ReviewResult | None:
    """The review that a conversation ended with, if it did."""
    if isinstance(outcome, GaveUp):
        return None
    return parse_review(outcome.text)


def _as_review(given: Json) -> ReviewResult:
    quality = str(given.get("quality")).lower()
    justified = given.get("test_changes_justified")
    return ReviewResult(
        ready_to_deploy=given["ready_to_deploy"],
        quality=Quality(quality) if quality in list(Quality) else Quality.FAIR,
        summary=str(given.get("summary") or ""),
        issues=tuple(map(_as_issue, given.get("issues") or [])),
        requirements=tuple(_answers_on_requirements(given.get("requirements"))),
        test_changes_justified=justified if isinstance(justified, bool) else None,
    )


def _answers_on_requirements(given: object) -> Iterator[RequirementReview]:
    """An answer that cannot be read leaves its requirement unchecked."""
    for answer in given if isinstance(given, list) else ():
        with suppress(ValidationError):
            yield RequirementReview.model_validate(answer)


def _as_issue(issue: object) -> Issue:
    """A severity that we do not know counts as major."""
    given = issue if isinstance(issue, dict) else {"description": issue}
    fields = {name: str(value) for name, value in given.items() if value}
    fields["severity"] = _SEVERITY_SPELLINGS.get(fields.get("severity", "").lower(), Severity.MAJOR)
    fields.setdefault("description", fields.get("message") or str(given))
    return Issue.model_validate(fields, extra="ignore")
