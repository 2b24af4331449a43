"""What a step is told. In a conversation that it carries on, it is told only what is new."""

from dataclasses import dataclass, field

from cli_engineer.agent import progress_sections, prompts
from cli_engineer.agent.conversation import Transcript, replies_in, tool_results
from cli_engineer.agent.fitting import BREAKPOINT, Priority, Section, passages
from cli_engineer.agent.sections import opening, path_and_lines, places_in_files
from cli_engineer.core.bus import EventBus
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.plan import Category, Step
from cli_engineer.core.records.task import is_documentation
from cli_engineer.core.text import Share, joined
from cli_engineer.events import ConversationOpened
from cli_engineer.stages.executor.scenarios import how_to_write_scenarios
from cli_engineer.stages.executor.schedule import Assignment
from cli_engineer.stages.kit import StageKit

_FILES = Share(2, 3, at_most=40_000)
_FILES_IF_IT_HAS_LOOKED = Share(1, 3, at_most=12_000)  # it could have read them, so it may not need them
_PLANNERS_FINDINGS = Share(1, 4, at_most=8000)

_CLOSE_THE_GAPS = "Close the gaps that are listed above, in any file. If none is worth a test, say NO CHANGE NEEDED."

ACT_NOW = "Nothing of this step is done yet. Make the change now, by calling edit_file or write_file."
"""The last words to a model that echoes, which would otherwise go on with the prompt."""


def step_prompt(kit: StageKit, assignment: Assignment, budget: int, earlier: Transcript) -> ConversationOpened:
    builder = kit.prompt_builder
    context = assignment.context
    step = assignment.step
    handover = _from_the_planner(context.span.bus, earlier)
    is_a_repair = assignment.plan.repairs is not None and context.previous is not None
    knows_the_plan = handover.is_known or (is_a_repair and bool(earlier.turns))
    knows_the_problems = handover.is_known and not is_a_repair

    reads = [] if is_a_repair and earlier.turns else [*_reads(kit, assignment), *handover.reads]
    subject = joined([step.description, context.task.description, *progress_sections.failing_outputs(context)])
    findings = [] if knows_the_plan else handover.findings
    files_limit = _FILES_IF_IT_HAS_LOOKED if handover.is_known else _FILES

    sections = [
        *builder.background(),
        builder.what_to_hand_over(),
        builder.guidance.skills(),
        BREAKPOINT,  # the planner's prompt is the same up to here
        Section("How to write", prompts.render("writing", blocks=prompts.render("blocks")), once=True),
        how_to_write_scenarios(assignment, kit.artifacts),
        progress_sections.baseline(context),
        *([] if knows_the_problems else progress_sections.open_problems(context)),
        passages("What the planner found", findings, Priority.BACKGROUND, _PLANNERS_FINDINGS),
        BREAKPOINT,  # every step's of this iteration
        builder.outline(),
        builder.progress(context),
        _plan(assignment, knows_the_plan),
        BREAKPOINT,  # and that of the steps which start together
        earlier_findings(assignment, earlier),
        builder.guidance.folder_rules([path_and_lines(read)[0] for read in (*step.files, *step.reads)], earlier),
        places_in_files(kit.workspace, reads, subject, earlier.seen, files_limit),
        progress_sections.scenarios(kit.artifacts.scenarios.files, earlier),
        progress_sections.resumed(context),
        _repair_instructions(assignment, earlier) if is_a_repair else step_instructions(step, knows_the_plan),
        Section("", ACT_NOW if kit.agent.echoes(Role.EXECUTOR) and not step.only_reads else ""),
    ]
    return opening(prompts.render("engineer"), sections, budget, earlier)


def earlier_findings(assignment: Assignment, earlier: Transcript) -> Section:
    """The closing words of the steps that this one depends on, unless the model said them itself."""
    own_words = "\n".join(turn.reply.text for turn in earlier.turns)
    findings = [f"Step {done.step.id}: {done.text}" for done in assignment.dependencies if done.text not in own_words]
    return passages("From earlier steps", findings, Priority.EVIDENCE)


def step_instructions(step: Step, knows_the_plan: bool = False) -> Section:
    lines = [prompts.render(f"steps/{step.category}")]
    if step.why and not knows_the_plan:
        lines.append(f"Why: {step.why}")
    return Section(f"Your step: {step.id}", "\n".join([*lines, step.description]))


def _plan(assignment: Assignment, knows_the_plan: bool) -> Section:
    """Even its author is shown a plan of several steps, since the user may have edited it."""
    plan = assignment.plan
    is_needed = not knows_the_plan or (len(plan.steps) > 1 and not plan.repairs)
    outline = progress_sections.plan_outline(plan, list(assignment.results.values())) if is_needed else ""
    return Section(f"Plan of iteration {assignment.context.number}", outline, once=True)


def _repair_instructions(assignment: Assignment, earlier: Transcript) -> Section:
    step, context = assignment.step, assignment.context
    reminder = "" if earlier.turns else f"This step was done: {step.description}"
    instructions = _CLOSE_THE_GAPS if context.previous is context.waiting else prompts.render("repair")
    return Section(f"Your step: {step.id}", joined([reminder, instructions]))


def _reads(kit: StageKit, assignment: Assignment) -> list[str]:
    step = assignment.step
    written = kit.artifacts.log.written_by(assignment.author)  # there are some if this is built after a compression
    to_edit = () if step.category is Category.FILE_OPERATION else step.files
    reads = sorted([*to_edit, *written, *step.reads], key=is_documentation)  # which must not crowd out the code
    for dependency in assignment.dependencies:
        reads += [*dependency.files, *dependency.step.files]
    return reads


@dataclass(frozen=True)
class Handover:
    """The results of the latest planner's tool calls."""

    reads: list[str] = field(default_factory=list)
    """As `path` or `path:10-40`, so that the step is shown the files as they are by then."""
    findings: list[str] = field(default_factory=list)
    """Its searches and commands, each with its output."""
    is_known: bool = False
    """Whether the step's own conversation is the one in which the plan was made."""


def _from_the_planner(bus: EventBus, earlier: Transcript) -> Handover:
    planning = [opened for opened in bus.all(ConversationOpened) if opened.role is Role.PLANNER]
    replies = replies_in(bus, planning[-1]) if planning else []
    if replies and any(turn.reply is replies[-1][1] for turn in earlier.turns):
        return Handover(is_known=True)
    handover = Handover()
    for turn, reply in replies:
        for call, result in zip(reply.calls, tool_results(turn, reply), strict=True):
            if result.sights:
                handover.reads.append(result.sights[0].as_a_step_names_it)
            else:
                handover.findings.append(f"[{call.name} {call.arguments}]\n{result.output}")
    return handover
