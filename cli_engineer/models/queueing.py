"""Holds a call back where sending it at once would cost time or money."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from cli_engineer.core.records.messages import Request
from cli_engineer.core.text import fingerprint
from cli_engineer.models.adapters.protocol import Listener

_POLL_SECONDS = 0.05
_LONGEST_WAIT_FOR_A_CACHE = 10


class Slots:
    """Keeps calls here while the server is busy, where their time limit is not yet running."""

    def __init__(self, slots: int) -> None:
        self._free = threading.Semaphore(slots)

    @contextmanager
    def turn(self, request: Request, listener: Listener) -> Iterator[Listener]:
        while not self._free.acquire(timeout=_POLL_SECONDS):
            listener.waiting()
        try:
            yield listener
        finally:
            self._free.release()


class SharedHeads:
    """Of the calls whose prompts begin alike, lets one go first.

    What a call writes to a cache can be read only once its reply has begun. Sent together, each would pay for writing.
    """

    def __init__(self) -> None:
        self._is_cached: dict[str, threading.Event] = {}

    @contextmanager
    def turn(self, request: Request, listener: Listener) -> Iterator[Listener]:
        if not request.breakpoints or request.turns:
            yield listener
            return
        head = fingerprint(request.system, request.tools, request.prompt[: request.breakpoints[-1]])
        own = threading.Event()
        is_cached = self._is_cached.setdefault(head, own)
        deadline = time.monotonic() + _LONGEST_WAIT_FOR_A_CACHE
        while is_cached is not own and time.monotonic() < deadline and not is_cached.wait(_POLL_SECONDS):
            listener.waiting()
        try:
            yield replace(listener, begun=is_cached.set)
        finally:
            is_cached.set()
