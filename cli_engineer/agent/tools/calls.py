"""Carries out the tool calls of a reply. Each is journalled, and every call gets an answer, if only an error."""

import json
from collections.abc import Sequence
from functools import partial

from cli_engineer.agent.tools.tool import CallContext, Tool, ToolOutput
from cli_engineer.artifacts.files_seen import FilesSeen
from cli_engineer.core.bus import Span
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Reply, ToolCall
from cli_engineer.core.text import clip, listed, well_formed
from cli_engineer.errors import Refusal
from cli_engineer.events import ToolCompleted, ToolStarted
from cli_engineer.models.adapters.written_calls import UNREADABLE

INTERRUPTED = "This was cut off when the run stopped, and may have had some or all of its effect. It was not repeated."
_CALLS_AT_FULL_BUDGET = 2


def run_tool_calls(
    turn: Span, reply: Reply, tools: Sequence[Tool], budget: int, seen: FilesSeen
) -> list[ToolCompleted]:
    """`budget` is the size of one output. If the reply makes many calls, each gets less."""
    if len(reply.calls) > _CALLS_AT_FULL_BUDGET:
        budget = budget * _CALLS_AT_FULL_BUDGET // len(reply.calls)
    completed = []
    for number, call in enumerate(reply.calls, 1):
        context = CallContext(turn.child("tool", number), budget, seen)
        answer = partial(_answer, call, context, tools, reply.cut_short)
        completed.append(context.span.once(ToolCompleted, answer))
        seen.add(completed[-1].sights)
    return completed


def _answer(call: ToolCall, context: CallContext, tools: Sequence[Tool], cut_short: bool) -> ToolCompleted:
    try:
        tool = _find(call.name, tools)
        if cut_short:
            raise Refusal("Not run, because the reply was cut off.")
        if context.span.recorded(ToolStarted) and not tool.safe_to_repeat:
            raise Refusal(INTERRUPTED)
        context.span.emit_once(ToolStarted(call=call))
        output = tool.run(_arguments(call, tool), context)
    except Refusal as refusal:
        output = ToolOutput(f"Error: {refusal}")
    text = well_formed(clip(output.text, context.budget))
    return ToolCompleted(output=text or "(no output)", sights=output.file_reads, images=output.images)


def _find(name: str, tools: Sequence[Tool]) -> Tool:
    for tool in tools:
        if tool.spec.name == name:
            return tool
    names = listed([tool.spec.name for tool in tools], most=len(tools)) or "none"
    if name == UNREADABLE:
        raise Refusal(f"A tool call arrived as text that could not be read. Make it again. The tools are {names}.")
    raise Refusal(f"There is no tool {name}. The tools are {names}. Blocks and patches go in the reply's text.")


def _arguments(call: ToolCall, tool: Tool) -> Json:
    try:
        arguments = json.loads(call.arguments.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise Refusal(f"The arguments are not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise Refusal("The arguments must be a JSON object.")
    known = tool.spec.parameters.get("properties")
    if known is not None and not tool.spec.parameters.get("additionalProperties"):
        unknown = [name for name, value in arguments.items() if name not in known and value is not None]
        if unknown:
            takes = listed(known, most=len(known)) or "none"
            raise Refusal(f"Not run: {call.name} has no argument {listed(unknown)}. It takes {takes}.")
    return arguments
