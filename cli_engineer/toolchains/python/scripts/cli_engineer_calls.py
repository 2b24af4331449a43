"""Records the calls that tests make, as code that makes them again. `differential/calls.py` has the format."""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import json
import math
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from os import close, write  # taken now, since a test may replace them
from os import open as open_file
from typing import Any

MOST_CALLS = 1000
LONGEST_LINE = 1500
MOST_ITEMS = 30
HOLE = "\0"
TEMP = os.path.join(tempfile.gettempdir(), "")

made: dict[int, tuple[object, object]] = {}
"""By an object's id, the object and the call that has made it."""
counts: Counter[str] = Counter()
seen: set[str] = set()
is_busy = False


def watch(module: dict[str, Any], log: str, path: str, names: list[str]) -> None:
    """A name is that of a function, or `Class.method`. Each class's constructor is watched too."""
    classes = [value for value in module.values() if inspect.isclass(value) and value.__module__ == module["__name__"]]
    for name in dict.fromkeys([*names, *(f"{found.__name__}.__init__" for found in classes)]):
        note = functools.partial(record, log, path, module["__name__"], name, name in names)
        holder, _, own_name = name.rpartition(".")
        with suppress(KeyError, TypeError, AttributeError):
            if holder:
                setattr(module[holder], own_name, watched(vars(module[holder])[own_name], note))
            else:
                module[name] = watched(module[name], functools.partial(note, "function"))


def watched(original: Any, note: Callable[..., None]) -> Any:
    if isinstance(original, (staticmethod, classmethod)):
        return type(original)(noting(original.__func__, functools.partial(note, type(original).__name__)))
    if isinstance(original, property):
        return original.getter(noting(original.fget, functools.partial(note, "property")))
    if not inspect.isfunction(inspect.unwrap(original)):
        raise TypeError
    is_a_method = "." in original.__qualname__
    return noting(original, functools.partial(note, "method") if is_a_method else note)


def noting(function: Any, note: Callable[..., None]) -> Any:
    @functools.wraps(function)
    def wrapper(*arguments: Any, **named: Any) -> Any:
        global is_busy
        if not is_busy:
            is_busy = True  # since a `repr` may call what is watched
            try:
                note(arguments, named)
            finally:
                is_busy = False
        return function(*arguments, **named)

    return wrapper


def record(log: str, path: str, home: str, name: str, is_wanted: bool, kind: str, *given: Any) -> None:
    arguments, named = given
    own_name = name.rpartition(".")[2]
    if counts[name] > MOST_CALLS and own_name != "__init__":
        return
    counts[name] += 1
    entry: dict[str, object] = {"path": path, "name": name}
    with suppress(Exception):  # which leaves an entry that says no more than that it was called
        receiver, arguments = (
            (None, arguments) if kind in ("function", "staticmethod") else (arguments[0], arguments[1:])
        )
        passed = [["", form(value)] for value in arguments] + [[key, form(value)] for key, value in named.items()]
        if own_name == "__init__":
            made.setdefault(id(receiver), (receiver, call_of(type(receiver), passed)))
            entry["callee"] = code(named_in_code(type(receiver)))
        elif kind in ("method", "property"):
            entry["callee"] = code(f"{HOLE}.{own_name}", [form(receiver)])
        else:
            entry["callee"] = code(name)
        entry["arguments"] = None if kind == "property" else passed
    line = json.dumps(entry).replace(f'{{"code": "{home}:', '{"code": "')
    line = re.sub(r'(\{"code": "[\w.]+):', r"\1.", line)
    if is_wanted and len(line) < LONGEST_LINE and line not in seen:
        seen.add(line)
        file = open_file(log, os.O_CREAT | os.O_WRONLY | os.O_APPEND)
        write(file, f"{line}\n".encode())
        close(file)


def form(value: Any) -> object:
    """Raises an exception for a value that cannot be written as code."""
    kind = type(value)
    if kind is str and TEMP in value:
        raise ValueError("that file will be gone")
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind in (float, bytes, range, complex):
        return code(f"float({str(value)!r})" if kind is float else repr(value))
    if kind in (list, tuple, set, frozenset, dict):
        return collection(value)
    return an_object(value)


def collection(value: Any) -> object:
    if len(value) > MOST_ITEMS:
        raise ValueError("it is too long to be read")
    if isinstance(value, dict):
        keys = [repr(ast.literal_eval(repr(key))) for key in value]
        return code("{" + ", ".join(f"{key}: {HOLE}" for key in keys) + "}", map(form, value.values()))
    if isinstance(value, tuple):
        return code(f"({', '.join(HOLE * len(value))}{',' * (len(value) == 1)})", map(form, value))
    if isinstance(value, list):
        return list(map(form, value))
    return code(f"{type(value).__name__}({HOLE})", [list(map(form, sorted(value, key=repr)))])


def an_object(value: Any) -> object:
    if id(value) in made:
        return made[id(value)][1]
    if isinstance(value, enum.Enum):
        return code(f"{named_in_code(type(value))}.{value.name}")
    if inspect.isclass(value) or inspect.isfunction(value) or inspect.isbuiltin(value):
        return code(named_in_code(value))
    call = ast.parse(repr(value), mode="eval").body  # as for a date, a Decimal or a dataclass
    assert isinstance(call, ast.Call)
    arguments = list(map(ast.literal_eval, call.args))
    named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    assert type(value)(*arguments, **named) == value
    return call_of(
        type(value), [*(["", form(item)] for item in arguments), *([key, form(named[key])] for key in named)]
    )


def call_of(kind: type, passed: list[list[Any]]) -> object:
    holes = ", ".join(f"{key}={HOLE}" if key else HOLE for key, _ in passed)
    return code(f"{named_in_code(kind)}({holes})", [value for _, value in passed])


def named_in_code(thing: Any) -> str:
    """With a colon after its module, so that `record` can leave out the name of the watched one."""
    module = thing.__module__
    assert id(getattr(sys.modules[module], thing.__qualname__)) == id(thing)
    assert "test" not in module.replace("_", ".").split(".") and not module.startswith(("tests", "conftest"))
    return str(thing.__name__) if module == "builtins" else f"{module}:{thing.__name__}"


def code(text: str, parts: Iterable[object] = ()) -> dict[str, object]:
    return {"code": text, "parts": list(parts)}
