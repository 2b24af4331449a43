"""The Tool type, and making one from a typed function."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_type_hints

from pydantic import ConfigDict, ValidationError, create_model
from pydantic_core import to_json

from cli_engineer.core.bus import Span
from cli_engineer.core.records.base import Json, explain
from cli_engineer.core.records.files import Sight
from cli_engineer.core.records.messages import ToolSpec
from cli_engineer.errors import EngineerError, Refusal


@dataclass(frozen=True)
class Use:
    """One call of a tool. A function gets it by having a parameter of this type."""

    span: Span
    room: int
    """Bytes of output that fit."""


@dataclass(frozen=True)
class Output:
    text: str
    sights: tuple[Sight, ...] = ()


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[[Json, Use], Output]
    safe_to_repeat: bool = False
    """Whether a call that a crash cut off may simply be made again."""


def tool(function: Callable[..., object], *, safe_to_repeat: bool = False) -> Tool:
    """Make a tool from a typed function. Its docstring is the description; what it raises is told to the model."""
    hints, parameters = get_type_hints(function, include_extras=True), inspect.signature(function).parameters
    uses = [name for name in parameters if hints.get(name) is Use]
    fields: Json = {
        name: (hints.get(name, Any), ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in parameters.items()
        if name not in uses
    }
    arguments_type = create_model(function.__name__, __config__=ConfigDict(coerce_numbers_to_str=True), **fields)
    needed = {name for name, (_, default) in fields.items() if default is ...}

    def run(arguments: Json, use: Use) -> Output:
        try:
            # Models send null for an argument that they mean to leave out.
            valid = arguments_type.model_validate({k: v for k, v in arguments.items() if v is not None or k in needed})
        except ValidationError as error:
            raise Refusal(f"Wrong arguments: {explain(error)}") from None
        try:
            result = function(**dict(valid), **dict.fromkeys(uses, use))
        except (Refusal, EngineerError):
            raise
        except Exception as error:
            raise Refusal(f"{type(error).__name__}: {error}") from error
        if isinstance(result, Output):
            return result
        return Output(result if isinstance(result, str) else to_json(result, fallback=str).decode())

    schema = arguments_type.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    description = " ".join((inspect.getdoc(function) or function.__name__).split())
    return Tool(ToolSpec(function.__name__, description, schema), run, safe_to_repeat)
