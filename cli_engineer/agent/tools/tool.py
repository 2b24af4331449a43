"""The Tool type, how one is made from a typed function, and how a reply's calls are carried out and journalled.

Every call gets an answer, if only an error.
"""

import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic_core import to_json

from cli_engineer.artifacts.edits.loss import FilesSeen
from cli_engineer.core.bus import Span
from cli_engineer.core.records.base import Json, explain
from cli_engineer.core.records.files import FileRead
from cli_engineer.core.records.messages import Image, Reply, ToolCall, ToolSpec
from cli_engineer.core.text import clip, listed, well_formed
from cli_engineer.errors import EngineerError, Refusal
from cli_engineer.events import ToolCompleted, ToolStarted
from cli_engineer.models.adapters.text_tools import UNREADABLE

INTERRUPTED = "This was cut off when the run stopped, and may have had some or all of its effect. It was not repeated."
_CALLS_AT_FULL_BUDGET = 2


@dataclass(frozen=True)
class CallContext:
    """The circumstances of one tool call. A function gets it by having a parameter of this type."""

    span: Span
    budget: int
    """How many bytes of output the model will be shown."""
    seen: FilesSeen
    """What the model has been shown so far."""


@dataclass(frozen=True)
class ToolOutput:
    """What a tool gives back."""

    text: str
    file_reads: tuple[FileRead, ...] = ()
    """What the text shows of the workspace's files."""
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Tool:
    """Something that a model can call: its description, and the code behind it."""

    spec: ToolSpec
    run: Callable[[Json, CallContext], ToolOutput]
    """Raises Refusal to tell the model of an error."""
    safe_to_repeat: bool = False
    """Whether a call that a crash cut off may simply be made again."""


def tool(function: Callable[..., object], *, safe_to_repeat: bool = False) -> Tool:
    """Make a tool from a typed function. Its docstring is the description, and what it raises is told to the model."""
    types = get_type_hints(function, include_extras=True)
    context_names = []
    fields: Json = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if types.get(name) is CallContext:
            context_names.append(name)
        else:
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[name] = (types.get(name, Any), default)
    arguments_model = create_model(function.__name__, __config__=ConfigDict(coerce_numbers_to_str=True), **fields)

    def run(arguments: Json, context: CallContext) -> ToolOutput:
        valid = _validated(arguments, arguments_model) | dict.fromkeys(context_names, context)
        try:
            result = function(**valid)
        except (Refusal, EngineerError):
            raise
        except Exception as error:
            raise Refusal(f"{type(error).__name__}: {error}") from error
        return _as_output(result)

    description = " ".join((inspect.getdoc(function) or function.__name__).split())
    return Tool(ToolSpec(function.__name__, description, _schema(arguments_model)), run, safe_to_repeat)


def _validated(arguments: Json, model: type[BaseModel]) -> Json:
    """Models send null for an argument that they mean to leave out, so that counts as leaving it out."""
    required = {name for name, info in model.model_fields.items() if info.is_required()}
    given = {name: value for name, value in arguments.items() if value is not None or name in required}
    try:
        return dict(model.model_validate(given))
    except ValidationError as error:
        raise Refusal(f"Wrong arguments: {explain(error)}") from None


def _as_output(result: object) -> ToolOutput:
    if isinstance(result, ToolOutput):
        return result
    if isinstance(result, str):
        return ToolOutput(result)
    return ToolOutput(to_json(result, fallback=str).decode())


def _schema(model: type[BaseModel]) -> Json:
    """Without the titles, which only repeat the names, and the defaults that go without saying."""
    schema = model.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
        if not part.get("default"):
            part.pop("default", None)
    return schema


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
