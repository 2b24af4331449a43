"""Acts on each reply in a step's conversation, and decides at the end whether the step is done."""

import re
from collections.abc import Callable

from cli_engineer.agent.conversation import Feedback, GaveUp
from cli_engineer.artifacts.blocks import ParsedReply
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import FileStates
from cli_engineer.core.records.messages import Reply
from cli_engineer.core.records.plan import Category, StepResult, StepState, Stuck
from cli_engineer.core.text import fingerprint
from cli_engineer.events import BlocksChecked, FeedbackGiven, ToolCompleted
from cli_engineer.stages.executor.assignment import Assignment
from cli_engineer.stages.executor.writer import StepWriter
from cli_engineer.stages.stuck import declared_stuck

# "No further changes are needed" does not count: models say that after a write that was refused.
_SAYS_NO_CHANGE_IS_NEEDED = re.compile(
    r"\bno (?!further|other|more|additional)(\w+ )?changes? (is |are |was |were )?(needed|necessary|required)",
    re.IGNORECASE,
)
NOTHING_WRITTEN = "Nothing was written. Send the files in <artifact> blocks, or say NO CHANGE NEEDED and why."
CUT_SHORT = "Your reply hit the output limit. Go on from the first unfinished block, in smaller pieces."


class ReplyHandler:
    """Applies a reply's blocks, and sends the reply back if one was refused or if it should have had one."""

    def __init__(
        self,
        assignment: Assignment,
        writer: StepWriter,
        parse: Callable[[Reply], ParsedReply],
        should_write: bool,
        may_be_stuck: bool = False,
        reminder: str = NOTHING_WRITTEN,
    ) -> None:
        """`parse` finds the blocks in a reply. `should_write` is false for a step whose result is its words.

        `may_be_stuck` is true for a model that has been told about `BLOCKED:` and `REPLAN:`. `reminder` is for a
        reply that should have written something.
        """
        self._assignment = assignment
        self._writer = writer
        self._parse = parse
        self._should_write = should_write
        self._may_be_stuck = may_be_stuck
        self._reminder = reminder
        self._stuck: tuple[Stuck, str] | None = None
        self._applied_before: FileStates = {}
        self._closing_words = ""
        self._has_used_tools = False

    def handle(self, turn: Span, reply: Reply) -> Feedback:
        parsed = self._parse(reply)
        if parsed.prose:
            self._closing_words = parsed.prose
        if reply.calls:
            self._has_used_tools = True

        problems = []
        if parsed.blocks or turn.recorded(BlocksChecked):
            problems = self._writer.apply(turn, parsed.blocks)
        if self._may_be_stuck and (stuck := declared_stuck(parsed.prose)):
            self._stuck = stuck
            return Feedback(ends=True)
        self._recall_writes_by_tools(turn, reply)

        means_to_finish = not problems and not reply.calls
        if reply.cut_short:
            problems.append(CUT_SHORT)
        elif means_to_finish and not _SAYS_NO_CHANGE_IS_NEEDED.search(parsed.prose) and self._owes_files(turn):
            problems.append(self._reminder)

        has_progressed = self._writer.applied != self._applied_before  # by these blocks, or by the last turn's tools
        self._applied_before = dict(self._writer.applied)
        return Feedback("\n".join(problems), fingerprint(self._writer.applied) if has_progressed else "")

    def result(self, outcome: Reply | GaveUp) -> StepResult:
        if self._stuck:
            how, reason = self._stuck
            return self._writer.result(StepState.FAILED, reason).but(stuck=how)
        if isinstance(outcome, GaveUp):
            return self._writer.failure(outcome.reason)
        state = StepState.FAILED if self._left_a_planned_file_unwritten() else StepState.DONE
        return self._writer.result(state, self._closing_words)

    def _recall_writes_by_tools(self, turn: Span, reply: Reply) -> None:
        """A resumed run does not call a tool again, so the writer is told what an earlier process's calls wrote."""
        for number in range(1, len(reply.calls) + 1):
            call = turn.child("tool", number)
            if call.recorded(BlocksChecked) and call.recorded(ToolCompleted):
                self._writer.apply(call, [])

    def _owes_files(self, turn: Span) -> bool:
        step = self._assignment.step
        if turn.recorded(FeedbackGiven):  # it did at the time, whatever later turns went on to write
            return True
        if self._writer.files:
            return False
        if step.category in (Category.TESTING, Category.FILE_OPERATION) and self._has_used_tools:
            return False  # running tests or installing packages changes no file
        if step.category in (Category.TESTING, Category.DOCUMENTATION) and not step.files:
            return False
        return self._should_write

    def _left_a_planned_file_unwritten(self) -> bool:
        if self._assignment.context.task.write_limit:  # the plan may name files that the task forbids
            return False
        if _SAYS_NO_CHANGE_IS_NEEDED.search(self._closing_words):
            return False
        return any(path in self._writer.refused for path in self._assignment.step.files)
