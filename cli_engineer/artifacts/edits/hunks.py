"""Applies search/replace hunks, and those of a diff. Each matches once or not at all, and changes no other byte.

<<<<<<< SEARCH
lines that are there
=======
lines that replace them
>>>>>>> REPLACE
"""

import re
from dataclasses import dataclass, field

from cli_engineer.artifacts.edits.matching import Hint, NotFound, substitute
from cli_engineer.errors import Refusal
from cli_engineer.workspace.textfile import bare_lines

_SEARCH = re.compile(r"<{5,9} ?SEARCH\s*")
_DIVIDER = re.compile(r"={7}\s*")
_BASE_OF_A_CONFLICT = re.compile(r"\|{7}( \w.*)?")
_REPLACE = re.compile(r">{5,9} ?REPLACE\s*")
_ANY_MARKER = re.compile(r"(<{5,9}|>{5,9}|-{5,9}|\+{5,9}) ?(SEARCH|REPLACE|ORIGINAL|UPDATED)\s*")
_THE_FORM = "Write each change as <<<<<<< SEARCH, the old lines, =======, the new lines, >>>>>>> REPLACE."

_NUMBERED_HEADER = re.compile(r"@@ -(\d{1,9})")


def apply_hunks(text: str, body: str, is_prose: bool = False) -> str:
    """The text with all of the body's hunks applied. Raises Refusal if any one of them cannot be."""
    hunks = _split_into_hunks(body)
    for number, hunk in enumerate(hunks, 1):
        try:
            text = _apply(text, hunk, is_prose)
        except Refusal as refusal:
            if len(hunks) == 1:
                raise
            raise Refusal(f"None of the {len(hunks)} changes was made. Change {number}: {refusal}") from None
    return text


def refuse_markers(old: str, new: str) -> None:
    """Refuse an edit that was sent as the whole file, and a file that was copied with the line numbers shown."""
    if _is_numbered(new) and not _is_numbered(old):
        raise Refusal("Each line has its number in front, which is not in the file. Leave the numbers out.")
    if _has_line(_SEARCH, new) and not _has_line(_SEARCH, old):
        advice = 'Use action="edit", or force="true" if that is meant.'
        raise Refusal(f"This would write edit markers into the file. {advice}")


def _split_into_hunks(body: str) -> list[list[str]]:
    """The lines between each SEARCH marker and its REPLACE marker."""
    hunks = []
    current: list[str] | None = None
    for line in bare_lines(body):
        if current is None and _SEARCH.fullmatch(line):
            current = []
        elif current is not None and _REPLACE.fullmatch(line):
            hunks.append(current)
            current = None
        elif _ANY_MARKER.fullmatch(line):
            raise Refusal(f"The marker `{line}` is out of place. {_THE_FORM}")
        elif current is not None:
            current.append(line)
    if current is not None or not hunks:
        raise Refusal(f"The edit is incomplete. {_THE_FORM}")
    return hunks


def _apply(text: str, hunk: list[str], is_prose: bool) -> str:
    """Content may hold a line like the divider, so the longest search text that is in the file decides."""
    failure = Refusal(f"The ======= line is missing. {_THE_FORM}")
    dividers = [index for index, line in enumerate(hunk) if _DIVIDER.fullmatch(line)]
    for divider in reversed(dividers):
        search = hunk[:divider]
        replacement = hunk[divider + 1 :]
        try:
            changed = substitute(text, search, replacement)
        except NotFound as not_found:
            failure = not_found
            continue
        if any(map(_BASE_OF_A_CONFLICT.fullmatch, replacement)) and not _has_line(_BASE_OF_A_CONFLICT, text):
            raise Refusal(f"A ||||||| line has no place in an edit. {_THE_FORM}")
        adds_a_divider = any(map(_DIVIDER.fullmatch, replacement)) and not _has_line(_DIVIDER, text)
        if adds_a_divider and not is_prose:  # in prose it may underline a heading
            raise Refusal(f"There is more than one ======= line. {_THE_FORM}")
        return changed
    raise failure


def _is_numbered(text: str) -> bool:
    return text.startswith("1| ") and all(line.partition("|")[0].isdigit() for line in bare_lines(text))


def _has_line(marker: re.Pattern[str], text: str) -> bool:
    return any(map(marker.fullmatch, bare_lines(text)))


@dataclass
class _Hunk:
    """The lines that are there, and those that replace them."""

    header: str = ""
    old: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)


def apply_diff(text: str, body: str) -> str:
    """Raises Refusal if any one hunk cannot be applied."""
    hunks = _hunks(body)
    shift = 0
    for number, hunk in enumerate(hunks, 1):
        try:
            text = substitute(text, hunk.old, hunk.new, _hint(hunk, text, shift))
        except Refusal as refusal:
            raise Refusal(f"None of the diff was applied. Hunk {number} of {len(hunks)}: {refusal}") from None
        shift += len(hunk.new) - len(hunk.old)
    return text


def _hunks(body: str) -> list[_Hunk]:
    hunks = [_Hunk()]
    for line in bare_lines(body):
        if line.startswith("@@"):
            hunks.append(_Hunk(header=line))
        elif line[:1] not in ("", " ", "-", "+", "\\"):
            raise Refusal(f"In a diff, each line starts with a space, - or +, and `{line[:80]}` does not.")
        elif not line.startswith("\\"):
            if not line.startswith("+"):
                hunks[-1].old.append(line[1:])
            if not line.startswith("-"):
                hunks[-1].new.append(line[1:])
    changing = [hunk for hunk in hunks if hunk.old != hunk.new]
    if not changing:
        raise Refusal("The diff changes no line.")
    return changing


def _hint(hunk: _Hunk, text: str, shift: int) -> Hint:
    """A header gives a line number, or in an envelope the text of a line above the hunk."""
    if numbered := _NUMBERED_HEADER.match(hunk.header):
        return Hint(at=int(numbered[1]) - 1 + shift)
    anchor = hunk.header.strip("@ ")
    rows = [row for row, line in enumerate(bare_lines(text)) if anchor and line.strip().startswith(anchor)]
    return Hint(first_from=rows[0]) if len(rows) == 1 else Hint()
