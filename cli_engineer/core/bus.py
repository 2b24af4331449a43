"""The event bus, and spans: the places in a run where events happen.

A run is resumed by driving the same code again over its recorded events. Whatever costs money or reads the
changing world goes through `Span.once`, which hands back the recorded event instead of doing the work twice.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, TypeVar, cast
from urllib.parse import quote

from blinker import Signal

from cli_engineer.core.records import keys
from cli_engineer.core.records.base import Record
from cli_engineer.core.secrets import Secrets


class BaseEvent(Record):
    """What every event has. The types of event are listed in `cli_engineer.events`."""

    is_journalled: ClassVar[bool] = True

    type: str
    span: str = ""
    """A path such as `run/iteration:1/step:2/turn:1/call`, the same each time that the run is driven."""
    parent: str | None = None
    time: float = 0

    def open_text(self) -> str:
        """Words that a model is given or has said itself, which it would be pointless to hide from it."""
        return ""


class Notice(BaseEvent):
    """Something that the user should be told."""

    type: Literal["notice"] = "notice"
    message: str


_NEVER_MASKED = {
    "type", "span", "parent", "id", "step", "sha256",
    "event", "branch", "start_commit", "commit", "previous",
    "run_dir", "workspace", "path", "files", "changed", "touched", "lost", "made", "moved", "base64",
}  # fmt: skip
"""The fields by which events, files and their content are found again."""

E = TypeVar("E", bound=BaseEvent)
Subscriber = Callable[[Any], None]
"""A function that is called with each event."""


class EventBus:
    """Writes each event to the journal, keeps it in `history`, and hands it to the subscribers."""

    def __init__(
        self,
        journal: Subscriber | None = None,
        history: Iterable[BaseEvent] = (),
        secrets: Secrets | None = None,
        cancelled: threading.Event | None = None,
        hash_of: Callable[[keys.Key], str] = keys.hash_of,
    ) -> None:
        """`history` holds what earlier processes recorded, and `hash_of` hashes a key as they did.

        Setting `cancelled` interrupts every span.
        """
        self.hash_of = hash_of
        self.history = list(history)
        self.cancelled = cancelled or threading.Event()
        self._recorded = {(event.span, type(event)): event for event in self.history}
        self._latest = dict(self._recorded)
        self._journal = journal
        self._secrets = secrets or Secrets()
        self._secrets.release_words_in("\n".join(event.open_text() for event in self.history))
        self._signal = Signal()
        self._lock = threading.RLock()

    def subscribe(self, subscriber: Subscriber, from_the_start: bool = False) -> None:
        """Subscribers are called one at a time, in no set order. One that raises is logged and kept."""

        def deliver(event: BaseEvent) -> None:
            try:
                subscriber(event)
            except Exception as error:
                logging.getLogger("cli_engineer").warning("A subscriber failed on %s: %r", event.type, error)

        with self._lock:
            for event in self.history if from_the_start else ():
                deliver(event)
            self._signal.connect(deliver, weak=False)

    def publish(self, event: E) -> E:
        """Journal the event, then announce it. Returns it with secrets masked, which is the form to act on."""
        event = self._masked(event)
        with self._lock:
            if event.is_journalled:
                if self._journal:
                    self._journal(event)
                self.history.append(event)
                self._latest[event.span, type(event)] = event
            self._signal.send(event)
        return event

    def recorded(self, span: str, kind: type[E]) -> E | None:
        """The latest event of this kind that an earlier process recorded in this span."""
        return cast(E | None, self._recorded.get((span, kind)))

    def latest(self, span: str, kind: type[E]) -> E | None:
        """The same, but from this process too."""
        return cast(E | None, self._latest.get((span, kind)))

    def all(self, kind: type[E]) -> list[E]:
        """Every event of this kind so far, from this process and earlier ones."""
        return [event for event in self.history if isinstance(event, kind)]

    def span(self, name: str = "run") -> "Span":
        """A span that has no parent."""
        return Span(self, name)

    def _masked(self, event: E) -> E:
        self._secrets.release_words_in(event.open_text())
        fields = event.model_dump(mode="json")
        masked = self._secrets.mask_data(fields, spared=_NEVER_MASKED)
        return event if masked == fields else event.model_validate(masked)


@dataclass(frozen=True)
class Span:
    """A place in a run, such as one turn of one step. Its id is the key under which its events are recorded."""

    bus: EventBus
    id: str
    parent: str | None = None

    def child(self, name: str, key: str | int | None = None) -> "Span":
        label = name
        if key is not None:
            label += ":" + quote(str(key), safe="")
        return replace(self, id=f"{self.id}/{label}", parent=self.id)

    def shares_a_root_with(self, event: BaseEvent) -> bool:
        """Whether the event belongs to the same run, or to the same message of a chat."""
        return event.span.partition("/")[0] == self.id.partition("/")[0]

    def emit(self, event: E) -> E:
        return self.bus.publish(event.but(span=self.id, parent=self.parent, time=time.time()))

    def notice(self, message: str) -> None:
        self.emit(Notice(message=message))

    def recorded(self, kind: type[E]) -> E | None:
        """The event of this kind that an earlier process recorded here."""
        return self.bus.recorded(self.id, kind)

    def latest(self, kind: type[E]) -> E | None:
        """The event of this kind that is on record here, from this process or an earlier one."""
        return self.bus.latest(self.id, kind)

    def once(self, kind: type[E], work: Callable[[], E]) -> E:
        """Return the recorded event of this kind. If there is none, do the work and emit its event."""
        if recorded := self.recorded(kind):
            return recorded
        self.raise_if_cancelled()
        return self.emit(work())

    def emit_once(self, event: E) -> E:
        """Emit the event, unless an earlier process recorded one of its kind here."""
        return self.once(type(event), lambda: event)

    def sleep(self, seconds: float) -> None:
        """Wait, but wake at once if the run is interrupted."""
        self.bus.cancelled.wait(seconds)
        self.raise_if_cancelled()

    def raise_if_cancelled(self) -> None:
        """Ctrl-C reaches only the main thread, so the others call this to learn of it."""
        if self.bus.cancelled.is_set():
            raise KeyboardInterrupt
