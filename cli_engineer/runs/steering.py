"""Steering: how another thread talks to work that is under way, or stops it."""

import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cli_engineer.core.bus import Span
from cli_engineer.core.text import well_formed
from cli_engineer.errors import UsageError
from cli_engineer.events import RequestExtended


class Steering:
    """Give one to a run or a chat, and call `say` and `cancel` from any thread. The rest is not public API."""

    def __init__(self, interrupted: threading.Event | None = None) -> None:
        self.interrupted = interrupted or threading.Event()
        """Is set by `cancel`, and by the work itself when Ctrl-C has to reach its other threads."""
        self.was_cancelled = False
        self._waiting = queue.SimpleQueue[str]()
        self._destination: Span | None = None

    def say(self, message: str) -> None:
        """Add to the request. The message is journalled at once, and a model is told at its next turn."""
        if not message.strip():
            raise UsageError("The message is empty.")
        self._waiting.put(well_formed(message).strip())
        self._journal_what_waits()

    def cancel(self) -> None:
        """Stop the work as Ctrl-C would. What it has done is kept."""
        self.was_cancelled = True
        self.interrupted.set()

    def reset(self) -> None:
        """Let new work go ahead after a cancellation."""
        self.was_cancelled = False
        self.interrupted.clear()

    @contextmanager
    def until_the_work_ends(self) -> Iterator[None]:
        """A cancellation is for one run or one turn."""
        try:
            yield
        finally:
            self.reset()

    def take_what_waits(self) -> list[str]:
        """The messages that no work has taken."""
        messages = []
        with suppress(queue.Empty):
            while True:
                messages.append(self._waiting.get_nowait())
        return messages

    @contextmanager
    def directed_at(self, span: Span) -> Iterator[None]:
        """Messages are for the work in this span until the block ends. That includes any that were waiting."""
        outer = self._destination
        self._destination = span
        try:
            self._journal_what_waits()
            yield
        finally:
            self._destination = outer

    def _journal_what_waits(self) -> None:
        if span := self._destination:
            for message in self.take_what_waits():
                span.emit(RequestExtended(text=message))
