"""An audit's stages. Its files are dealt into parts that each fit a prompt, a step reads each, and the last sums up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from cli_engineer.agent import prompts
from cli_engineer.agent.context import prompt_budget
from cli_engineer.agent.conversation import Conversation, Transcript
from cli_engineer.agent.fitting import BREAKPOINT
from cli_engineer.agent.progress_sections import open_problems
from cli_engineer.agent.sections import opening
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.artifacts.edits import blocks
from cli_engineer.artifacts.edits.blocks import ParsedReply
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Reply, Role
from cli_engineer.core.records.plan import Category, Plan, Step, StepResult
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import Share, listed
from cli_engineer.events import ChangeAssessed, ConversationOpened
from cli_engineer.proof.verifier import NoChecks
from cli_engineer.stages.audit.change import OneChange
from cli_engineer.stages.audit.report import checked_report, models_own_part
from cli_engineer.stages.audit.subject import Subject
from cli_engineer.stages.executor.prompt import earlier_findings, step_instructions
from cli_engineer.stages.executor.schedule import Assignment
from cli_engineer.stages.executor.writer import ReplyHandler, StepWriter
from cli_engineer.stages.kit import StageKit
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.context.outline import ranked
from cli_engineer.workspace.files import LARGEST_FILE
from cli_engineer.workspace.paths import is_prose, is_test

_MOST_PARTS = 40
_FILES_OF_A_PART = Share(2, 3)  # of a step's prompt
_USUALLY_FILLED = Share(3, 4)  # of a part, since files do not pack perfectly
_HEADING_SIZE = 100


class AuditPlanner:
    """The Planner of `review` and `security`."""

    def __init__(self, kit: StageKit, subject: Subject, report: str) -> None:
        """`report` is the path of the file to write."""
        self._kit = kit
        self._subject = subject
        self._report = report

    def plan(self, context: IterationContext) -> Plan:
        report = self._report
        if context.previous and report in context.previous.files:
            return Plan(steps=(_step("report", f"Revise {report} to meet the open issues.", [report]),))

        parts = self._parts(context.task)
        write_the_report = f"Write {report}: a summary, then the findings by severity, each with its `path:line`."
        if len(parts) <= 1:
            files = parts[0] if parts else []
            return Plan(steps=(_step("report", write_the_report, [*files, report]),))

        readings = []
        for number, files in enumerate(parts, 1):
            examine = f"Examine {listed(files, 3)}, reading any part that is not shown, and reply with your findings."
            readings.append(_step(str(number), examine, files))
        summing_up = _step("report", write_the_report, [report], depends_on=[step.id for step in readings])
        return Plan(steps=(*readings, summing_up))

    def _parts(self, task: Task) -> list[list[str]]:
        """Source comes before tests and tests before prose, and neighbouring files stay together."""
        part_budget = _FILES_OF_A_PART.of(prompt_budget(self._kit.agent.window(Role.EXECUTOR)))
        sizes = self._files_that_can_be_read(task, part_budget)
        parts: list[list[str]] = []
        filled = 0
        for path in sorted(sizes, key=lambda path: (is_prose(path), is_test(path), not is_source_code(path), path)):
            if not parts or filled + sizes[path] > part_budget:
                parts.append([])
                filled = 0
            parts[-1].append(path)
            filled += sizes[path]
        return parts[:_MOST_PARTS]

    def _files_that_can_be_read(self, task: Task, part_budget: int) -> dict[str, int]:
        """Each with the bytes that it takes in a prompt. If not all fit, the most relevant code is chosen."""
        workspace = self._kit.workspace
        by_relevance = ranked(workspace, self._subject.paths(), task.description)
        left = _USUALLY_FILLED.of(part_budget * _MOST_PARTS)
        sizes = {}
        for path in sorted(by_relevance, key=is_prose):
            size = self._subject.size_of(path) + _HEADING_SIZE
            size_shown = min(size, part_budget)
            if size < LARGEST_FILE and size_shown <= left:
                sizes[path] = size
                left -= size_shown
        return sizes


def _step(step_id: str, description: str, files: Sequence[str], depends_on: Sequence[str] = ()) -> Step:
    return Step(
        id=step_id,
        category=Category.REVIEW,
        description=description,
        why="It was asked for.",
        files=tuple(files),
        depends_on=tuple(depends_on),
    )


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


@dataclass(frozen=True)
class ChangeVerifier:
    """Has the change proved first, and records the report's findings last. Neither judges the report itself."""

    change: OneChange
    report: str

    def discover(self, context: IterationContext) -> IterationContext:
        return NoChecks().discover(context)

    def before_planning(self, context: IterationContext) -> IterationContext:
        _ = self.change.assessment  # now, so that steps which run side by side do not each work it out
        return context

    def before_writing(self, plan: Plan) -> None:
        """The proof has been made already."""

    def verify(self, context: IterationContext, plan: Plan, steps: Sequence[StepResult]) -> Proof:
        if all(result.is_done for result in steps):
            report = models_own_part(self.change.artifacts.workspace.text(self.report))
            findings = self.change.findings_in(report)
            context.span.emit(ChangeAssessed(assessment=self.change.assessment.but(findings=findings)))
        return NoChecks().verify(context, plan, steps)
