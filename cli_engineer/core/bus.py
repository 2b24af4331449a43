"""The EventBus, and spans: the places in a run where events happen.

A run is resumed by driving the same code again over its recorded events. Whatever costs money or reads the
changing world goes through `Span.once`, which hands back the recorded event instead of doing the work twice.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar, cast
from urllib.parse import quote

from blinker import Signal

from cli_engineer.core.secrets import Secrets
from cli_engineer.events import BaseEvent, Event, Notice, TextStreamed

E = TypeVar("E", bound=BaseEvent)
Subscriber = Callable[[Event], None]


class EventBus:
    def __init__(
        self,
        journal: Subscriber | None = None,
        history: Iterable[Event] = (),
        secrets: Secrets | None = None,
        cancelled: threading.Event | None = None,
    ) -> None:
        self.history = list(history)
        self.cancelled = cancelled or threading.Event()
        self._recorded = {(event.span, type(event)): event for event in self.history}
        self._journal = journal
        self._secrets = secrets or Secrets()
        self._signal = Signal()
        self._lock = threading.RLock()

    def subscribe(self, subscriber: Subscriber) -> None:
        """Subscribers are called one at a time, in no set order. One that raises is logged and kept."""

        def deliver(event: Event) -> None:
            try:
                subscriber(event)
            except Exception as error:
                logging.getLogger("cli_engineer").warning("A subscriber failed on %s: %r", event.type, error)

        self._signal.connect(deliver, weak=False)

    def publish(self, event: E) -> E:
        """Journal the event, then announce it. Returns it with secrets masked, which is the form to act on."""
        document = event.model_dump_json()
        if (masked := self._secrets.mask_json(document)) != document:
            event = event.model_validate_json(masked)
        with self._lock:
            if not isinstance(event, TextStreamed):
                if self._journal:
                    self._journal(cast(Event, event))
                self.history.append(cast(Event, event))
            self._signal.send(event)
        return event

    def recorded(self, span: str, kind: type[E]) -> E | None:
        """What an earlier process recorded at this place."""
        return cast(E | None, self._recorded.get((span, cast(type[Event], kind))))

    def all(self, kind: type[E]) -> list[E]:
        return [event for event in self.history if isinstance(event, kind)]

    def span(self, name: str = "run") -> "Span":
        return Span(self, name)


@dataclass(frozen=True)
class Span:
    bus: EventBus
    id: str
    parent: str | None = None
    called_off: threading.Event | None = None
    """Interrupts this span and those under it, as `bus.cancelled` does all."""

    def child(self, name: str, key: object = None) -> "Span":
        label = name if key is None else f"{name}:{quote(str(key), safe='')}"
        return Span(self.bus, f"{self.id}/{label}", self.id, self.called_off)

    def emit(self, event: E) -> E:
        return self.bus.publish(event.but(span=self.id, parent=self.parent, time=time.time()))

    def notice(self, message: str) -> None:
        self.emit(Notice(message=message))

    def recorded(self, kind: type[E]) -> E | None:
        return self.bus.recorded(self.id, kind)

    def once(self, kind: type[E], work: Callable[[], E]) -> E:
        """The event of this kind that the span has on record, or else the one that `work` produces now."""
        if recorded := self.recorded(kind):
            return recorded
        self.pause(0)
        return self.emit(work())

    def mark(self, event: E) -> E:
        """Emit the event unless the span has one of its kind on record."""
        return self.once(type(event), lambda: event)

    def pause(self, seconds: float) -> None:
        """Wait, but end at once in any thread when the run is interrupted."""
        if self.bus.cancelled.wait(seconds) or (self.called_off and self.called_off.is_set()):
            raise KeyboardInterrupt
