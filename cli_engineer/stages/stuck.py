"""Finds the line with which a model says that it cannot go on."""

import re

from cli_engineer.core.records.plan import Stuck

_FENCE = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
_DECLARATION = re.compile(r"^[*`# ]*(BLOCKED|REPLAN)[*`]*:[*`]*(.*)", re.DOTALL | re.MULTILINE)


def declared_stuck(prose: str) -> tuple[Stuck, str] | None:
    """How it is stuck, and its reason, which runs to the end of the reply. A line in a fence is only quoted."""
    fences = [range(*fence.span()) for fence in _FENCE.finditer(prose)]
    position = 0
    while found := _DECLARATION.search(prose, position):
        if not any(found.start() in fence for fence in fences):
            return Stuck(found[1].lower()), found[2].strip() or "The model gave no reason."
        position = found.start(2)
    return None
