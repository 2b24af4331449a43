"""The part of a prompt that shows files: as many as fit, in the order given."""

from collections.abc import Sequence

from cli_engineer.core.records.files import Sight
from cli_engineer.core.shares import Share
from cli_engineer.core.text import listed, size
from cli_engineer.errors import Refusal
from cli_engineer.workspace.excerpts import excerpt
from cli_engineer.workspace.files import Workspace

_SMALLEST_USEFUL_EXCERPT = 1500  # bytes; a smaller piece of a file only misleads
_ONE_FILE = Share(2, 3)  # of what is left, so that a long file does not crowd out all that follow it


def file_section(workspace: Workspace, names: Sequence[str], budget: int, cited: bool) -> tuple[str, list[Sight]]:
    """The section's text, and what it shows of each file. A name that is no file yet is passed over.

    Files that are to be `cited` get line numbers, and each may take all that is left of the budget.
    """
    parts = []
    sights = []
    left_out = []
    for name in dict.fromkeys(names):
        try:
            if not (workspace.root / workspace.locate(name)).is_file():
                continue
            if budget < _SMALLEST_USEFUL_EXCERPT and size(workspace.text(name)) > budget:
                left_out.append(name)
                continue
            own_budget = budget if cited or name == names[-1] else _budget_for_one_of_several(budget)
            shown = excerpt(workspace, name, own_budget, numbered=cited)
            sights.append(shown.sight)
            parts.append(shown.text)
        except Refusal as refusal:
            parts.append(f"[{refusal}]")
        budget -= size(parts[-1])

    if left_out:
        parts.append(f"[No room here for {listed(left_out, 30)}. Use read_file.]")
    if not parts:
        return "", []
    return "\n".join(["# Files", *parts]), sights


def _budget_for_one_of_several(left: int) -> int:
    return max(_ONE_FILE.of(left), min(left, _SMALLEST_USEFUL_EXCERPT))
