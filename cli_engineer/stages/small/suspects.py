"""The functions of a file in which a fault is likeliest to be."""

import re
from dataclasses import dataclass

from cli_engineer.proof.code.source import SourceFile
from cli_engineer.workspace.syntax import definitions

_MOST_SUSPECTS = 3


@dataclass(frozen=True)
class Function:
    """A function's place among the lines of a file, which are counted from 0."""

    name: str
    start: int
    body: int
    """Its first statement, which comes after any docstring."""
    end: int
    """The line after its last."""

    def text_in(self, lines: list[str]) -> str:
        return "\n".join(lines[self.start : self.end])


def functions_in(path: str, text: str) -> list[Function]:
    """Those that have a name, and a body on lines of its own."""
    source = SourceFile(path, text)
    named = definitions(path, text)
    found = []
    for node in source.functions():
        start = node.start_point.row
        statement = source.first_statement(node)
        body = statement.start_point.row if statement else start
        if name := next((definition.name for definition in named if start < definition.line <= body), None):
            found.append(Function(name, start, body, node.end_point.row + 1))
    return found


def suspects(path: str, text: str, request: str, failing_output: str) -> list[Function]:
    """Those that the request names, then those that the output names, and then those that any of these call."""
    functions = functions_in(path, text)
    lines = text.split("\n")
    named = [*_named_in(request, functions), *_named_in(failing_output, functions)]
    called = [callee for caller in named for callee in _named_in(caller.text_in(lines), functions)]
    return list(dict.fromkeys([*named, *called]))[:_MOST_SUSPECTS]


def _named_in(text: str, functions: list[Function]) -> list[Function]:
    """The name of a test counts for the function that it is called after."""
    return [function for function in functions if re.search(rf"\b([Tt]est_?)?{re.escape(function.name)}\b", text)]
