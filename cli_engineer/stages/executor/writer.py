"""Applies one step's blocks, and keeps count of what was written and what was refused."""

from collections.abc import Sequence

from cli_engineer.agent.tools.tool import ToolOutput
from cli_engineer.agent.windows import tool_output_budget
from cli_engineer.artifacts.blocks import Block
from cli_engineer.artifacts.files_seen import FilesSeen
from cli_engineer.artifacts.validation import BlockValidator
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import FileStates
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.plan import StepResult, StepState
from cli_engineer.core.text import listed, one_line
from cli_engineer.errors import Refusal
from cli_engineer.events import BlocksChecked
from cli_engineer.stages.executor.assignment import Assignment
from cli_engineer.stages.kit import StageKit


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
            return self._validator(turn).validate(blocks).but(step=author.step, iteration=author.iteration)

        checked = turn.once(BlocksChecked, validate)
        conflicts = self._kit.artifacts.applier.apply_reply(turn, checked.changes, author)
        self.seen.add(checked.sights)

        written = {change.path: change.after for change in checked.changes if change.path not in conflicts}
        refused = {rejection.path: rejection.reason for rejection in checked.rejections}
        refused |= dict.fromkeys(conflicts, "Someone else has just changed the file. Read it again.")
        self.applied |= written
        for path in written:
            self.refused.pop(path, None)
        self.refused |= refused

        messages = _not_written(refused)
        if refused and written:
            messages.append(f"Written, so do not send again: {listed(written, 30)}.")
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
