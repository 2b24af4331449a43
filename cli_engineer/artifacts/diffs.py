"""A change as a diff for a person or a model to read. `patches.py` makes the exact form for `git apply`."""

from cli_engineer.artifacts.line_diff import unified_hunks
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.files import Change
from cli_engineer.workspace.textfile import bare_lines

CONTEXT_FOR_MODELS = 8
"""Lines around each change. A model cannot open the file beside the diff, as a person would."""


def readable_diff(change: Change, store: VersionStore, context: int = 3, old_path: str = "") -> str:
    """A unified diff, decoded and with secrets masked. `old_path` is for a file that has moved."""
    old = store.text(change.before)
    new = store.text(change.after)
    header = [
        f"--- {(old_path or change.path) if change.before else '/dev/null'}",
        f"+++ {change.path if change.after else '/dev/null'}",
    ]
    hunks = list(unified_hunks(bare_lines(old or ""), bare_lines(new or ""), context))
    if not hunks:
        hunks = ["(binary)" if old is None or new is None else "(no line changed)"]
    return "\n".join([*header, *hunks])
