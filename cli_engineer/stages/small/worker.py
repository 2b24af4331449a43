"""Carries out a step with a small model: it writes drafts of one file until one passes the checks."""

from collections.abc import Callable
from contextlib import ExitStack

from cli_engineer.agent.conversation import GaveUp
from cli_engineer.artifacts.blocks import Block
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.plan import Category, StepResult, StepState
from cli_engineer.errors import Refusal
from cli_engineer.events import BlocksChecked
from cli_engineer.proof.tryout import DraftScorer, Score
from cli_engineer.stages.executor.assignment import Assignment
from cli_engineer.stages.executor.writer import StepWriter
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.small.answers import answer
from cli_engineer.stages.small.approaches import drafts_for
from cli_engineer.stages.small.drafting import Drafter
from cli_engineer.workspace.syntax import syntax_error

OpenScorer = Callable[[IterationContext, ExitStack], DraftScorer]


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
            tries_drafts = self._kit.agent.profile(Role.EXECUTOR).drafts > 1 and _finishes_the_code(assignment)
            may_write = assignment.context.task.may_write(path)
            scorer = self._open_scorer(assignment.context, cleanup) if tries_drafts and may_write else None
            problem = self._write_drafts(assignment, writer, _Contest(path, writer, scorer))
        return writer.failure(problem) if problem else writer.result(StepState.DONE, text="")

    def _write_drafts(self, assignment: Assignment, writer: StepWriter, contest: "_Contest") -> str:
        """Returns why none was applied, if none was."""
        context = assignment.context
        drafter = Drafter(self._kit, context.task.description, writer.seen)
        for number, draft in enumerate(drafts_for(self._kit, assignment), 1):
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


def _finishes_the_code(assignment: Assignment) -> bool:
    """Checks say nothing about one file while others are still to be written."""
    code_steps = [step for step in assignment.plan.steps if step.category is not Category.TESTING]
    return code_steps[-1:] == [assignment.step]
