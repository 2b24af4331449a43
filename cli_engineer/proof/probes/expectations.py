"""Does each test that was there still demand as much?"""

import re
from collections.abc import Iterator

from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.text import listed, one_line
from cli_engineer.proof.change import Edit
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.lost_lines import lines_inserted, lines_lost

_LEAVES_EARLY = re.compile(r"(if .*[:)] ?)?return;?")
_SWALLOWS_A_FAILURE = re.compile(r"except( \(?(AssertionError|Exception|BaseException)\b.*)?:|\}? ?catch\b.*\{ ?\}")
_MOST_LINES_QUOTED = 3


class Expectations:
    """Reads the changes to existing tests, those that share a file with the code included."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        for edit in inquiry.change.edits:
            if not edit.changes_tests or edit.is_new:
                continue
            if lost := lines_lost(edit, inquiry.change):
                yield _question(edit, f"An existing test in {edit.path} was changed (it had {_quoted(lost)}).")
            elif escapes := _escapes(edit):
                yield _question(
                    edit, f"An existing test in {edit.path} may no longer fail (it has {_quoted(escapes)})."
                )


def _escapes(edit: Edit) -> list[str]:
    """A whole new test may hold such lines, so only a short insertion counts."""
    short = [lines for lines in lines_inserted(edit) if len(lines) <= 2]
    return [
        line for lines in short for line in lines if _LEAVES_EARLY.fullmatch(line) or _SWALLOWS_A_FAILURE.match(line)
    ]


def _quoted(lines: list[str]) -> str:
    return listed([f"`{one_line(line, 80)}`" for line in lines], _MOST_LINES_QUOTED)


def _question(edit: Edit, message: str) -> Finding:
    return Finding(kind=About.EXPECTATION, weight=Weight.ASKS, message=message, location=edit.path)
