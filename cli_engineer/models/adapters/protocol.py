"""The protocol that every adapter implements."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from cli_engineer.core.records.messages import Reply, Request
from cli_engineer.core.records.usage import Usage


@dataclass(frozen=True)
class Listener:
    """Callbacks for a reply as it streams in."""

    text: Callable[[str], None] = lambda piece: None
    reasoning: Callable[[str], None] = lambda piece: None
    begun: Callable[[], None] = lambda: None
    """Called once the model has read the prompt, and perhaps again."""
    waiting: Callable[[], None] = lambda: None
    """Called several times a second. It raises to abandon the call."""


@dataclass(frozen=True)
class Answer:
    """A reply, and what the service says that it used."""

    reply: Reply
    usage: Usage | None = None
    """None if the service reported nothing. Its cost is None unless the service states it."""


class Adapter(Protocol):
    """Translates requests and replies to and from one API's format."""

    def answer(self, request: Request, listener: Listener) -> Answer:
        """Make one streamed call, with no retry. Raises `ModelError` for anything short of a finished reply."""
        ...
