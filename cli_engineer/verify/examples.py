"""Turns the examples in a request, such as `slug("A b") returns "a-b"`, into a check that no model wrote."""

import ast
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from cli_engineer.core.records.checks import Check, Source
from cli_engineer.core.records.task import Kind, Task

_CALL = re.compile(r"(?<![\w.])([A-Za-z_]\w*)\(")
_WANTED = r"should (?:return|be|give|equal)|must (?:return|be|give|equal)"
_STATED = rf"{_WANTED}|#?\s*(?:==?=?>|->|➞|→)|==|returns?|gives?|is"
_LONGEST = 400


def examples(task: Task) -> list[tuple[str, str, str]]:
    """Function, call and expected value. A request to change something may quote the wrong result, so there
    only an assertion or a "should" counts."""
    text, found = task.description[:20_000], []
    for match in _CALL.finditer(text):
        lead = text[max(match.start() - 8, 0) : match.start()]
        links = _STATED if task.kind is Kind.CREATE else "==" if lead.endswith("assert ") else _WANTED
        links += r"|(?=\n)" * (task.kind is Kind.CREATE and lead.endswith(">>> "))
        call = next(_calls(text, match.start()), "")
        link = re.compile(rf"`?[ \t]*(?:{links})\s*`?").match(text, match.start() + len(call))
        if call and link and (value := _literal(text[link.end() : link.end() + _LONGEST].partition("\n")[0])):
            found.append((match[1], call, value))
    return list(dict.fromkeys(found))


def examples_checks(task: Task, modules: Mapping[str, str]) -> list[Check]:
    """`modules` gives the file that defines each function. Examples about anything else are left alone."""
    cases = [(modules[name], call, value) for name, call, value in examples(task) if name in modules]
    script = Path(__file__).parent / "scripts" / "run_examples.py"
    command = shlex.join(["python", str(script), json.dumps(cases)])
    return [Check(command=command, source=Source.REQUEST, title="the request's examples")] if cases else []


def _calls(text: str, start: int) -> Iterator[str]:
    """Calls from `start` whose arguments are all literals."""
    for closing in re.finditer(r"\)", text[start : start + _LONGEST].partition("\n")[0]):
        with suppress(SyntaxError, ValueError, TypeError):
            call = ast.parse(source := text[start : start + closing.end()], mode="eval").body
            if isinstance(call, ast.Call):
                for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
                    ast.literal_eval(argument)
                yield source


def _literal(text: str) -> str | None:
    """The literal that the text starts with, if the sentence's claim ends there."""
    for ending in re.finditer(r"\s*(?:$|[`;#]|\"{3}|'{3}|[.,](?:\s|$)|\s(?:and|because|since)\s)", text):
        with suppress(SyntaxError, ValueError, TypeError):
            ast.literal_eval(value := text[: ending.start()])
            return None if re.match(r",\s*[-\d\"'\[(]", text[ending.start() :]) else value
    return None
