"""Turns the examples in a request, such as `slug("A b") returns "a-b"`, into a check that no model wrote."""

import ast
import json
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from cli_engineer.core.records.checks import Check, Source
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.toolchains.python.environment import module_name
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_test
from cli_engineer.workspace.syntax import definitions

SCRIPTS = Path(__file__).parents[1] / "scripts"
"""Their paths are in the commands that journals hold, so moving them would make a resume run those again."""

_CALL_START = re.compile(r"(?<![\w.])([A-Za-z_]\w*)\(")
_SHOULD_GIVE = r"(?:should|must) (?:return|be|give|equal)"
_GIVES = rf"{_SHOULD_GIVE}|#?\s*(?:==?=?>|->|➞|→)|==|returns?|gives?|is"
_END_OF_CLAIM = re.compile(r"\s*(?:$|[`;#]|\"{3}|'{3}|[.,](?:\s|$)|\s(?:and|because|since)\s)")
_ANOTHER_VALUE = re.compile(r",\s*[-\d\"'\[(]")
_NOT_A_LITERAL = (SyntaxError, ValueError, TypeError)
_CHARACTERS_SEARCHED = 20_000
_LONGEST_EXPRESSION = 400


class Example(NamedTuple):
    """A call of a Python function and the value that it should give, both as source code."""

    function: str
    call: str
    value: str


def examples(task: Task) -> list[Example]:
    text = task.description[:_CHARACTERS_SEARCHED]
    found = []
    for start in _CALL_START.finditer(text):
        call = _call_with_literals(_rest_of_line(text, start.start()))
        if call is None:
            continue
        link_pattern = _link_pattern(task.kind, text_before=text[: start.start()])
        link = link_pattern.match(text, start.start() + len(call))
        value = _leading_literal(_rest_of_line(text, link.end())) if link else None
        if value:
            found.append(Example(start[1], call, value))
    return list(dict.fromkeys(found))


def located_examples(task: Task, workspace: Workspace, paths: Iterable[str]) -> list[tuple[str, Example]]:
    """The examples about a function that one of these files defines, each with that file."""
    return examples_about(task, {path: workspace.text(path) for path in paths if path.endswith(".py")})


def examples_about(task: Task, texts: Mapping[str, str]) -> list[tuple[str, Example]]:
    """The same, for files that have these texts."""
    files_by_function = {}
    for path, text in texts.items():
        if path.endswith(".py") and not is_test(path):
            for definition in definitions(path, text):
                if definition.heading.startswith("def "):
                    files_by_function[definition.name] = path
    known = [example for example in examples(task) if example.function in files_by_function]
    return [(files_by_function[example.function], example) for example in known]


def examples_check(located: Iterable[tuple[str, Example]]) -> Check:
    cases = [(path, module_name(path), example.call, example.value) for path, example in located]
    command = shlex.join(["python", str(SCRIPTS / "run_examples.py"), json.dumps(cases)])
    return Check(command=command, source=Source.REQUEST, title="the request's examples")


def _link_pattern(kind: Kind, text_before: str) -> re.Pattern[str]:
    """What may stand between a call and its value.

    A request to change something may quote the wrong result, so there only an assertion or a "should" counts.
    """
    if kind is not Kind.CREATE:
        links = "==" if text_before.endswith("assert ") else _SHOULD_GIVE
    elif text_before.endswith(">>> "):
        links = rf"{_GIVES}|(?=\n)"  # a doctest has the value on the next line
    else:
        links = _GIVES
    return re.compile(rf"`?[ \t]*(?:{links})\s*`?")


def _rest_of_line(text: str, start: int) -> str:
    return text[start : start + _LONGEST_EXPRESSION].partition("\n")[0]


def _call_with_literals(line: str) -> str | None:
    """The call that the line starts with, if all its arguments are literals."""
    for closing in re.finditer(r"\)", line):
        source = line[: closing.end()]
        try:
            call = ast.parse(source, mode="eval").body
            if isinstance(call, ast.Call):
                for argument in [*call.args, *(keyword.value for keyword in call.keywords)]:
                    ast.literal_eval(argument)
                return source
        except _NOT_A_LITERAL:
            continue
    return None


def _leading_literal(line: str) -> str | None:
    """The literal that the line starts with, if the claim ends there: in "returns 4 times more" it does not."""
    for ending in _END_OF_CLAIM.finditer(line):
        source = line[: ending.start()]
        try:
            ast.literal_eval(source)
        except _NOT_A_LITERAL:
            continue
        return None if _ANOTHER_VALUE.match(line, ending.start()) else source
    return None
