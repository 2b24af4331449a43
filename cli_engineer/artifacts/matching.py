"""Finds the one place in a text that some search lines mean, and replaces it. Doubt is a Refusal, never a guess."""

import difflib
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from cli_engineer.artifacts.indentation import reindented
from cli_engineer.artifacts.line_ends import replace_lines, rewrite
from cli_engineer.artifacts.look_alikes import as_the_file_spells_it
from cli_engineer.core.text import listed
from cli_engineer.errors import Refusal
from cli_engineer.workspace.textfile import bare_lines

_STRICTEST_FIRST: tuple[Callable[[str], str], ...] = (
    lambda line: line,
    lambda line: line.rstrip(),
    lambda line: line.strip(),
    lambda line: " ".join(line.split()),
)
_NUMBERED_LINE = re.compile(r"\d+\|")
_MOST_MATCHES_LOCATED = 20
_LINES_THAT_VOTE = 6
_LEAST_SIMILARITY = 0.4
_CONTEXT_LINES = 2
_MOST_LINES_SHOWN = 40
_LONGEST_LINE_SHOWN = 300


class NotFound(Refusal):
    """The search text is not there at all."""


@dataclass(frozen=True)
class Hint:
    """What a diff says of where a hunk is, in rows from 0. It only ever chooses among places that match."""

    at: int | None = None
    first_from: int | None = None

    def choose(self, rows: list[int]) -> list[int]:
        if self.at in rows:
            return [row for row in rows if row == self.at]
        later = [row for row in rows if self.first_from is not None and row >= self.first_from]
        return later[:1] or rows


def substitute(text: str, search: list[str], replacement: list[str], hint: Hint | None = None) -> str:
    """Match whole lines, ever looser about whitespace, then a part of a line, then look-alike characters."""
    hint = hint or Hint()
    try:
        return _substitute(text, search, replacement, hint)
    except NotFound:
        respelled = as_the_file_spells_it("\n".join(bare_lines(text)), "\n".join(search), "\n".join(replacement))
        if respelled is None:
            raise
    real_search, real_replacement = respelled
    return _substitute(text, real_search.split("\n"), real_replacement.split("\n") if replacement else [], hint)


def replace_text(text: str, old: str, new: str, everywhere: bool) -> str:
    """Replace an exact piece of text, whatever the file's line ends. One that is not there is matched loosely."""
    whole, old, new = (piece.replace("\r\n", "\n") for piece in (text, old, new))
    if old == new:
        raise Refusal("`old` and `new` are the same.")
    if not old or old not in whole:
        return substitute(text, bare_lines(old), bare_lines(new))
    offsets = [found.start() for found in re.finditer(re.escape(old), whole)]
    if len(offsets) > 1 and not everywhere:
        raise _ambiguous([whole.count("\n", 0, offset) for offset in offsets[:_MOST_MATCHES_LOCATED]])
    return rewrite(text, whole.replace(old, new))


def _substitute(text: str, search: list[str], replacement: list[str], hint: Hint) -> str:
    if not "".join(search).strip():
        if text.strip():
            raise Refusal("The search text is empty. To add lines, search for a neighbouring line and repeat it.")
        return "".join(f"{line}\n" for line in replacement)
    lines = bare_lines(text)
    for normalise in _STRICTEST_FIRST:
        starts = hint.choose(_occurrences(list(map(normalise, search)), list(map(normalise, lines))))
        if len(starts) > 1:
            raise _ambiguous(starts)
        if starts:
            start = starts[0]
            indented = reindented(replacement, search, found=lines[start : start + len(search)])
            if indented is not None:
                return replace_lines(text, start, search, replacement, written_as=indented)
    return _substitute_within_lines(text, lines, search, replacement)


def _occurrences(wanted: list[str], lines: list[str]) -> list[int]:
    candidates = [start for start, line in enumerate(lines) if line == wanted[0]]
    return [start for start in candidates if lines[start : start + len(wanted)] == wanted]


def _substitute_within_lines(text: str, lines: list[str], search: list[str], replacement: list[str]) -> str:
    whole = "\n".join(lines)
    wanted = "\n".join(search)
    offsets = [found.start() for found in re.finditer(_as_whole_words(wanted), whole)]
    if not offsets:
        raise _not_found(lines, search)
    rows = [whole.count("\n", 0, offset) for offset in offsets[:_MOST_MATCHES_LOCATED]]
    if len(rows) > 1:
        raise _ambiguous(rows)

    row = rows[0]
    column = len(whole[: offsets[0]].rpartition("\n")[2])
    old_lines = lines[row : row + len(search)]
    old = "\n".join(old_lines)
    new = old[:column] + "\n".join(replacement) + old[column + len(wanted) :]
    return replace_lines(text, row, old_lines, new.split("\n"))


def _as_whole_words(wanted: str) -> str:
    """A pattern for the text that cannot start or end in the middle of a word."""
    pattern = re.escape(wanted)
    if re.match(r"\w", wanted[:1]):
        pattern = r"(?<!\w)" + pattern
    if re.match(r"\w", wanted[-1:]):
        pattern += r"(?!\w)"
    return pattern


def _ambiguous(rows: list[int]) -> Refusal:
    places = listed([str(row + 1) for row in rows])
    return Refusal(f"The search text matches at lines {places}. Add neighbouring lines until it matches once.")


def _not_found(lines: list[str], search: list[str]) -> NotFound:
    if all(map(_NUMBERED_LINE.match, search)):
        return NotFound("The search text has line numbers in front, which are not in the file. Leave them out.")
    first = max(_likeliest_start(lines, search) - _CONTEXT_LINES, 0)
    count = min(len(search), _MOST_LINES_SHOWN) + 2 * _CONTEXT_LINES
    numbered = enumerate(lines[first : first + count], first + 1)
    nearest = "\n".join(f"{number}| {line[:_LONGEST_LINE_SHOWN]}" for number, line in numbered)
    return NotFound(f"The search text is not in the file. The nearest lines are:\n{nearest}")


def _likeliest_start(lines: list[str], search: list[str]) -> int:
    """Each of the first search lines votes for where the search would start if its nearest match were right."""
    stripped = [line.strip() for line in lines]
    voters = [(offset, line.strip()) for offset, line in enumerate(search) if line.strip()]
    votes = Counter[int]()
    for offset, line in voters[:_LINES_THAT_VOTE]:
        for similar in difflib.get_close_matches(line, set(stripped), n=1, cutoff=_LEAST_SIMILARITY):
            for row, candidate in enumerate(stripped):
                if candidate == similar:
                    votes[row - offset] += len(similar)  # a long line says more than `}`
    return max(votes, key=votes.__getitem__, default=0)
