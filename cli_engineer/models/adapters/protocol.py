"""The protocol that every adapter meets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from cli_engineer.core.records.messages import Reply, Request
from cli_engineer.core.records.usage import Usage


@dataclass(frozen=True)
class Listener:
    text: Callable[[str], None] = lambda _: None
    reasoning: Callable[[str], None] = lambda _: None
    waiting: Callable[[], None] = lambda: None
    """Called several times a second. It raises to abandon the call."""


@dataclass(frozen=True)
class Answer:
    reply: Reply
    usage: Usage | None = None
    """None where the service reported nothing. Its cost is None unless the service states it."""


class Model(Protocol):
    def answer(self, request: Request, listener: Listener) -> Answer:
        """One attempt, streamed. Raises `Fault` for anything short of a finished reply."""
        ...
