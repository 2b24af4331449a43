"""Replaces lines of a text while keeping its line ends, even mixed ones, and the lack of a final one."""

import re

from cli_engineer.artifacts.line_diff import LineMatcher
from cli_engineer.workspace.textfile import bare_lines, split_lines

_FINAL_LINE_END = re.compile(r"(\r\n|\r|\n)\Z")


def rewrite(old: str, new: str) -> str:
    """The `new` text with the line ends of the `old`."""
    if not old:
        return new
    return replace_lines(old, 0, bare_lines(old), bare_lines(new))


def replace_lines(text: str, start: int, old: list[str], new: list[str], written_as: list[str] | None = None) -> str:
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
