"""The standard planner: a model looks into the task, and into what went wrong so far, and makes a plan.

In a new project whose plan names no requirements, the points of a request that is written as a list become them.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from pydantic import ValidationError

from cli_engineer.agent import progress_sections, prompts
from cli_engineer.agent.conversation import Conversation, Feedback, GaveUp, Transcript
from cli_engineer.agent.fitting import BREAKPOINT, Priority, Section, passages
from cli_engineer.agent.sections import opening, places_in_files
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.artifacts.diffs import CONTEXT_FOR_MODELS, readable_diff
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.base import Json, explain
from cli_engineer.core.records.messages import Options, Reply, Role
from cli_engineer.core.records.plan import Expect, Plan, Question, Requirement, Step, Stuck
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import CODE_BLOCK, Share
from cli_engineer.errors import Refusal
from cli_engineer.events import ConversationOpened
from cli_engineer.models.structured import json_values, strict_schema
from cli_engineer.stages.commands import CommandRunner
from cli_engineer.stages.kit import MAIN_THREAD, StageKit, declared_stuck
from cli_engineer.stages.planner.supervision import NoUsablePlan
from cli_engineer.workspace.paths import is_machine_made

_NOTES = Share(1, 10)
_EDITS = Share(1, 4)
_NEW_FILES = Share(1, 2, at_most=40_000)
_FIELDS_ASKED_FOR = (
    "steps",
    "checks",
    "expect",
    "must_pass",
    "requirements",
    "questions",
    "start",
    "packages",
    "blocked",
)
_PLAN_THE_REPAIR = (
    "Find the cause, and plan only what is still wrong, as JSON. Say in the description what the cause is. "
    "Until then, commands run in a copy."
)
_PLAN_FOR_THE_ADDITIONS = (
    "The user has added to the request. Plan what is still to do, as JSON. "
    "Repeat `expect`, `must_pass`, the checks and the requirements word for word, but for what the user has taken back."
)

_FIELD_SYNONYMS = {
    "type": "category",
    "task": "description",
    "title": "description",
    "reason": "why",
    "rationale": "why",
    "file": "files",
    "dependencies": "depends_on",
    "dependsOn": "depends_on",
    "after": "depends_on",
}

_POINT = re.compile(r"^( {0,3})(?:\d{1,3}[.)]|[-*•]) +(?:\[[ x]\] +)?(\S.*(?:\n {2,}(?!\d+[.)] |[-*•] )\S.*)*)", re.M)
_FEWEST_POINTS = 3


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
        points = _points_of(context.task) if context.previous is None else []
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
                handle_reply=_check_the_plan,
                tools=tools,
                options=options,
            )
            outcome = self._kit.agent.run(context.span, conversation)
        if isinstance(outcome, GaveUp):
            raise NoUsablePlan(outcome.reason)
        return _with_the_points(parse_plan(outcome.text), points)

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
            progress_sections.failed_setup(context),
            progress_sections.scenarios(self._kit.artifacts.scenarios.files, earlier),
            progress_sections.known_start(context),
            builder.progress(context),
            *progress_sections.open_problems(context),
            Section("Plan", progress_sections.plan_outline(previous.plan, previous.steps) if previous else ""),
            Section("Notes on the checks", progress_sections.notes(context), Priority.EVIDENCE, _NOTES),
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
    return "Plan the missing tests, as JSON." if context.previous is context.waiting else _PLAN_THE_REPAIR


def _check_the_plan(turn: Span, reply: Reply) -> Feedback:
    """Sends back one that cannot be used."""
    try:
        if not reply.calls:
            parse_plan(reply.text)
    except Refusal as refusal:
        advice = (
            f" Your reply {reply.how_it_was_cut}{'' if reply.cut_by else ', so be briefer'}." if reply.cut_short else ""
        )
        return Feedback(f"That plan cannot be used: {refusal}.{advice} Send the whole plan again as JSON.")
    return Feedback()


def parse_plan(reply: str) -> Plan:
    """The last plan in the reply. Raises Refusal with what is wrong."""
    candidates = [plan for plan in map(_as_plan, json_values(reply)) if plan]
    stuck = declared_stuck(reply)
    if not candidates and stuck and stuck[0] is Stuck.BLOCKED:
        return Plan(blocked=stuck[1])
    if not candidates:
        raise Refusal('no JSON object with a list of "steps" was found')
    try:
        return Plan.model_validate(candidates[-1])
    except ValidationError as error:
        raise Refusal(explain(error)) from None


def _as_plan(value: object) -> Json | None:
    """A plan may come as it should, as a bare list of steps, or nested under `plan`."""
    match value:
        case {"blocked": str(reason), **others} if reason.strip() and not others.get("steps"):
            return {"blocked": reason}
        case {"steps": list(steps), **others}:
            tidied = [_as_step(step, number) for number, step in enumerate(steps, 1)]
            return {"steps": tidied, "checks": others.get("checks"), **_intent(others)}
        case {"plan": nested}:
            return _as_plan(nested)
        case list(steps) if steps and all(isinstance(step, dict) for step in steps):
            return _as_plan({"steps": steps})
    return None


def _intent(given: dict[object, object]) -> Json:
    """An `expect` that we do not know counts as none, which asks the most of the change."""
    expect = re.sub(r"[ -]", "_", str(given.get("expect")).lower()).replace("behavior", "behaviour")
    if expect == Expect.SAME_BEHAVIOUR and given.get("must_pass"):  # a red test cannot turn green without a change
        expect = ""
    requirements = given.get("requirements") or []
    if isinstance(requirements, list):
        requirements = [_as_requirement(requirement, number) for number, requirement in enumerate(requirements, 1)]
    return {
        "expect": expect if expect in list(Expect) else None,
        "must_pass": given.get("must_pass"),
        "requirements": requirements,
        "questions": list(_questions_among(given.get("questions"))),
        "start": _as_start(given.get("start")),
        "packages": given.get("packages"),
        "setup": given.get("setup"),
    }


def _questions_among(given: object) -> Iterator[Question]:
    """One that cannot be read is not worth another call."""
    for question in given if isinstance(given, list) else ():
        with suppress(ValidationError):
            yield Question.model_validate(question, extra="ignore")


def _as_start(start: object) -> Json | None:
    """It may be just the command. A model that must fill in every field leaves that empty."""
    given = start if isinstance(start, dict) else {"command": start}
    return {"command": given["command"], "url": given.get("url")} if given.get("command") else None


def _as_requirement(requirement: object, number: int) -> Json:
    given = requirement if isinstance(requirement, dict) else {"text": requirement}
    fields = {"id": f"R{number}", "text": given.get("description"), **given}
    return {name: value for name, value in fields.items() if name in Requirement.model_fields and value is not None}


def _as_step(step: object, number: int) -> Json:
    given = step if isinstance(step, dict) else {"description": step}
    renamed = {_FIELD_SYNONYMS[name]: value for name, value in given.items() if name in _FIELD_SYNONYMS}
    fields = {"id": number, **renamed, **given}
    return {name: value for name, value in fields.items() if name in Step.model_fields and value is not None}


def _points_of(task: Task) -> list[str]:
    """Only the outermost, since those under them are their details."""
    found = _POINT.findall(CODE_BLOCK.sub("", task.description)) if task.from_scratch else []
    outermost = min((indent for indent, _ in found), default="")
    points = [" ".join(text.split()) for indent, text in found if indent == outermost]
    return points if len(points) >= _FEWEST_POINTS else []


def _with_the_points(plan: Plan, points: list[str]) -> Plan:
    """For a plan that has no requirements. Nobody has said which of these a test could show, so none needs one."""
    if plan.requirements or plan.blocked:
        return plan
    requirements = [Requirement(id=f"R{number}", text=text, testable=False) for number, text in enumerate(points, 1)]
    return plan.but(requirements=requirements)
