"""The standard planner: a model turns the task, and what went wrong so far, into a plan."""

from collections.abc import Sequence
from functools import partial

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Conversation, Feedback, GaveUp
from cli_engineer.agent.prompt_builder import open_problems, plan_outline
from cli_engineer.agent.tools.tool import Tool
from cli_engineer.artifacts.diffs import CONTEXT_FOR_MODELS, readable_diff
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Options, Reply, Role
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.shares import Share
from cli_engineer.core.text import clip, clip_together
from cli_engineer.errors import Refusal
from cli_engineer.events import ConversationOpened
from cli_engineer.models.schemas import strict_schema
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.planner.parsing import parse_plan
from cli_engineer.stages.planner.supervision import NoUsablePlan
from cli_engineer.workspace.outline import outline

_OUTLINE = Share(1, 3, at_most=12_000)
_NOTES = Share(1, 10)
_EDITS = Share(1, 4)


class ModelPlanner:
    """Shows the model an outline of the project, lets it read further with its tools, and asks for a plan as JSON."""

    def __init__(self, kit: StageKit, tools: Sequence[Tool]) -> None:
        self._kit = kit
        self._tools = tools

    def plan(self, context: IterationContext) -> Plan:
        paths = self._kit.workspace.listing()
        tools = self._tools if paths else ()
        # Many servers cannot hold a reply to a schema and offer tools at once.
        options = Options() if tools else Options(schema=strict_schema(Plan))
        conversation = Conversation(
            role=Role.PLANNER,
            subject=context.task.description,
            opening=partial(self._prompt, context, paths),
            handle_reply=_check_plan,
            tools=tools,
            options=options,
        )
        outcome = self._kit.agent.run(context.span, conversation)
        if isinstance(outcome, GaveUp):
            raise NoUsablePlan(outcome.reason)
        return parse_plan(outcome.text)

    def _prompt(self, context: IterationContext, paths: Sequence[str], budget: int) -> ConversationOpened:
        builder = self._kit.prompt_builder
        previous = context.previous
        notes = previous.evidence.notes if previous else ()
        sections = {
            **builder.background(budget),
            **builder.progress(context),
            **open_problems(context, budget),
            "Plan": plan_outline(previous.plan, previous.steps) if previous else "",
            "Outline": outline(self._kit.workspace, paths, context.task.description, _OUTLINE.of(budget)),
            "Checks that will run, beside yours": "\n".join(context.checks),
            "Notes on the checks": clip("\n".join(notes), _NOTES.of(budget)),
            "Edits so far": self._edits_so_far(_EDITS.of(budget)),
            "Comments on your plan": "\n".join(context.comments),
        }
        return builder.assemble(
            budget,
            system=prompts.render("planner"),
            sections=sections,
            files=list(previous.files) if previous else (),
            closing=_closing(context),
        )

    def _edits_so_far(self, budget: int) -> str:
        """As diffs, since the place that matters may lie beyond the part of a long file that fits."""
        artifacts = self._kit.artifacts
        edited = [change for change in artifacts.log.changes if change.before and change.after]
        diffs = [readable_diff(change, artifacts.store, CONTEXT_FOR_MODELS) for change in edited]
        return "\n".join(clip_together(diffs, budget))


def _closing(context: IterationContext) -> str:
    if context.previous is None:
        return "Give the plan as JSON."
    return "Plan the missing test, as JSON." if context.previous.ready else "Plan the repair, as JSON."


def _check_plan(turn: Span, reply: Reply) -> Feedback:
    if reply.calls:
        return Feedback()
    try:
        parse_plan(reply.text)
    except Refusal as refusal:
        advice = " Your reply hit the output limit, so be briefer." if reply.cut_short else ""
        return Feedback(f"That plan cannot be used: {refusal}.{advice} Send the whole plan again as JSON.")
    return Feedback()
