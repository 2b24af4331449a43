"""Source code as its grammar reads it: which statements have changed, and how they are instrumented for coverage."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from cli_engineer.artifacts.diffs import LineMatcher
from cli_engineer.toolchains.registry import language_of
from cli_engineer.toolchains.toolchain import Instrumentation, Language
from cli_engineer.workspace.syntax import is_function, parse, syntax_error

if TYPE_CHECKING:
    from tree_sitter import Node

_BLOCK = re.compile(
    r"module|program|block|statement_(block|list)|constructor_body|switch_(case|default|block_statement_group)"
    r"|body_statement|block_body|then|else|do|begin|ensure"
)
_STRING = re.compile(r"string|(raw_|interpreted_)?string_literal|template_string|heredoc_body|regex")
_ASSIGNMENT = re.compile(r"assignment(_expression)?|variable_declarator|(const|var)_spec|(const|static)_item")
_CLOSURES = ("arrow_function", "function_expression", "func_literal")

_A_SCRIPT = "script.js"
_SCRIPT_ELEMENT = re.compile(rb"<!--.*?-->|<script\b(?P<attributes>[^>]*)>(?P<code>.*?)</script", re.DOTALL | re.I)
_IS_OF_ANOTHER_TYPE = re.compile(rb"""\btype=(?!["']?(module|text/javascript))""")
_PLACEHOLDER = re.compile(r"\{\{|\{%|<%")

_PUNCTUATION = ("(", ")", "[", "]", "{", "}", ",", ";", ":", "end", "\n")


class Replacement(NamedTuple):
    """New text for a range of bytes. An empty range is an insertion."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class SourceFile:
    """A file's text. Without a grammar that can be instrumented, it has no tokens and no statements."""

    path: str
    text: str

    @cached_property
    def instrumentation(self) -> Instrumentation | None:
        instrumentation = self._language.instrumentation if self._language else None
        return replace(instrumentation, calling=None) if instrumentation and self.is_a_page else instrumentation

    @property
    def is_a_page(self) -> bool:
        """If so, its code is what stands in its `<script>` elements."""
        return self.path.endswith(".html")

    @cached_property
    def tokens_by_row(self) -> dict[int, list["Node"]]:
        """The tokens of the code, without comments, docstrings and inline tests. A string is one token."""
        rows = defaultdict(list)
        waiting = [self._root] if self._root else []
        while waiting:
            node = waiting.pop()
            if "comment" in node.type or (self._is_python and _is_a_docstring(node)) or node in self._test_nodes:
                continue
            if node.child_count and not _STRING.fullmatch(node.type):
                waiting += reversed(node.children)
            elif node.parent:
                rows[node.start_point.row].append(node)
        return dict(rows)

    @cached_property
    def rows(self) -> dict[int, str]:
        """Each row's tokens as one text. Where indentation has a meaning, as in Python, it is part of that."""
        rows = {}
        for row, tokens in self.tokens_by_row.items():
            indentation = " " * tokens[0].start_point.column if self._is_python else ""
            rows[row] = indentation + "\0".join(map(text_of, tokens))
        return rows

    def line_at(self, row: int) -> str:
        """Rows count from 0. One that is not there is empty."""
        return self._all_lines[row] if 0 <= row < len(self._all_lines) else ""

    @cached_property
    def _all_lines(self) -> list[str]:
        return self.text.split("\n")

    @property
    def tokens(self) -> str:
        """Equal for two versions that differ only in comments and in where their lines break."""
        return "\0".join(self.rows.values())

    @property
    def inline_tests(self) -> str:
        return "\n".join(map(text_of, self._test_nodes))

    def with_inline_tests(self, tests: str) -> str:
        """The text with these tests in place of its own."""
        removals = [Replacement(node.start_byte, node.end_byte, "") for node in self._test_nodes]
        return f"{self.replacing(removals)}\n{tests}\n"

    def is_statement(self, node: "Node") -> bool:
        """Whether another statement can be put before it."""
        if not self.instrumentation or not node.is_named or not node.parent or not _BLOCK.fullmatch(node.parent.type):
            return False
        is_passed_over = "comment" in node.type or _is_a_docstring(node)
        return not is_passed_over and bool(re.fullmatch(self.instrumentation.statements, node.type))

    def is_function(self, node: "Node") -> bool:
        language = self._language if node.child_by_field_name("body") else None
        return language is not None and (node.type in _CLOSURES or is_function(language, node))

    def first_statement(self, function: "Node") -> "Node | None":
        body = function.child_by_field_name("body")
        children = body.named_children if body else []
        if children and children[-1].type == "statement_list":
            children = children[-1].named_children
        return next(filter(self.is_statement, children), None)

    def functions(self) -> Iterator["Node"]:
        """Those that are not inside another."""
        waiting = [self._root] if self._root else []
        while waiting:
            node = waiting.pop()
            if self.is_function(node):
                yield node
            elif node not in self._test_nodes:
                waiting += reversed(node.named_children)

    def before(self, statement: "Node", code: str) -> Replacement:
        """Put a statement before this one, on a line of its own if this one has that."""
        start = statement.start_byte
        leading = self._bytes[start - statement.start_point.column : start].decode(errors="replace")
        gap = " " if leading.strip() else f"\n{leading}"
        return Replacement(start, start, f"{code};{gap}")

    def replacing(self, replacements: Iterable[Replacement]) -> str:
        pieces = []
        position = 0
        for start, end, text in sorted(replacements):
            pieces += [self._bytes[position:start].decode(), text]
            position = end
        return "".join([*pieces, self._bytes[position:].decode()])

    @property
    def _is_python(self) -> bool:
        """Elsewhere a string on its own is no docstring, and may be a directive such as `use client`."""
        return self._root is not None and self._root.type == "module"

    @cached_property
    def _bytes(self) -> bytes:
        return self.text.encode()

    @cached_property
    def _root(self) -> "Node | None":
        language = self._language
        return parse(language, self._code) if language and language.instrumentation else None

    @cached_property
    def _language(self) -> Language | None:
        """A template's scripts may be no JavaScript until it is filled in."""
        if not self.is_a_page:
            return language_of(self.path)
        is_plain_javascript = self._code.strip() and syntax_error(_A_SCRIPT, self._code) is None
        return language_of(_A_SCRIPT) if is_plain_javascript and not _PLACEHOLDER.search(self._code) else None

    @cached_property
    def _code(self) -> str:
        """A page's markup is blanked out, so that each byte of its scripts stays where it is."""
        if not self.is_a_page:
            return self.text
        code = bytearray(re.sub(rb"[^\n]", b" ", self._bytes))
        for script in _SCRIPT_ELEMENT.finditer(self._bytes):
            if script["code"] and script["code"].strip() and not _IS_OF_ANOTHER_TYPE.search(script["attributes"]):
                code[script.start("code") : script.end("code") + 1] = script["code"] + b";"
        return code.decode()

    @cached_property
    def _test_nodes(self) -> list["Node"]:
        """Each attribute that marks a test, and all that follows it up to the end of the item that it is on."""
        if not self.instrumentation or not self.instrumentation.inline_tests or not self._root:
            return []
        nodes = []
        is_in_a_test = False
        for node in self._root.named_children:
            is_in_a_test = is_in_a_test or bool(re.fullmatch(self.instrumentation.inline_tests, text_of(node)))
            if is_in_a_test:
                nodes.append(node)
                is_in_a_test = "attribute" in node.type or "comment" in node.type
        return nodes


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def is_string(node: "Node") -> bool:
    return bool(_STRING.fullmatch(node.type))


def _is_a_docstring(node: "Node") -> bool:
    return node.type == "expression_statement" and node.named_child_count == 1 and is_string(node.named_children[0])


@dataclass(frozen=True)
class CodePlace:
    """A statement that has changed, or changed code outside of any statement, such as a constant in Go."""

    source: SourceFile
    statement: "Node | None"
    function: "Node | None"
    """The one that the statement is in."""
    tokens: tuple["Node", ...]
    """Those on its changed lines."""
    is_beside_a_removal: bool = False
    """If so, it has not changed itself."""

    @property
    def lines(self) -> list[int]:
        return sorted({token.start_point.row + 1 for token in self.tokens})

    @property
    def assigned_name(self) -> str:
        """`LIMIT` for `LIMIT = 10`, and `add` for `exports.add = (a, b) => a + b`. Empty if there is none."""
        for node in around(self.tokens[-1]):
            if _ASSIGNMENT.fullmatch(node.type) and (target := first_field(node, "left", "name")):
                return text_of(target).rpartition(".")[2]
        return ""


def changed_places(old: SourceFile, new: SourceFile) -> list[CodePlace]:
    """Where lines were only removed, the place is the line that now follows."""
    rows = list(new.rows)
    changed: list[int] = []
    beside_a_removal: list[int] = []
    for operation, _, _, start, end in LineMatcher(list(old.rows.values()), list(new.rows.values())).get_opcodes():
        if operation == "delete":
            beside_a_removal += _row_beside_a_removal(new, rows, start)
        elif operation != "equal":
            changed += rows[start:end]
    neighbours = _places_on(new, sorted(set(beside_a_removal).difference(changed)))
    return [*_places_on(new, changed), *(replace(place, is_beside_a_removal=True) for place in neighbours)]


def places_in_functions(source: SourceFile, names: Collection[str]) -> list[CodePlace]:
    """All the statements of the functions with these names."""
    rows: list[int] = []
    for function in source.functions():
        if name_of(function) in names:
            rows += range(function.start_point.row, function.end_point.row + 1)
    return _places_on(source, [row for row in rows if row in source.rows])


def function_names(sources: Iterable[SourceFile]) -> set[str]:
    return {name_of(function) for source in sources for function in source.functions()}


def instrumented(
    places: Sequence[CodePlace],
    first: int = 0,
    mark_of: Callable[[Instrumentation], str] = lambda language: language.coverage_mark,
) -> dict[str, str]:
    """The text of each file with a mark before each place. The marks are numbered as the places are, from `first`."""
    marks: dict[SourceFile, list[Replacement]] = defaultdict(list)
    for number, place in enumerate(places, first):
        if place.statement and place.source.instrumentation:
            mark = mark_of(place.source.instrumentation).replace("NUMBER", str(number))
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
        function = next(filter(source.is_function, around(first)), None)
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
        function = next(filter(source.is_function, around(statement)), None) if statement else None
        places.append(CodePlace(source, statement, function, tuple(tokens)))
    return places


def _statement_of(source: SourceFile, token: "Node") -> "Node | None":
    """A change to a function's heading takes effect at its first statement."""
    for node in (token, *around(token)):
        if source.is_function(node) and (first := source.first_statement(node)):
            return first
        if source.is_statement(node):
            return node
    return None


def first_field(node: "Node", *names: str) -> "Node | None":
    return next(filter(None, map(node.child_by_field_name, names)), None)


def around(node: "Node") -> Iterator["Node"]:
    """The nodes that hold this one, innermost first."""
    while node.parent:
        node = node.parent
        yield node


def name_of(function: "Node") -> str:
    """A closure has the name that it is assigned to."""
    holder = function.parent or function
    names = [function.child_by_field_name("name"), *map(holder.child_by_field_name, ("name", "left", "key"))]
    return next((text_of(name).rpartition(".")[2] for name in names if name), "")
