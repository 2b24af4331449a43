"""Plain output and questions. All text passes through `printable`, whoever wrote it."""

import json
import sys
from contextlib import suppress
from typing import TextIO

from cli_engineer.core.text import printable


def say(text: str, stream: TextIO | None = None, end: str = "\n") -> None:
    stream = stream or sys.stdout
    with suppress(OSError):  # a closed pipe is no reason to stop a run
        stream.write(printable(text) + end)
        stream.flush()


def tell(text: str) -> None:
    """For the person, and not for a pipe."""
    say(text, sys.stderr)


def say_json(value: object) -> None:
    say(json.dumps(value, default=str))


def is_interactive() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def ask(question: str) -> str:
    say(question, sys.stderr, end=" ")
    return sys.stdin.readline().strip()


def agrees(question: str) -> bool:
    return ask(f"{question} [y/N]").lower() in ("y", "yes")


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
