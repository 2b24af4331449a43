"""The standard worker: one conversation for each step, in which the model writes blocks and calls tools."""

from collections.abc import Sequence
from functools import partial

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Conversation
from cli_engineer.agent.prompt_builder import open_problems, plan_outline
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.artifacts import blocks
from cli_engineer.artifacts.blocks import Block, ParsedReply
from cli_engineer.artifacts.wrappers import fence_in_place_of_a_block
from cli_engineer.core.records.messages import Reply, Role
from cli_engineer.core.records.plan import Step, StepResult
from cli_engineer.core.shares import Share
from cli_engineer.events import ConversationOpened
from cli_engineer.stages.executor.assignment import Assignment
from cli_engineer.stages.executor.commands import CommandRunner
from cli_engineer.stages.executor.prompt import earlier_findings, step_instructions
from cli_engineer.stages.executor.replies import ReplyHandler
from cli_engineer.stages.executor.writer import StepWriter
from cli_engineer.stages.kit import StageKit

_FINDINGS = Share(1, 3)


class ModelWorker:
    """Has the executor's model carry out a step, with the given tools and, if there is a runner for them, commands."""

    def __init__(self, kit: StageKit, tools: Sequence[Tool], commands: CommandRunner | None = None) -> None:
        self._kit = kit
        self._tools = tools
        self._commands = commands

    def perform(self, assignment: Assignment) -> StepResult:
        step = assignment.step
        writer = StepWriter(self._kit, assignment)
        replies = ReplyHandler(assignment, writer, partial(self._parse, step, writer), should_write=not step.only_reads)
        tools = list(self._tools)
        if self._commands:
            tools.append(self._commands.tool_for(assignment))
        conversation = Conversation(
            role=Role.EXECUTOR,
            subject=assignment.subject,
            opening=partial(self._prompt, assignment, writer),
            handle_reply=replies.handle,
            tools=tools,
            seen=writer.seen,
        )
        return replies.result(self._kit.agent.run(assignment.context.span, conversation))

    def _prompt(self, assignment: Assignment, writer: StepWriter, budget: int) -> ConversationOpened:
        builder = self._kit.prompt_builder
        sections = {
            **builder.background(budget),
            **builder.progress(assignment.context),
            **open_problems(assignment.context, budget),
            "Plan": plan_outline(assignment.plan, list(assignment.results.values())),
            "From earlier steps": earlier_findings(assignment, _FINDINGS.of(budget)),
        }
        files = [*assignment.step.files, *writer.landed]  # something has landed if this is built after a compression
        for dependency in assignment.dependencies:
            files += [*dependency.files, *dependency.step.files]
        return builder.assemble(
            budget,
            system=prompts.render("executor"),
            sections=sections,
            files=files,
            closing=step_instructions(assignment.step),
        )

    def _parse(self, step: Step, writer: StepWriter, reply: Reply) -> ParsedReply:
        """If the step's one file comes in a bare fence in place of a block, the fence is taken for the block."""
        parsed = blocks.parse(reply.text, reply.cut_short)
        is_plain_closing_reply = not (parsed.blocks or reply.calls or reply.cut_short)
        owes_one_file = len(step.files) == 1 and not step.only_reads and not writer.landed
        if not is_plain_closing_reply or not owes_one_file:
            return parsed
        [path] = step.files
        code = fence_in_place_of_a_block(parsed.prose, path)
        # A fence may be a mere excerpt, so it never replaces a file that the user had.
        is_ours = path in self._kit.artifacts.log.created or not self._kit.workspace.text(path).strip()
        if code and is_ours:
            return ParsedReply((Block(path, code),), parsed.prose)
        return parsed
