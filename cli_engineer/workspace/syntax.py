"""A file's definitions and syntax errors, from the grammars that the toolchains name."""

import importlib
import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from cli_engineer.toolchains.registry import language_of
from cli_engineer.toolchains.toolchain import Language
from cli_engineer.workspace.paths import is_prose

if TYPE_CHECKING:
    import tree_sitter

# Most tree-sitter grammars name their nodes alike.
_FUNCTION_NODE = re.compile(r"(generator_)?(function|method|constructor)_(definition|declaration|item)")
_TYPE_NODE = re.compile(
    r"(\w+_)?(class|interface|enum|record|struct|trait|type|mod)(_alias)?_(definition|declaration|item|spec)"
)
_CLOSURE_NODES = ("arrow_function", "function_expression")
_NAME_AND_VALUE_FIELDS = {"variable_declarator": ("name", "value"), "assignment_expression": ("left", "right")}
_DEEPEST_NODE = 6

_DEFINITION_WITHOUT_GRAMMAR = re.compile(
    r"^[ \t]*(?:\w+ )*?(?:def|class|function|func|fun|fn|sub|module|struct|interface) (?:self\.)?(\w+).*"
    r"|^(?:[\w:<>*&]+ )*\**(\w+) ?\([^;\n]*\)\s*\{",  # a function in C and its kin
    re.MULTILINE,
)
_JSON_WITH_COMMENTS = re.compile(r"[tj]sconfig|\.vscode/|devcontainer|\.eslintrc|deno\.json")
_LONGEST_HEADING = 120
_LONGEST_QUOTE = 200


@dataclass(frozen=True)
class Definition:
    """A type, function or method in a source file."""

    name: str
    line: int
    heading: str
    """The text of that line, with its indentation."""

    @property
    def is_nested(self) -> bool:
        return self.heading[0].isspace()


def definitions(path: str, text: str) -> list[Definition]:
    """The types, functions and methods in a file, but nothing that is local to a function."""
    language = language_of(path)
    if language is None:
        return [] if is_prose(path) else list(_definitions_by_pattern(text))
    lines = text.split("\n")
    found = []
    for name, row in _names_and_rows(language, parse(language, text), depth=0):
        heading = lines[row].rstrip(" {:\r")
        found.append(Definition(name, row + 1, heading[:_LONGEST_HEADING]))
    return found


def syntax_error(path: str, text: str) -> str | None:
    """What is wrong with the text, or None if it parses or is of a kind that we cannot parse."""
    try:
        if language := language_of(path):
            if language.syntax_error:
                return language.syntax_error(path, text)
            return _grammar_error(language, text)
        if path.endswith((".json", ".ipynb")) and text.strip() and not _JSON_WITH_COMMENTS.search(path):
            json.loads(text)
        elif path.endswith(".toml"):
            tomllib.loads(text)
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"
    return None


def required_imports(path: str, text: str) -> list[tuple[str, int]]:
    """Each module that a file imports, with its line. One under a `try` or an `if` may be optional, and is left out."""
    language = language_of(path)
    if language is None or not language.imports:
        return []
    import tree_sitter

    query = tree_sitter.Query(_load_grammar(language.grammar), language.imports)
    names = tree_sitter.QueryCursor(query).captures(parse(language, text)).get("name", [])
    found = [((node.text or b"").decode(), node.start_point.row + 1) for node in names if not _is_guarded(node)]
    return sorted(found, key=lambda name_and_line: name_and_line[1])


def _is_guarded(node: "tree_sitter.Node") -> bool:
    return node.type in ("try_statement", "if_statement") or (node.parent is not None and _is_guarded(node.parent))


def _definitions_by_pattern(text: str) -> Iterator[Definition]:
    for found in _DEFINITION_WITHOUT_GRAMMAR.finditer(text):
        line = text.count("\n", 0, found.start()) + 1
        heading = found[0].partition("\n")[0]
        yield Definition(found[1] or found[2], line, heading[:_LONGEST_HEADING])


def _grammar_error(language: Language, text: str) -> str | None:
    node = parse(language, text)
    if not node.has_error:
        return None
    while broken := [child for child in node.children if child.has_error]:
        node = broken[0]
    row = node.start_point.row
    line = text.split("\n")[row].strip()
    return f"line {row + 1} does not parse: {line[:_LONGEST_QUOTE]}"


def parse(language: Language, text: str) -> "tree_sitter.Node":
    import tree_sitter

    return tree_sitter.Parser(_load_grammar(language.grammar)).parse(text.encode()).root_node


@cache
def _load_grammar(grammar: str) -> "tree_sitter.Language":
    import tree_sitter

    package, function = grammar.split(":")
    make = getattr(importlib.import_module(package), function)
    return tree_sitter.Language(make())


def _names_and_rows(language: Language, parent: "tree_sitter.Node", depth: int) -> Iterator[tuple[str, int]]:
    for node in parent.named_children:
        is_a_function = is_function(language, node)
        is_type = node.type in language.type_nodes or _TYPE_NODE.fullmatch(node.type)
        name = _name_of(node) if is_a_function or is_type else None
        if name:
            qualified = (name.text or b"").decode()
            yield qualified.rpartition(".")[2], name.start_point.row
        # Far down, a node on a single line is an expression, and looking into each of those would be slow.
        may_hold_definitions = depth < 2 or node.end_point.row > node.start_point.row
        if not is_a_function and may_hold_definitions and depth < _DEEPEST_NODE:
            yield from _names_and_rows(language, node, depth + 1)


def is_function(language: Language, node: "tree_sitter.Node") -> bool:
    """A closure that is given a name, as in `const open = () => {}`, counts too."""
    if node.type in _NAME_AND_VALUE_FIELDS:
        _, value_field = _NAME_AND_VALUE_FIELDS[node.type]
        value = node.child_by_field_name(value_field)
        return value is not None and value.type in _CLOSURE_NODES
    return node.type in language.function_nodes or bool(_FUNCTION_NODE.fullmatch(node.type))


def _name_of(node: "tree_sitter.Node") -> "tree_sitter.Node | None":
    name_field, _ = _NAME_AND_VALUE_FIELDS.get(node.type, ("name", ""))
    return node.child_by_field_name(name_field)
