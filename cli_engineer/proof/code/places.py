"""The places in the code that a proof is about, and the marks that tell which of them a test runs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cli_engineer.artifacts.line_diff import LineMatcher
from cli_engineer.proof.code.source import Replacement, SourceFile, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_PUNCTUATION = ("(", ")", "[", "]", "{", "}", ",", ";", ":", "end", "\n")


@dataclass(frozen=True)
class CodePlace:
    """A statement that has changed, or changed code outside of any statement, such as a constant in Go."""

    source: SourceFile
    statement: "Node | None"
    function: "Node | None"
    """The one that the statement is in."""
    tokens: tuple["Node", ...]
    """Those on its changed lines."""

    @property
    def lines(self) -> list[int]:
        return sorted({token.start_point.row + 1 for token in self.tokens})


def changed_places(old: SourceFile, new: SourceFile) -> list[CodePlace]:
    """Where lines were only removed, the place is the line that now follows."""
    rows = list(new.rows)
    changed: list[int] = []
    for operation, _, _, start, end in LineMatcher(list(old.rows.values()), list(new.rows.values())).get_opcodes():
        if operation == "delete":
            changed += _row_beside_a_removal(new, rows, start)
        elif operation != "equal":
            changed += rows[start:end]
    return _places_on(new, changed)


def places_in_functions(source: SourceFile, names: Collection[str]) -> list[CodePlace]:
    """All the statements of the functions with these names."""
    rows: list[int] = []
    for function in source.functions():
        if name_of(function) in names:
            rows += range(function.start_point.row, function.end_point.row + 1)
    return _places_on(source, [row for row in rows if row in source.rows])


def function_names(sources: Iterable[SourceFile]) -> set[str]:
    return {name_of(function) for source in sources for function in source.functions()}


def instrumented(places: Sequence[CodePlace]) -> dict[str, str]:
    """The text of each file with a mark before each place. A mark's number is the place's index."""
    marks: dict[SourceFile, list[Replacement]] = defaultdict(list)
    for number, place in enumerate(places):
        if place.statement and place.source.instrumentation:
            mark = place.source.instrumentation.coverage_mark.replace("NUMBER", str(number))
            marks[place.source].append(place.source.before(place.statement, mark))
    texts: dict[str, str] = {}
    for source, replacements in marks.items():
        texts[source.path] = source.replacing(replacements)
        texts.update(
            source.instrumentation.coverage_support(source.path, source.text) if source.instrumentation else {}
        )
    return texts


def _row_beside_a_removal(source: SourceFile, rows: list[int], index: int) -> list[int]:
    """If the next line starts a definition, the removed lines were no part of it."""
    following = rows[index : index + 1]
    preceding = rows[max(index - 1, 0) : index]
    for row in (*following, *preceding):
        first = source.tokens_by_row[row][0]
        function = next(filter(source.is_function, _around(first)), None)
        if function is None:
            continue
        is_its_closing_brace = first.type == "}" and row == function.end_point.row
        if function.start_point.row < row <= function.end_point.row and not is_its_closing_brace:
            return [row]
    return []


def _places_on(source: SourceFile, rows: Iterable[int]) -> list[CodePlace]:
    tokens_by_statement: dict[Node | None, list[Node]] = defaultdict(list)
    for row in dict.fromkeys(rows):
        for token in source.tokens_by_row[row]:
            if token.type not in _PUNCTUATION:
                tokens_by_statement[_statement_of(source, token)].append(token)
    places = []
    for statement, tokens in tokens_by_statement.items():
        function = next(filter(source.is_function, _around(statement)), None) if statement else None
        places.append(CodePlace(source, statement, function, tuple(tokens)))
    return places


def _statement_of(source: SourceFile, token: "Node") -> "Node | None":
    """A change to a function's heading takes effect at its first statement."""
    for node in (token, *_around(token)):
        if source.is_function(node) and (first := source.first_statement(node)):
            return first
        if source.is_statement(node):
            return node
    return None


def _around(node: "Node") -> Iterator["Node"]:
    """The nodes that hold this one, innermost first."""
    while node.parent:
        node = node.parent
        yield node


def name_of(function: "Node") -> str:
    """A closure has the name that it is assigned to."""
    holder = function.parent or function
    names = [function.child_by_field_name("name"), *map(holder.child_by_field_name, ("name", "left", "key"))]
    return next((text_of(name).rpartition(".")[2] for name in names if name), "")
