"""Which of the changed code is logic, and which nobody should have to test.

Every remark on a log message or an annotation teaches the reader to skip the next, so this list decides whether the
remarks are read at all. See Petrović and Ivanković, "Practical Mutation Testing at Scale".
"""

import configparser
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import cached_property
from typing import TYPE_CHECKING

from cli_engineer.core.records.base import Json
from cli_engineer.proof.change import ChangeSet, Edit
from cli_engineer.proof.source import CodePlace, SourceFile, around, first_field, is_string, name_of, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# By the grammars' names for nodes.
_DECLARES = re.compile(
    r".*import.*|package.*|use_declaration|attribute_item|annotation|marker_annotation|decorator|export_clause"
    r"|type|type_(annotation|parameters|arguments|declaration|alias_\w+|identifier|item)|\w+_type"
    r"|(interface|ambient)_declaration|function_signature|(global|nonlocal)_statement"
)
_BRANCH = re.compile(r"if_statement|if_expression|if|elif_clause|except_clause")
_CALL = re.compile(r"call|(call|new|object_creation)_expression|method_invocation|macro_invocation")
_KEYWORDS_THAT_ACT = ("return", "break", "continue", "next", "raise", "throw", "yield")

# By the text with which a statement starts.
_NEEDS_NO_TEST = re.compile(
    r"(self\.|this\.|\w+\.)?_*(log|logger|logging|slog|klog|glog)(\.\w+(\(\w*\))?)+\("
    r"|(warnings\.warn|console\.(debug|info|warn|trace)|debug|process\.emitWarning)\("
    r"|(\w+::)?(trace|debug|info|warn|error|debug_assert\w*|unreachable|unimplemented)!"
    r"|_*(log|logger) ?:?= |__(all|version|author|slots)__\b|(const|let|var) [^=]*= require\([^()]*\)[\w.]*;?$"
    r"|raise NotImplementedError|(typing\.)?assert_never\(|\.\.\.$|pass$|\w+: [^=]*$|['\"]use \w+['\"]"
    r"|\w+ = (typing\.|t\.)?(TypeVar|NewType|ParamSpec|Union|Literal|Callable)\b|\w+: (\w+\.)?TypeAlias\b"
    r"|module\.exports = [\w{},\s]*;?$|export default \w+;?$|require(_relative)? ",
    re.IGNORECASE,
)
# By the text of a branch's heading.
_NEVER_IN_A_TEST = re.compile(
    r"__name__ ?==|TYPE_CHECKING|require\.main ?===|import\.meta\.(main|url ?===)|__FILE__ =="
)
_MAY_BE_FOR_ANOTHER_MACHINE = re.compile(
    r"sys\.(platform|version_info)|os\.name|platform\.\w+\(|process\.(platform|versions?)|runtime\.GO(OS|ARCH)|cfg!\("
    r"|except \(?(ImportError|ModuleNotFoundError)"
)
_ONLY_FOR_DEBUGGING = ("__repr__", "__rich_repr__", "inspect", "GoString")
_NOT_THE_PRODUCT = re.compile(
    r"(^|/)(docs?|examples?|samples?|bench\w*|migrations)/|(^|/)(setup|noxfile|conf)\.py$|\.(config\.\w+|d\.[cm]?ts|pyi)$"
)
_SETTINGS_OF_A_BUILD = re.compile(r"(^|/)(vite|webpack|rollup|next|nuxt|astro|svelte|postcss|tailwind)\.config\.\w+$")
_PRAGMA = re.compile(
    r"pragma:? ?no ?(cover|mutate)|(istanbul|[cv]8) ignore|Stryker disable|mutants::skip", re.IGNORECASE
)
_COMMENT = re.compile(r"\s*(#|//|/\*)")

# Whatever is given to these is for people, or only tunes how something runs.
_TAKES_WORDS = re.compile(
    r"Error|Exception|Warning|print|puts|echo|panic|fatal|\bexpect$|errors\.|console\.|^_$", re.IGNORECASE
)
_ONLY_TUNES = re.compile(r"(^|\W)(sleep|setTimeout|with_capacity|make|Grow)$", re.IGNORECASE)
_KEYWORD_THAT_ONLY_TUNES = re.compile(
    r"help|description|doc|metavar|msg|message|encoding|timeout|stacklevel|maxsize|flush"
)


@dataclass(frozen=True)
class Logic:
    """A changed place, with only those of its tokens that somebody should test."""

    mark: int
    """Its number in the coverage."""
    place: CodePlace
    only_if_it_runs: bool
    """It may be for another platform, or an example. If no test runs it, it is left out."""

    @cached_property
    def lines(self) -> list[int]:
        """Those that do something. The heading of a function does not, though it can have a mutant."""
        if self.place.statement is None:
            return []
        acting = [token for token in self.place.tokens if token.is_named or token.type in _KEYWORDS_THAT_ACT]
        return sorted({token.start_point.row + 1 for token in acting if not self._is_in_a_heading(token)})

    def _is_in_a_heading(self, token: "Node") -> bool:
        source = self.place.source
        row = token.start_point.row
        beside_it = [node for other in source.tokens_by_row[row] for node in around(other)]
        for function in filter(source.is_function, beside_it):
            first = source.first_statement(function)
            if first and function.start_point.row <= row < first.start_point.row:
                return True
        return False


def logic_among(places: list[CodePlace], change: ChangeSet) -> list[Logic]:
    exclusions = Exclusions(change)
    reworded = {edit.path: _rows_with_the_same_logic(edit) for edit in change.edits if edit.changes_code}
    found = []
    for mark, place in enumerate(places):
        source = place.source
        tokens = tuple(token for token in place.tokens if token.start_point.row not in reworded.get(source.path, ()))
        tokens = tuple(
            token for token in tokens if not (_is_no_logic(token, source) or exclusions.cover(token, source))
        )
        if tokens and not _SETTINGS_OF_A_BUILD.search(source.path):
            is_optional = _NOT_THE_PRODUCT.search(source.path) or _is_under(_MAY_BE_FOR_ANOTHER_MACHINE, tokens[0])
            found.append(Logic(mark, replace(place, tokens=tokens), bool(is_optional)))
    return found


def _rows_with_the_same_logic(edit: Edit) -> set[int]:
    """Those in which only the wording of a message, an annotation or the like has changed."""
    rows = set()
    for hunk in edit.hunks:
        for old, new in zip(hunk.old_lines, hunk.lines, strict=True) if len(hunk.old_lines) == len(hunk.lines) else ():
            (old_logic, old_rest), (new_logic, new_rest) = _parted(edit.old, old - 1), _parted(edit.new, new - 1)
            if old_logic == new_logic and old_rest != new_rest:
                rows.add(new - 1)
    return rows


def _parted(source: SourceFile, row: int) -> tuple[list[str], list[str]]:
    """A row's indentation with its logic, and the rest of its tokens."""
    tokens = source.tokens_by_row.get(row, [])
    rest = [token for token in tokens if _is_no_logic(token, source) or _leads_to_a_type(token)]
    indentation = " " * tokens[0].start_point.column if tokens else ""
    return [indentation, *(text_of(token) for token in tokens if token not in rest)], list(map(text_of, rest))


def _leads_to_a_type(token: "Node") -> bool:
    return token.type in (":", "->") and token.next_sibling is not None and token.next_sibling.type == "type"


def _is_no_logic(token: "Node", source: SourceFile) -> bool:
    statement = next(filter(source.is_statement, around(token)), None)
    if statement and _NEEDS_NO_TEST.match(text_of(statement)):
        return True
    if any(_DECLARES.fullmatch(node.type) for node in (token, *around(token))) or _is_under(_NEVER_IN_A_TEST, token):
        return True
    if any(source.is_function(node) and name_of(node) in _ONLY_FOR_DEBUGGING for node in around(token)):
        return True
    is_asking_about_the_machine = _MAY_BE_FOR_ANOTHER_MACHINE.search(source.line_at(token.start_point.row))
    return bool(is_asking_about_the_machine) or _is_only_wording_or_tuning(token, source)


def _is_only_wording_or_tuning(token: "Node", source: SourceFile) -> bool:
    is_a_sentence = is_string(token) and re.search(r"\w [\w{%$]", text_of(token))
    for node in around(token):
        if source.is_function(node) or source.is_statement(node):
            return bool(is_a_sentence) and node.type in ("assert_statement", "raise_statement", "throw_statement")
        if node.type == "keyword_argument" and _KEYWORD_THAT_ONLY_TUNES.fullmatch(text_of(node.children[0])):
            return True
        callee = callee_of(node)
        if callee and token.start_byte >= callee.end_byte:
            is_in_an_error = re.search(r"(Error|Exception|Errorf|errors\.New)$", text_of(callee))
            if is_in_an_error or _ONLY_TUNES.search(text_of(callee)):
                return True
            if is_a_sentence and _TAKES_WORDS.search(text_of(callee)):
                return True
    return False


def callee_of(node: "Node") -> "Node | None":
    """None unless it is a call."""
    return (
        first_field(node, "function", "constructor", "macro", "method", "name", "type")
        if _CALL.fullmatch(node.type)
        else None
    )


def _is_under(heading: re.Pattern[str], token: "Node") -> bool:
    branches = [node for node in around(token) if _BRANCH.fullmatch(node.type)]
    return any(heading.search(text_of(branch).partition("\n")[0]) for branch in branches)


class Exclusions:
    """What the project's own coverage and mutation settings left out before the change. It cannot excuse itself."""

    def __init__(self, change: ChangeSet) -> None:
        self._change = change
        self._new_pragmas = {edit.path: set(pragmas_added(edit)) for edit in change.edits if edit.changes_code}

    def cover(self, token: "Node", source: SourceFile) -> bool:
        if any(fnmatch(source.path, pattern) or fnmatch(f"/{source.path}", pattern) for pattern in self._omitted):
            return True
        added = self._new_pragmas.get(source.path, ())
        for row in {node.start_point.row for node in (token, *around(token)) if node.parent and node.type != "block"}:
            line, above = source.line_at(row), source.line_at(row - 1)
            if _PRAGMA.search(line) and row + 1 not in added:
                return True
            if _COMMENT.match(above) and _PRAGMA.search(above) and row not in added:
                return True
            if any(pattern.search(line) for pattern in self._excluded_lines) and not _PRAGMA.search(line):
                return True
        return False

    @cached_property
    def _omitted(self) -> list[str]:
        return self._settings("omit", "do_not_mutate")

    @cached_property
    def _excluded_lines(self) -> list[re.Pattern[str]]:
        patterns = []
        for pattern in self._settings("exclude_lines", "exclude_also"):
            with suppress(re.error):
                patterns.append(re.compile(pattern))
        return patterns

    def _settings(self, *names: str) -> list[str]:
        values = [table[name] for table in self._tables for name in names if name in table]
        items = [item for value in values for item in (value if isinstance(value, list) else str(value).splitlines())]
        return [str(item).strip() for item in items if str(item).strip()]

    @cached_property
    def _tables(self) -> list[Json]:
        tables: list[Json] = []
        with suppress(tomllib.TOMLDecodeError, AttributeError):
            tools = tomllib.loads(self._as_it_was("pyproject.toml")).get("tool", {})
            tables += [
                tools.get("mutmut", {}),
                *(tools.get("coverage", {}).get(part, {}) for part in ("run", "report")),
            ]
        for name in (".coveragerc", "setup.cfg", "tox.ini"):
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            with suppress(configparser.Error):
                parser.read_string(self._as_it_was(name))
                tables += [
                    dict(parser[part]) for part in parser if re.fullmatch("(coverage:)?(run|report)|mutmut", part)
                ]
        return tables

    def _as_it_was(self, path: str) -> str:
        edit = self._change.edit_of(path)
        return edit.old.text if edit else self._change.workspace.text(path)


def pragmas_added(edit: Edit) -> Iterator[int]:
    """The numbers of the lines that have one, where the lines that they replace had none."""
    for hunk in edit.hunks:
        if not _PRAGMA.search(hunk.old_text):
            yield from (number for number in hunk.lines if _PRAGMA.search(edit.new.line_at(number - 1)))
