"""Applies the hunks of a diff to a text. They are found by their content, as SEARCH blocks are."""

import re
from dataclasses import dataclass, field

from cli_engineer.artifacts.matching import Hint, substitute
from cli_engineer.errors import Refusal
from cli_engineer.workspace.textfile import bare_lines

_NUMBERED_HEADER = re.compile(r"@@ -(\d{1,9})")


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
