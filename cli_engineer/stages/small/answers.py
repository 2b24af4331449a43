"""Carries out, with a small model, a step that names no file to write."""

from functools import partial

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Conversation
from cli_engineer.agent.file_section import whole_files
from cli_engineer.agent.prompt_builder import opening
from cli_engineer.agent.transcript import Transcript
from cli_engineer.artifacts import blocks
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.plan import StepResult
from cli_engineer.events import ConversationOpened
from cli_engineer.stages.executor.assignment import Assignment
from cli_engineer.stages.executor.prompt import earlier_findings, step_instructions
from cli_engineer.stages.executor.replies import ReplyHandler
from cli_engineer.stages.executor.writer import StepWriter
from cli_engineer.stages.kit import StageKit


def answer(kit: StageKit, assignment: Assignment) -> StepResult:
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
