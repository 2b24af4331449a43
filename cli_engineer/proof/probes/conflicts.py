"""Has a merge been left half done?"""

import re
from collections.abc import Iterator

from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.proof.change import Edit, Part
from cli_engineer.proof.inquiry import Inquiry

_MARKER = re.compile(r"^(<{7}|>{7}) \S.*", re.MULTILINE)


class Conflicts:
    """Looks for git's conflict markers in the changed files."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        for edit in inquiry.change.edits:
            marker = _MARKER.search(edit.new.text)
            if marker and not _are_quoted(edit):
                line = edit.new.text.count("\n", 0, marker.start()) + 1
                location = f"{edit.path}:{line}"
                message = f"{location} still holds a conflict marker. Finish resolving the conflict."
                yield Finding(kind=About.CONFLICT, weight=Weight.BLOCKS, message=message, location=location)


def _are_quoted(edit: Edit) -> bool:
    """Whether the file only shows a conflict: in a string, in a block of code in a document, or as a test's data."""
    text = edit.new.text
    if edit.new.instrumentation:
        rows = [text.count("\n", 0, marker.start()) for marker in _MARKER.finditer(text)]
        first_tokens = [edit.new.tokens_by_row[row][0] for row in rows if row in edit.new.tokens_by_row]
        return all(token.start_point.column > 0 for token in first_tokens)
    if edit.part is Part.TEST:
        return True
    return all(text.count("```", 0, marker.start()) % 2 for marker in _MARKER.finditer(text))
