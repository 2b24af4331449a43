"""A draft in which a small model writes one function again. The rest of the user's file is carried over untouched."""

import re
import sys
import textwrap
from dataclasses import dataclass
from enum import Enum, auto

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Transcript
from cli_engineer.agent.fitting import Priority, Section
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.messages import Options, Reply
from cli_engineer.core.text import size
from cli_engineer.events import ConversationOpened
from cli_engineer.proof.source import SourceFile
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.small.drafting import (
    BYTES_PER_TOKEN,
    CLOSING_FENCE,
    code_in,
    failure_section,
    opening_fence,
    small_prompt,
)
from cli_engineer.workspace.context.excerpts import Excerpt, OpenFile
from cli_engineer.workspace.syntax import definitions

_LONGEST_SHOWN_WHOLE = 3000  # bytes; of a longer file, the model is shown only the function
_ROOM_TO_GROW = 200  # tokens
_AFTER_THE_FUNCTION = (CLOSING_FENCE, "\n\n\n", '\n"""', "\n#", "\ndef test", "\nprint(", "\nassert ")

_MOST_SUSPECTS = 3


class Approach(Enum):
    """How the model is led to the new function. Each finds fixes that the others miss."""

    CORRECT_IT = auto()
    POINT_AT_THE_LINE = auto()
    """It first says which line is wrong, as otherwise it often copies the function unchanged."""
    AFRESH = auto()
    """It is not shown the old body."""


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


@dataclass(frozen=True)
class FunctionDraft:
    """How to ask for one function of a file, and how to put the reply in its place."""

    kit: StageKit
    context: IterationContext
    file: OpenFile
    function: Function
    approach: Approach

    @property
    def first_words(self) -> str:
        return "The wrong line is `" if self.approach is Approach.POINT_AT_THE_LINE else ""

    @property
    def shows_the_whole_file(self) -> bool:
        return size(self.file.text) <= _LONGEST_SHOWN_WHOLE

    @property
    def options(self) -> Options:
        start = opening_fence(self.file.name) + self._heading
        if self.approach is Approach.AFRESH:  # with the old first word, or it would begin by writing documentation
            start += re.findall(r"\s*\w*", self._lines[self.function.body])[0]
        limit = size(self.function.text_in(self._lines)) // BYTES_PER_TOKEN + _ROOM_TO_GROW
        return Options(max_output=limit, start=start, stop=_AFTER_THE_FUNCTION)

    def prompt(self, budget: int, earlier: Transcript) -> ConversationOpened:
        name = self.function.name
        if self.approach is Approach.AFRESH:
            closing = prompts.render("small/afresh", function=name)
        else:
            closing = prompts.render("small/fix", function=name)
        sections = [
            failure_section(self.context, known_lines=self._lines),
            Section(self.file.name, self._excerpt, Priority.FILES),
        ]
        return small_prompt(self.kit, sections, closing, budget)

    def text(self, reply: Reply) -> str:
        """Whatever the reply holds beside the function is left out."""
        if reply.cut_short:
            return ""
        code = self._at_the_old_depth(code_in(reply)).rstrip()
        with_all_of_it = self._with(code)  # a method parses only inside its class
        rows_of_the_code = range(self.function.start, self.function.start + code.count("\n") + 1)
        for found in _functions_in(self.file.name, with_all_of_it):
            if found.name == self.function.name and found.start in rows_of_the_code:
                return self._with(found.text_in(with_all_of_it.split("\n")))
        return ""

    @property
    def _lines(self) -> list[str]:
        return self.file.text.replace("\r\n", "\n").split("\n")

    @property
    def _heading(self) -> str:
        return "\n".join(self._lines[self.function.start : self.function.body]) + "\n"

    def _at_the_old_depth(self, code: str) -> str:
        """A method whose reply was not started for it may come without its indentation."""
        indentation = re.findall(r"[ \t]*", self._lines[self.function.start])[0]
        return code if code.startswith(indentation) else textwrap.indent(code, indentation)

    def _with(self, code: str) -> str:
        return "\n".join([*self._lines[: self.function.start], code, *self._lines[self.function.end :]])

    def _excerpt(self, budget: int) -> Excerpt:
        """All of the file counts as seen, since the model cannot lose any of what is carried over."""
        code = self.function.text_in(self._lines)
        if self.approach is Approach.AFRESH:
            code = f"{self._heading}    ..."
        shown = self._with(code) if self.shows_the_whole_file else code
        file_reads = self.file.excerpt([self.file.whole], sys.maxsize).file_reads
        return Excerpt(f"{opening_fence(self.file.name)}{shown.rstrip()}{CLOSING_FENCE}", file_reads)


def _functions_in(path: str, text: str) -> list[Function]:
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
    functions = _functions_in(path, text)
    lines = text.split("\n")
    named = [*_named_in(request, functions), *_named_in(failing_output, functions)]
    called = [callee for caller in named for callee in _named_in(caller.text_in(lines), functions)]
    return list(dict.fromkeys([*named, *called]))[:_MOST_SUSPECTS]


def _named_in(text: str, functions: list[Function]) -> list[Function]:
    """The name of a test counts for the function that it is called after."""
    return [function for function in functions if re.search(rf"\b([Tt]est_?)?{re.escape(function.name)}\b", text)]
