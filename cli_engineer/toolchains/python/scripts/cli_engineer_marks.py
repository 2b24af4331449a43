"""Instrumented code reads `cli_engineer_marks.mark_7` to say that it has come to mark 7."""

import os
from os import close, environ, write
from os import open as open_file  # taken now, since a test may replace it

_REPORTS = environ["CLI_ENGINEER_REPORTS"]
_running = f"+{environ['CLI_ENGINEER_TEST']}" if "CLI_ENGINEER_TEST" in environ else ""


def now_running(test: str) -> None:
    """The runner calls this, so that each mark is recorded once more for this test."""
    global _running
    _running = environ["CLI_ENGINEER_TEST"] = test
    for name in [name for name in globals() if name.startswith("mark_")]:
        del globals()[name]


def __getattr__(name: str) -> bool:
    """Called only the first time, as the name exists from then on."""
    if not name.startswith("mark_"):
        raise AttributeError(name)
    globals()[name] = True
    file = open_file(f"{_REPORTS}/{name.replace('_', '-')}", os.O_CREAT | os.O_WRONLY | os.O_APPEND)
    write(file, f"{_running}\n".encode(errors="replace"))
    close(file)
    return True
