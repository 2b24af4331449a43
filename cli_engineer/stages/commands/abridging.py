"""Cuts a command's long output to what matters: its start, its end, and the lines between that tell of trouble."""

import re

from cli_engineer.core.shares import Share
from cli_engineer.core.text import clip, counted, size

_START = Share(1, 5)
_END = Share(2, 5)
_TROUBLE = Share(1, 4)
_TELLS_OF_TROUBLE = re.compile(r"error|fail|panic|exception|fatal|not ok", re.IGNORECASE)
_LONGEST_LINE = 500


def abridged(output: str, budget: int) -> str:
    if size(output) <= budget:
        return output
    lines = [clip(line, _LONGEST_LINE) for line in output.split("\n")]
    rows = range(len(lines))
    trouble = [row for row in rows if _TELLS_OF_TROUBLE.search(lines[row])]
    kept: set[int] = set()
    for candidates, share in ((rows, _START), (rows[::-1], _END), (trouble, _TROUBLE)):
        left = share.of(budget)
        for row in (row for row in candidates if row not in kept):
            left -= size(lines[row]) + 1
            if left < 0:
                break
            kept.add(row)

    shown = []
    previous = -1
    for row in sorted(kept):
        if row > previous + 1:
            shown.append(f"[... {counted(row - previous - 1, 'line')} ...]")
        shown.append(lines[row])
        previous = row
    return clip("\n".join(shown), budget)
