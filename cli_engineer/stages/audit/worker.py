"""Carries out the steps of an audit: those that read a part of the project, and the one that writes the report."""

from collections.abc import Sequence
from functools import partial

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Conversation
from cli_engineer.agent.fitting import BREAKPOINT
from cli_engineer.agent.progress_sections import open_problems
from cli_engineer.agent.prompt_builder import opening
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.agent.transcript import Transcript
from cli_engineer.artifacts import blocks
from cli_engineer.artifacts.blocks import ParsedReply
from cli_engineer.core.records.messages import Reply, Role
from cli_engineer.core.records.plan import StepResult
from cli_engineer.events import ConversationOpened
from cli_engineer.stages.audit.report import checked_report
from cli_engineer.stages.audit.subject import Subject
from cli_engineer.stages.executor.assignment import Assignment
from cli_engineer.stages.executor.prompt import earlier_findings, step_instructions
from cli_engineer.stages.executor.replies import ReplyHandler
from cli_engineer.stages.executor.writer import StepWriter
from cli_engineer.stages.kit import StageKit


class AuditWorker:
    """The StepWorker of `review` and `security`. It shows code with line numbers, and writes only the report."""

    def __init__(self, kit: StageKit, subject: Subject, tools: Sequence[Tool] | None, report: str) -> None:
        """`tools` is None for a model that cannot be relied on to call any."""
        self._kit = kit
        self._subject = subject
        self._tools = tools
        self._report = report

    def perform(self, assignment: Assignment) -> StepResult:
        writer = StepWriter(self._kit, assignment, disposable=[self._report])
        if self._report in assignment.step.files:
            parse = partial(self._parse_report, assignment, writer)
            replies = ReplyHandler(assignment, writer, parse, should_write=True)
        else:
            replies = ReplyHandler(assignment, writer, _parse_findings, should_write=False)
        with self._subject.command_tool() as commands:
            conversation = Conversation(
                role=Role.EXECUTOR,
                subject=assignment.subject,
                opening=partial(self._prompt, assignment, writer),
                handle_reply=replies.handle,
                tools=[] if self._tools is None else [*self._tools, *filter(None, [commands])],
                seen=writer.seen,
            )
            return replies.result(self._kit.agent.run(assignment.context.span, conversation))

    def _prompt(
        self, assignment: Assignment, writer: StepWriter, budget: int, earlier: Transcript
    ) -> ConversationOpened:
        builder = self._kit.prompt_builder
        sections = [
            *builder.background(),
            builder.progress(assignment.context),
            *open_problems(assignment.context),
            BREAKPOINT,
            earlier_findings(assignment, earlier),
            *self._subject.sections([*assignment.step.files, *writer.applied]),
            step_instructions(assignment.step),
        ]
        return opening(prompts.render("audit"), sections, budget)

    def _parse_report(self, assignment: Assignment, writer: StepWriter, reply: Reply) -> ParsedReply:
        earlier_steps = list(assignment.results.values())
        for attempt in assignment.context.attempts:
            earlier_steps += attempt.steps
        read = writer.seen.ever_whole.union(*(result.read for result in earlier_steps))

        parsed = blocks.parse(reply.text, reply.cut_short)
        checked = [
            checked_report(block, self._subject, self._kit.workspace, read) if block.name == self._report else block
            for block in parsed.blocks
        ]
        return ParsedReply(tuple(checked), parsed.prose)


def _parse_findings(reply: Reply) -> ParsedReply:
    """A step that reads one part writes no file. Whatever it puts in a block is more of its findings."""
    parsed = blocks.parse(reply.text, reply.cut_short)
    return ParsedReply((), "\n".join([parsed.prose, *(block.body for block in parsed.blocks)]))
