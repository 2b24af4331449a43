"""Instrumented code reads `cli_engineer_marks.mark_7` to say that it has come to mark 7."""

import os
from os import close
from os import open as open_file  # taken now, since a test may replace it

_REPORTS = os.environ["CLI_ENGINEER_REPORTS"]


def __getattr__(name: str) -> bool:
    """Called only the first time, as the name exists from then on."""
    if not name.startswith("mark_"):
        raise AttributeError(name)
    close(open_file(f"{_REPORTS}/{name.replace('_', '-')}", os.O_CREAT | os.O_WRONLY))
    globals()[name] = True
    return True
