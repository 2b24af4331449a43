"""Carries out a step with a small model: it writes drafts of one file until one passes the checks."""

from collections.abc import Callable
from contextlib import ExitStack
from itertools import islice

from cli_engineer.agent.conversation import GaveUp
from cli_engineer.artifacts.blocks import Block
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.plan import Category, StepResult, StepState
from cli_engineer.events import BlocksChecked
from cli_engineer.proof.tryout import Standing, Tryout
from cli_engineer.stages.executor.assignment import Assignment
from cli_engineer.stages.executor.writer import StepWriter
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.small.answers import answer
from cli_engineer.stages.small.approaches import drafts_for
from cli_engineer.stages.small.drafting import Drafter
from cli_engineer.workspace.syntax import syntax_error

_FEWEST_SAMPLES = 3

OpenTryout = Callable[[IterationContext, ExitStack], Tryout]


class SmallWorker:
    """Writes the first of a step's files. Its other files are only shown."""

    def __init__(self, kit: StageKit, open_tryout: OpenTryout) -> None:
        self._kit = kit
        self._open_tryout = open_tryout

    def perform(self, assignment: Assignment) -> StepResult:
        step = assignment.step
        if step.only_reads or not step.files:
            return answer(self._kit, assignment)
        context = assignment.context
        drafts = self._kit.agent.profile(Role.EXECUTOR).drafts
        writer = StepWriter(self._kit, assignment, disposable=self._kit.artifacts.log.created)
        drafter = Drafter(self._kit, context.task.description, writer.seen)

        with ExitStack() as cleanup:
            can_be_judged = drafts > 1 and _finishes_the_code(assignment)
            contest = _Contest(step.files[0], writer, self._open_tryout(context, cleanup) if can_be_judged else None)
            samples = islice(drafts_for(self._kit, assignment), max(drafts, _FEWEST_SAMPLES))
            for number, draft in enumerate(samples, 1):
                is_first = number == 1 and context.number == 1
                outcome = drafter.write(context.span.child("sample", number), draft, contest.enter, is_first)
                if not isinstance(outcome, GaveUp):
                    return writer.result(StepState.DONE, text="")
                reason = outcome.reason
            if contest.settle_for_the_best(context):
                return writer.result(StepState.DONE, text="")
        return writer.failure(reason)


class _Contest:
    """Lands the first draft that passes, and keeps those that fail. Without a tryout, every draft passes."""

    def __init__(self, path: str, writer: StepWriter, tryout: Tryout | None) -> None:
        self._path = path
        self._writer = writer
        self._tryout = tryout
        self._failed: dict[str, Standing] = {}

    def enter(self, turn: Span, text: str) -> str:
        """Returns why the draft did not land, if it did not."""
        has_to_be_tried = not turn.recorded(BlocksChecked) and not syntax_error(self._path, text)
        if self._tryout and has_to_be_tried:
            standing = self._tryout.of(self._path, text)
            if not standing.passes:
                self._failed[text] = standing
                return f"No draft of {self._path} does better on the checks than what is there."
        return self._land(turn, text)

    def settle_for_the_best(self, context: IterationContext) -> bool:
        """Land the best of the failed drafts if it does better than the file that is there.

        In the first iteration it may do just as well, because what fails may have nothing to do with the task.
        """
        if not self._tryout or not self._failed:
            return False
        span = context.span.child("best")
        best, standing = max(self._failed.items(), key=lambda entry: entry[1])
        present = self._tryout.of_the_present(self._path)
        is_good_enough = present is None or standing > present or (standing == present and context.number == 1)
        return bool(is_good_enough or span.recorded(BlocksChecked)) and not self._land(span, best)

    def _land(self, span: Span, text: str) -> str:
        return "\n".join(self._writer.land(span, [Block(self._path, text)]))


def _finishes_the_code(assignment: Assignment) -> bool:
    """Checks say nothing about one file while others are still to be written."""
    code_steps = [step for step in assignment.plan.steps if step.category is not Category.TESTING]
    return code_steps[-1:] == [assignment.step]
