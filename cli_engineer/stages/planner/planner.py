"""The standard planner: a model looks into the task, and into what went wrong so far, and makes a plan."""

from collections.abc import Sequence
from functools import partial

from cli_engineer.agent import progress_sections, prompts
from cli_engineer.agent.conversation import Conversation, Feedback, GaveUp
from cli_engineer.agent.file_section import places_in_files
from cli_engineer.agent.fitting import BREAKPOINT, Priority, Section, passages
from cli_engineer.agent.prompt_builder import opening
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.agent.transcript import Transcript
from cli_engineer.artifacts.diffs import CONTEXT_FOR_MODELS, readable_diff
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Options, Reply, Role
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.shares import Share
from cli_engineer.errors import Refusal
from cli_engineer.events import ConversationOpened
from cli_engineer.models.schemas import strict_schema
from cli_engineer.stages.commands.runner import CommandRunner
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.planner.parsing import parse_plan
from cli_engineer.stages.planner.points import points_of, with_the_points
from cli_engineer.stages.planner.supervision import NoUsablePlan
from cli_engineer.stages.threads import MAIN_THREAD
from cli_engineer.workspace.file_kinds import is_machine_made

_NOTES = Share(1, 10)
_EDITS = Share(1, 4)
_NEW_FILES = Share(1, 2, at_most=40_000)
_FIELDS_ASKED_FOR = ("steps", "checks", "expect", "must_pass", "requirements", "start", "packages", "blocked")
_PLAN_THE_REPAIR = (
    "Find the cause, and plan only what is still wrong, as JSON. Say in the description what the cause is. "
    "Until then, commands run in a copy."
)
_PLAN_FOR_THE_ADDITIONS = (
    "The user has added to the request. Plan what is still to do, as JSON. "
    "Give all the checks and requirements that hold now, as they replace the earlier ones."
)
_ONE_FOR_EACH_POINT = (
    "The request lists {points} points, and the plan has {requirements} requirements. "
    "Send the whole plan again, with a requirement for each point that asks for something."
)


class ModelPlanner:
    """Shows the model the project and how its suite stands, lets it investigate, and asks for a plan as JSON."""

    def __init__(
        self, kit: StageKit, tools: Sequence[Tool], commands: CommandRunner, also_does_the_steps: bool
    ) -> None:
        self._kit = kit
        self._tools = tools
        self._commands = commands
        self._also_does_the_steps = also_does_the_steps

    def plan(self, context: IterationContext) -> Plan:
        points = points_of(context.task) if context.previous is None else []
        with self._commands.in_a_copy() as run_command:
            tools = [*self._tools, run_command]
            options = Options()
            # Many servers cannot hold a reply to a schema and offer tools at once.
            if not self._also_does_the_steps and not self._kit.workspace.listing():
                tools = []
                options = Options(schema=strict_schema(Plan, order=_FIELDS_ASKED_FOR))
            conversation = Conversation(
                role=Role.PLANNER,
                subject=context.task.description,
                opening=partial(self._prompt, context),
                thread=MAIN_THREAD,
                images=context.task.images,
                handle_reply=_PlanCheck(points),
                tools=tools,
                options=options,
            )
            outcome = self._kit.agent.run(context.span, conversation)
        if isinstance(outcome, GaveUp):
            raise NoUsablePlan(outcome.reason)
        return with_the_points(parse_plan(outcome.text), points)

    def _prompt(self, context: IterationContext, budget: int, earlier: Transcript) -> ConversationOpened:
        builder = self._kit.prompt_builder
        previous = context.previous
        reads = [*self._kit.artifacts.log.created, *(() if previous else context.task.reads)]
        sections = [
            *builder.background(),
            builder.what_to_hand_over(),
            builder.guidance.skills(),
            BREAKPOINT,
            progress_sections.baseline(context),
            builder.outline(),
            Section("How to plan", prompts.render("planning"), once=True),
            builder.progress(context),
            *progress_sections.open_problems(context),
            Section("Plan", progress_sections.plan_outline(previous.plan, previous.steps) if previous else ""),
            Section(
                "Notes on the checks", "\n".join(previous.evidence.notes if previous else ()), Priority.EVIDENCE, _NOTES
            ),
            passages("Edits so far", self._edits_so_far(earlier), Priority.FILES, _EDITS),
            places_in_files(self._kit.workspace, reads, context.task.description, earlier.seen, _NEW_FILES),
            Section("Comments on your plan", "\n".join(context.comments)),
            progress_sections.resumed(context),
            Section("", _closing(context)),
        ]
        return opening(prompts.render("engineer"), sections, budget, earlier)

    def _edits_so_far(self, earlier: Transcript) -> list[str]:
        """As diffs, but not those that the model made itself in this conversation."""
        artifacts = self._kit.artifacts
        return [
            readable_diff(change, artifacts.store, CONTEXT_FOR_MODELS)
            for change in artifacts.log.changes
            if change.before
            and change.after
            and not is_machine_made(change.path)
            and not earlier.seen.saw_some(change.path, change.after.sha256)
        ]


def _closing(context: IterationContext) -> str:
    if context.previous is None:
        return "Give the plan as JSON."
    if context.is_steered:
        return _PLAN_FOR_THE_ADDITIONS
    return "Plan the missing test, as JSON." if context.previous.ready else _PLAN_THE_REPAIR


class _PlanCheck:
    """Sends back a plan that cannot be used and, once, one that seems to drop some of the request's points."""

    def __init__(self, points: list[str]) -> None:
        self._points = points

    def __call__(self, turn: Span, reply: Reply) -> Feedback:
        if reply.calls:
            return Feedback()
        try:
            plan = parse_plan(reply.text)
        except Refusal as refusal:
            advice = " Your reply hit the output limit, so be briefer." if reply.cut_short else ""
            return Feedback(f"That plan cannot be used: {refusal}.{advice} Send the whole plan again as JSON.")
        if not 0 < len(plan.requirements) < len(self._points):
            return Feedback()
        reminder = _ONE_FOR_EACH_POINT.format(points=len(self._points), requirements=len(plan.requirements))
        self._points = []
        return Feedback(reminder)
