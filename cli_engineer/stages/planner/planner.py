"""The Planner: a Task, and what went wrong so far, become a Plan."""

from collections.abc import Callable, Mapping, Sequence

from pydantic import ValidationError

from cli_engineer.agent import prompts
from cli_engineer.agent.context import opening_room
from cli_engineer.agent.prompt_builder import Briefing
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.agent.turns import Conversations, GaveUp, Reaction, Script
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.base import Json, explain
from cli_engineer.core.records.messages import Options, Reply, Role
from cli_engineer.core.records.plan import Category, Plan, Step
from cli_engineer.core.text import clip, one_line
from cli_engineer.errors import Refusal, Stopped
from cli_engineer.events import ConversationOpened, Notice, PlanCreated
from cli_engineer.models.structured import TEXT, array, json_values, record
from cli_engineer.stages.audit.planner import survey_plan
from cli_engineer.workspace.outline import outline

Confirm = Callable[[Plan], Plan | str]
"""Shows a person the plan. Returns it, edited or not, or a comment for the planner; raises Stopped to refuse it."""

_OUTLINE_ROOM = 12_000
_CATEGORY = {"type": "string", "enum": [category.value for category in Category]}
_STEP = record(id=TEXT, category=_CATEGORY, description=TEXT, why=TEXT, files=array(TEXT), depends_on=array(TEXT))
SCHEMA = record(steps=array(_STEP), checks=array(TEXT))
_OTHER_NAMES = {
    "type": "category", "task": "description", "title": "description", "reason": "why", "rationale": "why",
    "file": "files", "dependencies": "depends_on", "dependsOn": "depends_on", "after": "depends_on",
}  # fmt: skip


class Planner:
    def __init__(
        self,
        conversations: Conversations,
        briefing: Briefing,
        tools: Sequence[Tool] = (),
        given: Mapping[int, Plan] | None = None,
        confirm: Confirm | None = None,
    ) -> None:
        """`given` holds plans to use instead of making them, by iteration."""
        self._conversations, self._briefing, self._tools = conversations, briefing, tools
        self._given, self._confirm = given or {}, confirm

    def plan(self, span: Span, context: IterationContext, checks: Sequence[str] = ()) -> Plan:
        """`checks` are those that are settled already."""
        return span.once(PlanCreated, lambda: PlanCreated(plan=self._agreed(span, context, checks))).plan

    def _agreed(self, span: Span, context: IterationContext, checks: Sequence[str]) -> Plan:
        while span.recorded(Notice):  # an earlier process gave up here, and its replies would only fail again
            span = span.child("again")
        plan, comments = self._given.get(context.number), list[str]()
        while True:
            try:
                plan = plan or self._draft(
                    span.child("draft", len(comments)) if comments else span, context, checks, comments
                )
            except GaveUp as error:
                span.notice("The planner gave no usable plan.")
                raise Stopped(
                    f"No usable plan: {one_line(str(error), 300)} Resume with another --planner-model."
                ) from None
            if isinstance(answer := self._confirm(plan) if self._confirm else plan, Plan):
                return answer
            comments.append(f"You proposed: {plan.model_dump_json()}\nThe user said: {answer}")
            plan = None

    def _draft(self, span: Span, context: IterationContext, checks: Sequence[str], comments: list[str]) -> Plan:
        task, workspace = context.task, self._briefing.workspace
        if task.report:
            return survey_plan(
                context, workspace, opening_room(self._conversations.models.profile(Role.EXECUTOR).window)
            )
        paths = workspace.listing()

        def opening(room: int) -> ConversationOpened:
            previous = context.previous
            material = {
                "Outline": outline(
                    workspace,
                    paths,
                    task.description,
                    min(room // 3, _OUTLINE_ROOM),
                ),
                "Checks that will run (yours are used only if these cannot be)": "\n".join(checks),
                "Notes on the checks": clip("\n".join(previous.evidence.notes), room // 10) if previous else "",
                "Edits so far": self._briefing.edits_so_far(room // 4),
                "Comments on your plan": "\n".join(comments),
            }
            return self._briefing.compose(
                context,
                room,
                system=prompts.render("planner"),
                plan=previous.plan if previous else None,
                results=previous.steps if previous else (),
                material=material,
                files=list(previous.files) if previous else (),
                closing="Plan the repair, as JSON." if previous else "Give the plan as JSON.",
            )

        # Many servers cannot hold a reply to a schema and offer tools at once.
        options = Options() if paths and self._tools else Options(schema=SCHEMA)
        script = Script(Role.PLANNER, task.description, opening, _react, self._tools if paths else (), options)
        return parse_plan(self._conversations.hold(span, script).text)


def _react(_: Span, reply: Reply) -> Reaction:
    try:
        if not reply.calls:
            parse_plan(reply.text)
    except Refusal as refusal:
        shorter = " Your reply hit the output limit, so be briefer." * reply.cut_short
        return Reaction(f"That plan cannot be used: {refusal}.{shorter} Send the whole plan again as JSON.")
    return Reaction()


def parse_plan(reply: str) -> Plan:
    """The last plan in the reply, however it is wrapped or spelled."""
    candidates = [found for value in json_values(reply) if (found := _as_plan(value))]
    if not candidates:
        raise Refusal('no JSON object with a list of "steps" was found')
    try:
        return Plan.model_validate(candidates[-1])
    except ValidationError as error:
        raise Refusal(explain(error)) from None


def _as_plan(value: object) -> Json | None:
    if isinstance(value, list):
        return _as_plan({"steps": value}) if value and all(isinstance(step, dict) for step in value) else None
    if not isinstance(value, dict):
        return None
    if not isinstance(steps := value.get("steps"), list):
        return _as_plan(value.get("plan"))
    return {"steps": [_as_step(step, number) for number, step in enumerate(steps, 1)], "checks": value.get("checks")}


def _as_step(step: object, number: int) -> Json:
    given = step if isinstance(step, dict) else {"description": step}
    fields = {"id": number, **{_OTHER_NAMES[name]: v for name, v in given.items() if name in _OTHER_NAMES}, **given}
    return {name: value for name, value in fields.items() if name in Step.model_fields and value is not None}
