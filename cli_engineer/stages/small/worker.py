"""Carries out a step with a small model: it writes drafts of one file until one passes the checks.

It is asked for the file in several ways, in turn, so that its drafts differ.
"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Conversation, GaveUp, Transcript
from cli_engineer.agent.sections import opening, whole_files
from cli_engineer.artifacts.edits import blocks
from cli_engineer.artifacts.edits.blocks import Block
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.plan import Category, StepResult, StepState
from cli_engineer.core.records.task import Kind
from cli_engineer.errors import Refusal
from cli_engineer.events import BlocksChecked, ConversationOpened
from cli_engineer.proof.checks.drafts import DraftScorer, Score
from cli_engineer.stages.executor.prompt import earlier_findings, step_instructions
from cli_engineer.stages.executor.schedule import Assignment
from cli_engineer.stages.executor.writer import ReplyHandler, StepWriter
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.small.drafting import Draft, Drafter, outputs_to_fix
from cli_engineer.stages.small.file_draft import FileDraft, MoreTestsDraft, TestsDraft
from cli_engineer.stages.small.function_draft import Approach, FunctionDraft, suspects
from cli_engineer.workspace.context.excerpts import OpenFile
from cli_engineer.workspace.syntax import syntax_error

OpenScorer = Callable[[IterationContext, ExitStack], DraftScorer]

_FEWEST_DRAFTS = 3


class SmallWorker:
    """Writes the first of a step's files. Its other files are only shown."""

    def __init__(self, kit: StageKit, open_scorer: OpenScorer) -> None:
        self._kit = kit
        self._open_scorer = open_scorer

    def perform(self, assignment: Assignment) -> StepResult:
        step = assignment.step
        if step.only_reads or not step.files:
            return answer(self._kit, assignment)
        writer = StepWriter(self._kit, assignment, disposable=self._kit.artifacts.log.created)
        try:
            path = self._kit.workspace.locate(step.files[0])
        except Refusal as refusal:
            return writer.failure(str(refusal))

        with ExitStack() as cleanup:
            tries_drafts = self._kit.agent.profile(Role.EXECUTOR).drafts > 1 and _can_be_scored(assignment)
            may_write = assignment.context.task.may_write(path)
            scorer = self._open_scorer(assignment.context, cleanup) if tries_drafts and may_write else None
            problem = self._write_drafts(assignment, writer, _Contest(path, writer, scorer))
        return writer.failure(problem) if problem else writer.result(StepState.DONE, text="")

    def _write_drafts(self, assignment: Assignment, writer: StepWriter, contest: "_Contest") -> str:
        """Returns why none was applied, if none was."""
        context = assignment.context
        drafter = Drafter(self._kit, context.task.description, writer.seen)
        for number, draft in enumerate(_drafts_for(self._kit, assignment), 1):
            is_first = number == 1 and context.number == 1
            outcome = drafter.write(context.span.child("sample", number), draft, contest.enter, is_first)
            if not isinstance(outcome, GaveUp):
                return ""
            problem = outcome.reason
        return contest.apply_the_best(context) if contest.has_entries else problem


class _Contest:
    """Applies the first draft that passes, and keeps those that fail. Without a scorer, every draft passes."""

    def __init__(self, path: str, writer: StepWriter, scorer: DraftScorer | None) -> None:
        self._path = path
        self._writer = writer
        self._scorer = scorer
        self._failed: dict[str, Score] = {}

    @property
    def has_entries(self) -> bool:
        return bool(self._failed)

    def enter(self, turn: Span, text: str) -> str:
        """Returns why the draft was not applied, if it was not."""
        if self._scorer is None or turn.recorded(BlocksChecked) or syntax_error(self._path, text):
            return self._apply(turn, text)
        try:
            score = self._scorer.of(self._path, text)
        except Refusal as refusal:
            return str(refusal)
        if score.passes:
            return self._apply(turn, text)
        self._failed[text] = score
        return "The draft fails the checks."

    def apply_the_best(self, context: IterationContext) -> str:
        """Applies the best of the failed drafts if it does better than the file that is there. Returns why not.

        In the first iteration it may do just as well, because what fails may have nothing to do with the task.
        """
        span = context.span.child("best")
        best, score = max(self._failed.items(), key=lambda entry: entry[1])
        present = self._scorer.of_the_present(self._path) if self._scorer else None
        is_good_enough = present is None or score > present or (score == present and context.number == 1)
        if is_good_enough or span.recorded(BlocksChecked):
            return self._apply(span, best)
        return f"No draft of {self._path} does better on the checks than what is there."

    def _apply(self, span: Span, text: str) -> str:
        return "\n".join(self._writer.apply(span, [Block(self._path, text)]))


def _can_be_scored(assignment: Assignment) -> bool:
    """Checks say nothing about one file while others are still to be written."""
    code_steps = [step for step in assignment.plan.steps if step.category is not Category.TESTING]
    return code_steps[-1:] == [assignment.step] or assignment.context.waiting is not None


def _drafts_for(kit: StageKit, assignment: Assignment) -> list[Draft]:
    """The drafts of one step, in the order in which they are asked for."""
    path, *related = assignment.step.files
    for dependency in assignment.dependencies:
        related += dependency.files
    whole_file = FileDraft(kit, assignment.context, path, related, hides_the_old_text=kit.is_ours(path))
    count = kit.agent.profile(Role.EXECUTOR).drafts
    tested = next((other for other in related if other.endswith(".py")), None)

    if assignment.step.category is Category.TESTING and tested:
        adds_to_them = assignment.context.waiting and kit.workspace.text(path)
        kind = MoreTestsDraft if adds_to_them else TestsDraft
        return [kind(whole_file, tested)] * max(count, _FEWEST_DRAFTS)
    if count == 1:  # as for a fallback model, or in the replay of a run that was made before drafts were tried
        return [whole_file] * _FEWEST_DRAFTS
    if whole_file.hides_the_old_text:
        return list(islice(cycle([whole_file, replace(whole_file, thinks_first=True)]), count))
    if functions := _single_functions(kit, assignment):
        # A fault may lie outside every suspect, so a short file also gets one draft of all of it.
        last: list[Draft] = [whole_file] if functions[0].shows_the_whole_file else []
        of_functions = count - len(last)
        tried_before = of_functions * len(assignment.context.attempts)
        return [*islice(cycle(functions), tried_before, tried_before + of_functions), *last]
    return [whole_file] * count


def _single_functions(kit: StageKit, assignment: Assignment) -> list[FunctionDraft]:
    """There are some only for a fix that a failing check points at."""
    context = assignment.context
    output = "\n".join(outputs_to_fix(context))
    if context.task.kind is Kind.FIX and output:
        with suppress(Refusal):
            file = OpenFile(kit.workspace, assignment.step.files[0])
            functions = suspects(file.name, file.text, context.task.description, output)
            return [FunctionDraft(kit, context, file, found, approach) for approach in Approach for found in functions]
    return []


def answer(kit: StageKit, assignment: Assignment) -> StepResult:
    """Carries out, with a small model, a step that names no file to write."""
    writer = StepWriter(kit, assignment)
    replies = ReplyHandler(
        assignment,
        writer,
        lambda reply: blocks.parse(reply.text, reply.cut_short),
        should_write=not assignment.step.only_reads,
    )
    conversation = Conversation(
        role=Role.EXECUTOR,
        subject=assignment.subject,
        opening=partial(_prompt, kit, assignment),
        handle_reply=replies.handle,
        seen=writer.seen,
    )
    return replies.result(kit.agent.run(assignment.context.span, conversation))


def _prompt(kit: StageKit, assignment: Assignment, budget: int, earlier: Transcript) -> ConversationOpened:
    files = [*assignment.step.files, *(path for dependency in assignment.dependencies for path in dependency.files)]
    sections = [
        *kit.prompt_builder.brief_background(),
        earlier_findings(assignment, earlier),
        whole_files(kit.workspace, files),
        step_instructions(assignment.step),
    ]
    return opening(prompts.render("small/step"), sections, budget)
