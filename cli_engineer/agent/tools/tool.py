"""The Tool type, and how one is made from a typed function."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic_core import to_json

from cli_engineer.artifacts.files_seen import FilesSeen
from cli_engineer.core.bus import Span
from cli_engineer.core.records.base import Json, explain
from cli_engineer.core.records.files import FileRead
from cli_engineer.core.records.images import Image
from cli_engineer.core.records.messages import ToolSpec
from cli_engineer.errors import EngineerError, Refusal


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
