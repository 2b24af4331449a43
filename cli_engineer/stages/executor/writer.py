"""Applies the blocks in a step's replies, keeps count of what was refused, and decides whether the step is done."""

import re
from collections.abc import Callable, Sequence

from cli_engineer.agent.context import tool_output_budget
from cli_engineer.agent.conversation import Feedback, GaveUp
from cli_engineer.agent.tools.tool import ToolOutput
from cli_engineer.artifacts.edits.blocks import Block, ParsedReply
from cli_engineer.artifacts.edits.loss import FilesSeen
from cli_engineer.artifacts.edits.validation import BlockValidator
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import FileStates
from cli_engineer.core.records.messages import Reply, Role
from cli_engineer.core.records.plan import Category, StepResult, StepState, Stuck
from cli_engineer.core.text import fingerprint, listed, one_line
from cli_engineer.errors import Refusal
from cli_engineer.events import BlocksChecked, FeedbackGiven, ToolCompleted
from cli_engineer.stages.executor.schedule import Assignment
from cli_engineer.stages.kit import StageKit, declared_stuck

# Only the mark that the prompt gives counts. In ordinary words, it may be a passing remark about something else.
_SAYS_NO_CHANGE_IS_NEEDED = re.compile(r"\bNO CHANGES? NEEDED\b")
NOTHING_WRITTEN = "Nothing was written. Send the files in <artifact> blocks, or say NO CHANGE NEEDED and why."


def how_to_go_on(cut_reply: Reply) -> str:
    remedy = "" if cut_reply.cut_by else ", in smaller pieces"
    return f"Your reply {cut_reply.how_it_was_cut}. Go on from the first unfinished block{remedy}."


class StepWriter:
    """Every worker writes a step's files through one of these."""

    def __init__(
        self,
        kit: StageKit,
        assignment: Assignment,
        disposable: Sequence[str] = (),
        follows_rules: bool = False,
        seen: FilesSeen | None = None,
    ) -> None:
        """`disposable` names files that may be replaced unseen, and by something shorter."""
        self.seen = seen or FilesSeen()
        self.applied: FileStates = {}
        """What the step's blocks have made of each file."""
        self.scenarios: dict[str, str | None] = {}
        self.refused: dict[str, str] = {}
        """By path, why the latest write to it was refused."""
        self._kit = kit
        self._assignment = assignment
        self._disposable = disposable
        self._follows_rules = follows_rules

    @property
    def files(self) -> list[str]:
        """All that the step has written, with blocks or with commands."""
        return sorted({*self.applied, *self._kit.artifacts.log.written_by(self._assignment.author)})

    def apply(self, turn: Span, blocks: Sequence[Block]) -> list[str]:
        """Validate and apply the blocks. Returns what the model has to be told, which is nothing if all were."""
        self._assignment.locks.begin_writing(self._assignment.step)
        author = self._assignment.author

        def validate() -> BlocksChecked:
            files, scenarios = self._kit.artifacts.scenarios.sort_out(blocks)
            texts, rejections = self._kit.artifacts.scenarios.validate(scenarios, self._claim)
            checked = self._validator(turn).validate(files).but(step=author.step, iteration=author.iteration)
            return checked.but(scenarios=texts, rejections=(*checked.rejections, *rejections))

        checked = turn.once(BlocksChecked, validate)
        if checked.scenarios:
            self.scenarios |= checked.scenarios
            self._kit.artifacts.scenarios.save()
        conflicts = self._kit.artifacts.applier.apply_reply(turn, checked.changes, author)
        self.seen.add(checked.sights)

        written = {change.path: change.after for change in checked.changes if change.path not in conflicts}
        refused = {rejection.path: rejection.reason for rejection in checked.rejections}
        refused |= dict.fromkeys(conflicts, "Someone else has just changed the file. Read it again.")
        self.applied |= written
        for path in (*written, *checked.scenarios):
            self.refused.pop(path, None)
        self.refused |= refused

        messages = _not_written(refused)
        if refused and (written or checked.scenarios):
            messages.append(f"Written, so do not send again: {listed([*written, *checked.scenarios], 30)}.")
        return messages

    def apply_for_a_tool(self, span: Span, block: Block) -> ToolOutput:
        problems = self.apply(span, [block])
        checked = span.latest(BlocksChecked)
        text = "Error: " + "\n".join(problems) if problems else f"Wrote {block.name}."
        return ToolOutput(text, checked.sights if checked else ())

    def result(self, state: StepState, text: str) -> StepResult:
        return StepResult(
            step=self._assignment.step,
            state=state,
            text=text,
            files=tuple(self.files),
            refused=tuple(one_line(message, 300) for message in _not_written(self.refused)),
            read=tuple(sorted(self.seen.ever_whole)),
        )

    def failure(self, reason: str) -> StepResult:
        return self.result(StepState.FAILED, one_line(reason, 600))

    def _validator(self, turn: Span) -> BlockValidator:
        step = self._assignment.step
        return BlockValidator(
            workspace=self._kit.workspace,
            store=self._kit.artifacts.store,
            seen=self.seen,
            intent=f"{self._assignment.context.task.description}\n{step.description}",
            planned=step.files,
            disposable=self._disposable,
            follows_rules=self._follows_rules,
            claim=self._claim,
            notice=turn.notice,
            excerpt_budget=tool_output_budget(self._kit.agent.window(Role.EXECUTOR)),
        )

    def _claim(self, path: str) -> None:
        task = self._assignment.context.task
        if not task.may_write(path):
            raise Refusal(f"This task may write only {task.write_limit}.")
        self._assignment.locks.claim(self._assignment.step, path)


def _not_written(reasons: dict[str, str]) -> list[str]:
    return [f"{path} was not written. {reason}" for path, reason in reasons.items()]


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
        self._written_before = self._written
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
            problems.append(how_to_go_on(reply))
        elif means_to_finish and not _SAYS_NO_CHANGE_IS_NEEDED.search(parsed.prose) and self._owes_files(turn):
            problems.append(self._reminder)

        has_progressed = self._written != self._written_before  # by these blocks, or by the last turn's tools
        self._written_before = self._written
        return Feedback("\n".join(problems), fingerprint(self._written) if has_progressed else "")

    @property
    def _written(self) -> dict[str, object]:
        return {**self._writer.scenarios, **self._writer.applied}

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
        may_be_about_scenarios = step.category is Category.TESTING or self._assignment.context.previous
        if self._writer.files or (self._writer.scenarios and may_be_about_scenarios):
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
