"""A call as data, so that its values can be varied in one way for all languages, and then written as code.

A value is a constant, a list of values, or `Code`. A recorder writes each call as a line of JSON, with a `path`, a
`name`, a `callee` and `arguments`. Code is `{"code": "Basket(\\0).total", "parts": [[1, 5]]}` there, and each argument
is a pair of its name, which may be empty, and its value. A call that cannot be written as code has no `arguments`.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

from cli_engineer.toolchains.toolchain import Calling

HOLE = "\0"


@dataclass(frozen=True)
class Code:
    """Text with a hole for each of its parts."""

    text: str
    parts: tuple["Value", ...] = ()


Value: TypeAlias = bool | int | float | str | tuple["Value", ...] | Code | None
"""A tuple stands for a list."""
Position = tuple[int, ...]
"""The indexes that lead to a value, where 0 is the callee and 1 the first argument."""


@dataclass(frozen=True)
class Function:
    """One that can be called from outside its file."""

    path: str
    name: str
    """`total`, or `Basket.total`."""
    calling: Calling = field(compare=False)


@dataclass(frozen=True, eq=False)
class Call:
    """Two are the same if they are written the same, which tells 1 from 1.0 and from true."""

    function: Function
    callee: Code
    arguments: tuple[Value, ...] = ()
    names: tuple[str, ...] = ()
    """Of each argument. It is empty for one that is given by position."""
    is_a_property: bool = False

    @classmethod
    def recorded(cls, function: Function, entry: dict[str, Any]) -> "Call":
        callee, passed = value_from(entry["callee"]), entry["arguments"] or ()
        assert isinstance(callee, Code)
        arguments = tuple(value_from(value) for _, value in passed)
        return cls(function, callee, arguments, tuple(name for name, _ in passed), entry["arguments"] is None)

    def __str__(self) -> str:
        return self._text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Call) and (self.function, self._text) == (other.function, other._text)

    def __hash__(self) -> int:
        return hash(self._text)

    @property
    def written_callee(self) -> str:
        return self._written(self.callee)

    @property
    def written_arguments(self) -> str | None:
        pairs = zip(self.names, map(self._written, self.arguments), strict=True)
        return None if self.is_a_property else ", ".join(f"{name}={text}" if name else text for name, text in pairs)

    def values(self) -> Iterator[tuple[Position, Value]]:
        """Each constant and each list in it, at any depth."""
        return _values_in((self.callee, *self.arguments), ())

    def with_value(self, position: Position, value: Value) -> "Call":
        changed = _with_value((self.callee, *self.arguments), position, value)
        assert isinstance(changed, tuple) and isinstance(changed[0], Code)
        return replace(self, callee=changed[0], arguments=changed[1:])

    @cached_property
    def without_signs(self) -> "Call":
        """The same, but with no negative number."""
        call = self
        for position, value in self.values():
            if isinstance(value, int | float) and value < 0:
                call = call.with_value(position, -value)
        return call

    def with_argument(self, name: str, value: Value) -> "Call":
        return replace(self, arguments=(*self.arguments, value), names=(*self.names, name))

    def without_argument(self, index: int) -> "Call":
        kept = [other for other in range(len(self.arguments)) if other != index]
        return replace(
            self, arguments=tuple(self.arguments[at] for at in kept), names=tuple(self.names[at] for at in kept)
        )

    @cached_property
    def _text(self) -> str:
        return self.written_callee if self.is_a_property else f"{self.written_callee}({self.written_arguments})"

    def _written(self, value: Value) -> str:
        nothing, false, true = self.function.calling.constants
        match value:
            case None:
                return nothing
            case bool():
                return true if value else false
            case str():
                return repr(value) if self.function.calling.has_named_arguments else json.dumps(value)
            case tuple():
                return f"[{', '.join(map(self._written, value))}]"
            case Code():
                first, *others = value.text.split(HOLE)
                return first + "".join(
                    self._written(part) + text for part, text in zip(value.parts, others, strict=True)
                )
        return repr(value)


def value_from(recorded: Any) -> Value:
    if isinstance(recorded, dict):
        return Code(recorded["code"], tuple(map(value_from, recorded["parts"])))
    return tuple(map(value_from, recorded)) if isinstance(recorded, list) else recorded


def _values_in(parts: tuple[Value, ...], above: Position) -> Iterator[tuple[Position, Value]]:
    for index, value in enumerate(parts):
        position = (*above, index)
        if not isinstance(value, Code):
            yield position, value
        if isinstance(value, Code | tuple):
            yield from _values_in(value.parts if isinstance(value, Code) else value, position)


def _with_value(whole: Value, position: Position, value: Value) -> Value:
    if not position:
        return value
    parts = whole.parts if isinstance(whole, Code) else whole
    assert isinstance(parts, tuple)
    index = position[0]
    changed = (*parts[:index], _with_value(parts[index], position[1:], value), *parts[index + 1 :])
    return replace(whole, parts=changed) if isinstance(whole, Code) else changed
