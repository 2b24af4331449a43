"""Plain output, questions and exit codes. All text passes through `printable`, whoever wrote it."""

import json
import select
import shutil
import sys
import termios
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from typing import TextIO

from cli_engineer.core.text import one_line, printable


class ExitCode(IntEnum):
    """What the program exits with. Scripts rely on these."""

    OK = 0
    NOT_READY = 1
    USAGE = 2
    FAILED = 3
    UNKNOWN = 4
    INTERRUPTED = 130


def say(text: str, end: str = "\n") -> None:
    """Print a command's result, on standard output."""
    _write(sys.stdout, text, end)


def say_json(value: object) -> None:
    say(json.dumps(value, default=str))


def tell(text: str, end: str = "\n") -> None:
    """Print something for the person and not for a pipe, on standard error."""
    _write(sys.stderr, text, end)


def is_interactive() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def ask(question: str, seconds: float | None = None) -> str:
    """Whatever was typed ahead is dropped, since it cannot have been meant as the answer. Silence is an empty one."""
    if sys.stdin.isatty():
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    tell(question, end=" ")
    answer = line_within(seconds) if seconds else sys.stdin.readline()
    if answer is None:
        tell("")
    return (answer or "").strip()


def line_within(seconds: float) -> str | None:
    """A line of standard input, which is empty at its end. None if none has come."""
    has_come, _, _ = select.select([sys.stdin], [], [], seconds)
    return sys.stdin.readline() if has_come else None


def agrees(question: str) -> bool:
    return ask(f"{question} [y/N]").lower() in ("y", "yes")


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def table_to_the_edge(rows: Sequence[Sequence[str]], at_least: int) -> str:
    """The last column gets the rest of the line, but `at_least` so many characters. The first row is the heading."""
    last_heading = rows[0][-1]
    room = shutil.get_terminal_size().columns - table(rows).index(last_heading)
    return table([[*row[:-1], one_line(row[-1], max(room, at_least))] for row in rows])


def _write(stream: TextIO, text: str, end: str) -> None:
    with suppress(OSError):  # a closed pipe is no reason to stop a run
        stream.write(printable(text) + end)
        stream.flush()
