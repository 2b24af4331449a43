"""Finds the one place in a text that some search lines mean, and replaces it. Doubt is a Refusal, never a guess."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from cli_engineer.artifacts.diffs import LineMatcher
from cli_engineer.core.text import listed
from cli_engineer.errors import Refusal
from cli_engineer.workspace.textfile import bare_lines, split_lines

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

_USUAL_TAB_WIDTH = 4

_FAMILIES = ("'\u2018\u2019\u02bc", '"\u201c\u201d', "-\u2010\u2011\u2013\u2014\u2212", " \u00a0\u2009\u202f")
_FAMILY_OF = {character: family for family in _FAMILIES for character in family}

_FINAL_LINE_END = re.compile(r"(\r\n|\r|\n)\Z")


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
        respelled = _as_the_file_spells_it("\n".join(bare_lines(text)), "\n".join(search), "\n".join(replacement))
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
    if (spliced := _at_the_one_exact_match(text, search, replacement)) is not None:
        return spliced
    lines = bare_lines(text)
    for normalise in _STRICTEST_FIRST:
        starts = hint.choose(_occurrences(list(map(normalise, search)), list(map(normalise, lines))))
        if len(starts) > 1:
            raise _ambiguous(starts)
        if starts:
            start = starts[0]
            indented = _reindented(replacement, search, found=lines[start : start + len(search)])
            if indented is not None:
                return _replace_lines(text, start, search, replacement, written_as=indented)
    return _substitute_within_lines(text, lines, search, replacement)


def _at_the_one_exact_match(text: str, search: list[str], replacement: list[str]) -> str | None:
    """The usual case, which needs no work for each line. Over many hunks, that would add up."""
    end = "\r\n" if "\r" in text else "\n"
    has_one_kind = end == "\n" or text.count("\r") == text.count("\n") == text.count(end)
    if not has_one_kind or not text.endswith(end):
        return None
    padded = end + text
    wanted = end.join(["", *search, ""])
    start = padded.find(wanted)
    if start < 0 or padded.find(wanted, start + 1) >= 0:
        return None
    return "".join([text[:start], *(line + end for line in replacement), padded[start + len(wanted) :]])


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
    return _replace_lines(text, row, old_lines, new.split("\n"))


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


def _reindented(replacement: list[str], search: list[str], found: list[str]) -> list[str] | None:
    """The replacement in the file's own indentation, or None if the search text's does not map onto that."""
    real_for_given: dict[str, str] = {}
    for given, real in zip(search, found, strict=True):
        if given.strip() and real_for_given.setdefault(_indent(given), _indent(real)) != _indent(real):
            return None
    if all(given == real for given, real in real_for_given.items()):
        return replacement

    tab_width = _spaces_for_a_tab(real_for_given)
    lines = []
    for line in replacement:
        content = line.lstrip()
        lines.append(_translate(_indent(line), real_for_given, tab_width) + content if content else "")
    return lines


def _indent(line: str) -> str:
    return line.removesuffix(line.lstrip())


def _spaces_for_a_tab(real_for_given: dict[str, str]) -> int | None:
    """How many of the model's spaces stand for one tab, or None if the file has no tabs here."""
    for given, real in real_for_given.items():
        if set(real) == {"\t"} and " " in given:
            return len(given) // len(real) or _USUAL_TAB_WIDTH
    if any("\t" in real for real in real_for_given.values()):
        return _USUAL_TAB_WIDTH
    return None


def _translate(indent: str, real_for_given: dict[str, str], tab_width: int | None) -> str:
    """Start from the nearest indentation that the search text had, and go as much deeper or shallower."""
    enclosing = [given for given in real_for_given if indent.startswith(given)]
    if enclosing:
        nearest = max(enclosing, key=len)
        deeper = indent.removeprefix(nearest)
        if tab_width:
            deeper = deeper.replace(" " * tab_width, "\t")
        return real_for_given[nearest] + deeper
    shallowest = min(real_for_given, key=len)
    real = real_for_given[shallowest]
    shallower_by = (len(shallowest) - len(indent)) // (tab_width or 1)
    return real[: max(len(real) - shallower_by, 0)]


def _as_the_file_spells_it(text: str, search: str, replacement: str) -> tuple[str, str] | None:
    """The search text as the file has it, and the replacement with the file's spelling wherever it repeats that.

    None unless the file has exactly one such spelling, other than the given one.
    """
    if text.isascii() and search.isascii():
        return None
    wanted = _letters(search)
    spellings = set(re.findall("".join(map(_any_spelling, wanted)), text))
    if len(spellings) != 1 or search in spellings:
        return None
    [real_search] = spellings
    real = _letters(real_search)
    new = _letters(replacement)
    for old_start, new_start, length in difflib.SequenceMatcher(None, wanted, new).get_matching_blocks():
        new[new_start : new_start + length] = real[old_start : old_start + length]
    return real_search, "".join(new)


def _letters(text: str) -> list[str]:
    """What a reader takes for single characters."""
    import regex

    return regex.findall(r"\X", text)


def _any_spelling(letter: str) -> str:
    if letter in _FAMILY_OF:
        return f"[{re.escape(_FAMILY_OF[letter])}]"
    forms = dict.fromkeys([letter, unicodedata.normalize("NFD", letter), unicodedata.normalize("NFC", letter)])
    return f"(?:{'|'.join(map(re.escape, forms))})"


def rewrite(old: str, new: str) -> str:
    """The `new` text with the line ends of the `old`."""
    if not old:
        return new
    return _replace_lines(old, 0, bare_lines(old), bare_lines(new))


def _replace_lines(text: str, start: int, old: list[str], new: list[str], written_as: list[str] | None = None) -> str:
    """Replace the `old` lines, which begin at index `start`, with the `new` ones. Neither have line ends.

    A line that is in both keeps its bytes, even if `old` quotes it only loosely. `written_as` holds the new lines as
    they are to be written, where that differs from how they compare with the old.
    """
    lines = split_lines(text)
    lacks_final_end = not _end_of(lines[-1])
    if lacks_final_end:
        lines[-1] += _end_of(lines[-2]) if len(lines) > 1 else "\n"

    ends = {_end_of(line) for line in lines}
    if len(ends) == 1 and written_as is None:  # there is nothing to tell apart, so spare a large file the comparison
        middle = [line + _end_of(lines[0]) for line in new]
    else:
        middle = _merged(lines[start:], old, new, new if written_as is None else written_as)

    result = "".join([*lines[:start], *middle, *lines[start + len(old) :]])
    if lacks_final_end:
        return _FINAL_LINE_END.sub("", result, count=1)
    return result


def _merged(real: list[str], old: list[str], new: list[str], written_as: list[str]) -> list[str]:
    """Unchanged lines come from the `real` ones. A changed line takes the line end of the one that it displaces."""
    merged = []
    for operation, old_start, old_end, new_start, new_end in LineMatcher(old, new).get_opcodes():
        if operation == "equal":
            merged += real[old_start:old_end]
            continue
        for offset, line in enumerate(written_as[new_start:new_end]):
            displaced = max(min(old_start + offset, old_end - 1), 0)
            merged.append(line + _end_of(real[displaced]))
    return merged


def _end_of(line: str) -> str:
    return line.removeprefix(line.rstrip("\r\n"))
