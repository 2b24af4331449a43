"""Which lines of the old tests demanded something that the new tests no longer do, as far as their text can tell."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from cli_engineer.artifacts.diffs import LineMatcher
from cli_engineer.proof.change import ChangeSet, Edit
from cli_engineer.toolchains.registry import any_of, is_source_code

LITERAL = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|(?<![\w.])-?\d[\w.]*"""

_TOKEN = re.compile(rf"{LITERAL}|\w+|[^\w\s,;()\[\]{{}}]")
_DEMANDS = re.compile(rf"assert|expect|should|raises|throws|refute|require\.|\bt\.\w|\bif\b|{LITERAL}", re.IGNORECASE)
_DEMANDS_NOTHING = re.compile(
    r"""(\#(?!\[)|//|/?\*|"{3}|'{3})"""  # a comment or a docstring
    r"|(from|import|use|package|require|require_relative)\b(?!\.)|.*\brequire\("
    r"""|(async )?(def|fn|func) |(it|test|describe|context|specify)[ (]['"`]|"[\w./-]+"$"""
)
_SKIP = re.compile(any_of(lambda t: t.tests.skips))
_RENAMED = "\0"


def lines_lost(edit: Edit, change: ChangeSet) -> list[str]:
    """A line is not lost if it was only moved, laid out anew, given further values, or follows a renaming."""
    old, new = map(_stripped_lines, edit.test_texts)
    if not is_source_code(edit.path) and "." in edit.path and not re.search(_DEMANDS, "\n".join(old)):
        return list((Counter(old) - Counter(new)).elements())
    renamed = _renamed_words(change)
    elsewhere = _lines_gained(change)
    lost = []
    for removed, added in _hunks(old, new):
        if _tokens(" ".join(removed), renamed) == _tokens(" ".join(added), renamed):
            continue
        for line in filter(_is_demanding, removed):
            tokens = _tokens(line, renamed)
            if tuple(tokens) not in elsewhere and not any(_extends(_tokens(other, renamed), tokens) for other in added):
                lost.append(line)
    return lost


def skips_more(old: str, new: str) -> bool:
    """Whether the new text sets more tests aside than the old."""
    return len(_SKIP.findall(new)) > len(_SKIP.findall(old))


def lines_inserted(edit: Edit) -> Iterator[list[str]]:
    """Each run of lines that was put between the old ones."""
    old, new = map(_stripped_lines, edit.test_texts)
    return (added for removed, added in _hunks(old, new) if not removed)


def body_of(function: str, text: str) -> list[str]:
    """The line that declares this test and those indented under it, stripped. Empty if it is not declared."""
    name = re.escape(function)
    declaration = re.compile(rf"""([ \t]*).*(\b(def|fn|func|void) {name}\b|['"`]{name}['"`]).*""")
    # Finding the plain name first keeps a file of thousands of tests quick.
    for mention in re.finditer(name, text):
        start_of_line = text.rfind("\n", 0, mention.start()) + 1
        if line := declaration.match(text, start_of_line):
            indented_lines = re.compile(rf"(\n({line[1]}[ \t].*|\s*$))*", re.MULTILINE)
            body = indented_lines.match(text, line.end())
            return _stripped_lines(line[0] + (body[0] if body else ""))
    return []


def is_carried_on(body: list[str], by: list[str], change: ChangeSet) -> bool:
    """Whether one test has taken over something that another demanded."""
    renamed = _renamed_words(change)
    theirs = " ".join(_tokens(" ".join(by), renamed))
    demands = [" ".join(_tokens(line, renamed)) for line in body[1:] if _is_demanding(line)]
    return not demands or any(demand in theirs for demand in demands)


def _hunks(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    for operation, old_start, old_end, new_start, new_end in LineMatcher(old, new).get_opcodes():
        if operation != "equal":
            yield old[old_start:old_end], new[new_start:new_end]


def _is_demanding(line: str) -> bool:
    return bool(_DEMANDS.search(line)) and not _DEMANDS_NOTHING.match(line)


def _tokens(text: str, renamed: frozenset[str]) -> list[str]:
    """Without the brackets, commas and kinds of quotes that formatters change."""
    return [_RENAMED if token in renamed else token.replace("'", '"') for token in _TOKEN.findall(text)]


def _extends(longer: list[str], tokens: list[str]) -> bool:
    """Whether it has all these tokens in their order, and otherwise only literals, as a longer list of cases has."""
    remaining = iter(longer)
    has_them_all = all(token in remaining for token in tokens)
    return has_them_all and all(re.fullmatch(LITERAL, token) for token in Counter(longer) - Counter(tokens))


@lru_cache(1)
def _lines_gained(change: ChangeSet) -> set[tuple[str, ...]]:
    renamed = _renamed_words(change)
    gained = set()
    for edit in change.edits:
        old, new = map(_stripped_lines, edit.test_texts)
        gained |= {tuple(_tokens(line, renamed)) for _, added in _hunks(old, new) for line in added}
    return gained


@lru_cache(1)
def _renamed_words(change: ChangeSet) -> frozenset[str]:
    """The names that only the old code has, and those that only the new code has."""
    edits = [edit for edit in change.edits if edit.changes_code]
    old = {word for edit in edits if edit.change.before for word in _names_in(edit.path, edit.old.tokens)}
    new = {word for edit in edits if edit.change.after for word in _names_in(edit.path, edit.new.tokens)}
    return frozenset(old ^ new) - {"True", "False", "None", "true", "false", "null", "nil", "not", "or", "and"}


def _names_in(path: str, tokens: str) -> list[str]:
    return [*re.findall(r"\w+", path), *filter(str.isidentifier, map(str.strip, tokens.split("\0")))]


def _stripped_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
