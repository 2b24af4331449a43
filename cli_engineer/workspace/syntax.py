"""Definitions and syntax errors, from parsers that ship as wheels and download nothing."""

import importlib
import io
import json
import re
import tokenize
import tomllib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_GRAMMARS = {
    **dict.fromkeys((".py", ".pyi"), ("python", "language")),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), ("javascript", "language")),
    **dict.fromkeys((".ts", ".mts", ".cts"), ("typescript", "language_typescript")),
    ".tsx": ("typescript", "language_tsx"),
    ".go": ("go", "language"),
    ".rs": ("rust", "language"),
    ".java": ("java", "language"),
}
_FUNCTIONS = re.compile(r"(generator_)?(function|method|constructor)_(definition|declaration|item)")
_TYPES = re.compile(
    r"(\w+_)?(class|interface|enum|record|struct|trait|type|mod)(_alias)?_(definition|declaration|item|spec)"
)
_BINDINGS = {"variable_declarator": ("name", "value"), "assignment_expression": ("left", "right")}
_CLOSURES = ("arrow_function", "function_expression")
_ANY_LANGUAGE = re.compile(
    r"^[ \t]*(?:\w+ )*?(?:def|class|function|func|fun|fn|sub|module|struct|interface) (?:self\.)?(\w+).*"
    r"|^(?:[\w:<>*&]+ )*\**(\w+) ?\([^;\n]*\)\s*\{",
    re.MULTILINE,
)
_ENTITY = re.compile(r"&(lt|gt|amp);")
_PROSE = (".md", ".rst", ".txt", ".adoc", ".html", ".po", ".json", ".csv")
_JSON_WITH_COMMENTS = re.compile(r"[tj]sconfig|\.vscode/|devcontainer|\.eslintrc|deno\.json")


@dataclass(frozen=True)
class Definition:
    name: str
    line: int
    heading: str


def is_prose(path: str) -> bool:
    return path.lower().endswith(_PROSE)


def has_grammar(path: str) -> bool:
    return path.endswith(tuple(_GRAMMARS))


def definitions(path: str, text: str) -> list[Definition]:
    """Types, functions and methods, but nothing local to a function."""
    if root := _parse(path, text):
        lines = text.split("\n")
        return [Definition(name, row + 1, lines[row].rstrip(" {:\r")[:120]) for name, row in _defined(root, 0)]
    found = [] if is_prose(path) else _ANY_LANGUAGE.finditer(text)
    return [Definition(m[1] or m[2], text.count("\n", 0, m.start()) + 1, m[0].split("\n")[0][:120]) for m in found]


def syntax_error(path: str, text: str) -> str | None:
    suffix = PurePosixPath(path).suffix
    try:
        if suffix in (".py", ".pyi"):
            with warnings.catch_warnings(action="ignore"):
                compile(text, path, "exec", dont_inherit=True)
            return _stray_entity(text)
        if suffix == ".json" and text.strip() and not _JSON_WITH_COMMENTS.search(path):
            json.loads(text)
        elif suffix == ".toml":
            tomllib.loads(text)
        elif (node := _parse(path, text)) and node.has_error:
            while culprit := next((child for child in node.children if child.has_error), None):
                node = culprit
            row = node.start_point[0]
            return f"line {row + 1} does not parse: " + text.split("\n")[row].strip()[:200]
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}: {(error.text or '').strip()[:200]}"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"
    return None


def _stray_entity(source: str) -> str | None:
    """`1 &lt; 2` happens to compile, as two statements that nobody meant."""
    for token in tokenize.generate_tokens(io.StringIO(source).readline) if _ENTITY.search(source) else ():
        if token.string == "&" and token.type == tokenize.OP and _ENTITY.match(token.line, token.start[1]):
            return f"line {token.start[0]} has an HTML entity in its code: {token.line.strip()[:200]}"
    return None


@cache
def _language(package: str, function: str) -> "Language":
    from tree_sitter import Language

    return Language(getattr(importlib.import_module(f"tree_sitter_{package}"), function)())


def _parse(path: str, text: str) -> "Node | None":
    if not (grammar := _GRAMMARS.get(PurePosixPath(path).suffix)):
        return None
    from tree_sitter import Parser

    return Parser(_language(*grammar)).parse(text.encode()).root_node


def _defined(parent: "Node", depth: int) -> Iterator[tuple[str, int]]:
    for node in parent.named_children:
        name_field, value_field = _BINDINGS.get(node.type, ("name", None))
        value = node.child_by_field_name(value_field) if value_field else None
        is_function = _FUNCTIONS.fullmatch(node.type) or (value and value.type in _CLOSURES)
        if (is_function or _TYPES.fullmatch(node.type)) and (name := node.child_by_field_name(name_field)):
            yield (name.text or b"").decode().rpartition(".")[2], name.start_point[0]
        if not is_function and depth < 6 and node.end_point[0] - node.start_point[0] + (depth < 2):
            yield from _defined(node, depth + 1)
