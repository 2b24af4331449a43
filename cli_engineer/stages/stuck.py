"""Finds the line with which a model says that it cannot go on."""

import re

from cli_engineer.core.records.plan import Stuck
from cli_engineer.core.text import outside_code_blocks

_DECLARATION = re.compile(r"^[*`# ]*(BLOCKED|REPLAN)[*`]*:[*`]*", re.MULTILINE)


def declared_stuck(prose: str) -> tuple[Stuck, str] | None:
    """How it is stuck, and its reason, which runs to the end of the reply."""
    declarations = outside_code_blocks(_DECLARATION, prose)
    if not declarations:
        return None
    first = declarations[0]
    return Stuck(first[1].lower()), prose[first.end() :].strip() or "The model gave no reason."
