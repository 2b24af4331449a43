"""The standard worker: a conversation in which the model writes files and calls tools until its step is done."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from cli_engineer.agent.conversation import Conversation
from cli_engineer.agent.tools.files import writing_tools
from cli_engineer.agent.tools.tool import INTERRUPTED, CallContext, Tool, ToolOutput
from cli_engineer.artifacts.edits import blocks
from cli_engineer.artifacts.edits.blocks import Block, ParsedReply, fence_in_place_of_a_block
from cli_engineer.artifacts.edits.diff_blocks import envelopes_in, unified_diffs_in
from cli_engineer.artifacts.watcher import Watcher
from cli_engineer.core.records.files import Origin
from cli_engineer.core.records.messages import Reply, Role
from cli_engineer.core.records.plan import Step, StepResult
from cli_engineer.events import SnapshotTaken
from cli_engineer.proof.checks.discovery import only_runs_tests
from cli_engineer.stages.commands import Command, CommandRunner, command_tool
from cli_engineer.stages.executor.prompt import ACT_NOW, step_prompt
from cli_engineer.stages.executor.schedule import Assignment
from cli_engineer.stages.executor.writer import NOTHING_WRITTEN, ReplyHandler, StepWriter
from cli_engineer.stages.kit import StageKit, thread_of

_SHOWN_FILE = re.compile(
    r'^<file (?P<attributes>path="[^"\n]+"(?: action="edit")?)>(?P<body>.*?)^</file>', re.DOTALL | re.MULTILINE
)


class ModelWorker:
    """Has the executor's model carry out a step, in the conversation that led to it if there is one."""

    def __init__(
        self,
        kit: StageKit,
        tools: Sequence[Tool],
        commands: Callable[[Assignment], AbstractContextManager[Tool]],
        scenarios: Callable[[Assignment], Tool],
    ) -> None:
        """`commands` and `scenarios` give a step the tools that run those, beside `tools` and the writing tools."""
        self._scenarios = scenarios
        self._kit = kit
        self._tools = tools
        self._commands = commands

    def perform(self, assignment: Assignment) -> StepResult:
        step = assignment.step
        writer = StepWriter(self._kit, assignment, follows_rules=True)
        parse = partial(self._parse, step, writer)
        # A model that echoes would take any way out that it was offered.
        reminder = ACT_NOW if self._kit.agent.echoes(Role.EXECUTOR) else NOTHING_WRITTEN
        replies = ReplyHandler(assignment, writer, parse, not step.only_reads, may_be_stuck=True, reminder=reminder)
        with self._commands(assignment) as run_command:
            conversation = Conversation(
                role=Role.EXECUTOR,
                subject=assignment.subject,
                opening=partial(step_prompt, self._kit, assignment),
                thread=thread_of(step.id, assignment.plan, assignment.context),
                images=assignment.context.task.images,
                handle_reply=replies.handle,
                tools=[*self._tools, run_command, self._scenarios(assignment), *writing_tools(writer.apply_for_a_tool)],
                seen=writer.seen,
            )
            outcome = self._kit.agent.run(assignment.context.span, conversation)
        return replies.result(outcome)

    def _parse(self, step: Step, writer: StepWriter, reply: Reply) -> ParsedReply:
        """A step that should write may also send a patch, or in place of any block a diff or its one file's fence."""
        parsed = blocks.parse(reply.text, reply.cut_short)
        if step.only_reads:
            return parsed
        found = [*parsed.blocks, *envelopes_in(parsed.prose)]
        # Once something is written, a diff or a fence is more likely to be an account of it.
        if not (found or reply.cut_short or writer.files):
            found = unified_diffs_in(parsed.prose)
            if not found and not reply.calls:
                found = self._files_as_they_were_shown(step, parsed.prose) or self._bare_file(step, parsed.prose)
        return ParsedReply(tuple(found), parsed.prose)

    def _files_as_they_were_shown(self, step: Step, prose: str) -> list[Block]:
        """Those of the step's own that come back changed, in the tag that a prompt shows a whole file in."""
        as_blocks = _SHOWN_FILE.sub(r"<artifact \g<attributes>>\g<body></artifact>", prose)
        own = [block for block in blocks.parse(as_blocks).blocks if block.name in step.files]
        return [block for block in own if block.body.strip() != self._kit.workspace.text(block.name).strip()]

    def _bare_file(self, step: Step, prose: str) -> list[Block]:
        """A fence may be a mere excerpt, so it never replaces a file that the user had."""
        if len(step.files) != 1:
            return []
        [path] = step.files
        code = fence_in_place_of_a_block(prose, path)
        return [Block(path, code)] if code and self._kit.is_ours(path) else []


@dataclass(frozen=True)
class StepCommands:
    """Runs the commands of steps one at a time, and records what each changes as its step's work."""

    runner: CommandRunner
    watcher: Watcher

    @contextmanager
    def tool_for(self, assignment: Assignment) -> Iterator[Tool]:
        with self.runner_for(assignment) as run:
            yield command_tool(run)

    @contextmanager
    def runner_for(self, assignment: Assignment) -> Iterator[Callable[[CallContext, Command], ToolOutput]]:
        """What the step has put in the background ends with the block."""
        processes = ExitStack()
        watches = ExitStack()
        session = self.runner.session_in_place(processes)
        unclaimed = replace(assignment.author, origin=Origin.CHECK)
        has_background_work = False

        def run(call: CallContext, command: Command) -> ToolOutput:
            nonlocal has_background_work
            if call.span.recorded(SnapshotTaken):
                return ToolOutput(INTERRUPTED)
            # People go on working while a suite or a server runs, so what changes meanwhile may be theirs.
            author = unclaimed if only_runs_tests(command.line) else assignment.author
            with assignment.locks.command(assignment.step):
                setback = self.runner.preparer.refresh(call.span)
                if command.background and not has_background_work:
                    has_background_work = True
                    watches.enter_context(self.watcher.watching(call.span.child("background"), unclaimed))
                with self.watcher.watching(call.span, author):
                    return self.runner.run(session, call, command, setback)

        try:
            yield run
        finally:
            processes.close()
            if has_background_work:
                with assignment.locks.command(assignment.step):
                    watches.close()
