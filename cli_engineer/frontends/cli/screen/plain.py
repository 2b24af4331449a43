"""The screen of a pipe or a dumb terminal, on which nothing is redrawn."""

import os
import sys
import termios
import threading
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING, Self

from cli_engineer.frontends.chatting.approving import Answer
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.screen.inbox import Inbox

if TYPE_CHECKING:
    from rich.text import Text

_LONGEST_LINE = 65536


class PlainScreen:
    """In a terminal, lines are read as they are typed. From a pipe, each waits until the one before it is done."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._is_typed = terminal.is_interactive()

    def __enter__(self) -> Self:
        if self._is_typed:
            threading.Thread(target=self._read_the_keyboard, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def print(self, text: "Text") -> None:
        terminal.say(text.plain)

    def next_request(self) -> str | None:
        if not self._is_typed:
            return sys.stdin.readline() or None
        terminal.tell("\n>", end=" ")
        return self._inbox.next_request()

    def ask(self, question: "Text", choices: str) -> Answer:
        def show() -> None:
            terminal.tell(f"{question.plain} {choices}", end=" ")

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what has been typed of a line cannot be told from its rest
        return self._inbox.ask(show, choices)

    def offer(self, draft: str) -> None:
        terminal.tell(f"Not sent: {draft}")

    def paused(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _read_the_keyboard(self) -> None:
        with suppress(OSError):
            while typed := os.read(sys.stdin.fileno(), _LONGEST_LINE):
                if line := typed.decode(errors="replace").strip():
                    self._inbox.submit(line, begun_at=time.monotonic())
        self._inbox.close()
