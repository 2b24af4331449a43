"""What a chat remembers. It is kept as events in the chat's journal, so it survives a restart."""

from collections.abc import Sequence

from cli_engineer.agent.summary import summarise
from cli_engineer.agent.windows import prompt_budget
from cli_engineer.core.bus import BaseEvent, EventBus, Span
from cli_engineer.core.records.messages import Role
from cli_engineer.core.shares import Share
from cli_engineer.core.text import clip, size
from cli_engineer.events import ChatRemembered, ToolCompleted, ToolStarted
from cli_engineer.models.gateway import Models
from cli_engineer.runs.views.narration import describe_call

_MEMORY = Share(1, 2)  # of a prompt
_SUMMARY = Share(1, 3, at_most=8000)  # of the memory
_ENTRIES_NEVER_SUMMARISED = 2
_LONGEST_CALL = 400
_LONGEST_OUTPUT = 600


class ChatMemory:
    """A list of texts, most of them one exchange each, and the name of the run that the chat is about."""

    def __init__(self, bus: EventBus) -> None:
        self._bus = bus
        remembered = bus.all(ChatRemembered)
        self.run_name = remembered[-1].run if remembered else None

    @property
    def entries(self) -> list[str]:
        entries: list[str] = []
        for event in self._bus.all(ChatRemembered):
            if event.replaces_all:
                entries.clear()
            if event.text:
                entries.append(event.text)
        return entries

    @property
    def last_changed(self) -> float:
        return max((event.time for event in self._bus.all(ChatRemembered)), default=0)

    def add(self, text: str) -> None:
        self._bus.span("chat").emit(ChatRemembered(text=text, run=self.run_name))

    def add_exchange(self, message: str, events: Sequence[BaseEvent], answer: str) -> None:
        """`events` are those of the exchange, whose tool calls are remembered too."""
        outputs = {event.span: event.output for event in events if isinstance(event, ToolCompleted)}
        lines = [f"User: {message}"]
        for event in events:
            if isinstance(event, ToolStarted):
                output = clip(outputs.get(event.span, "cut off"), _LONGEST_OUTPUT)
                lines.append(f"[{describe_call(event.call, _LONGEST_CALL)} -> {output}]")
        lines.append(f"You: {answer}")
        self.add("\n".join(lines))

    def clear(self) -> None:
        self.run_name = None
        self._replace_all("")

    def compress_if_long(self, span: Span, models: Models) -> None:
        entries = self.entries
        budget = _MEMORY.of(prompt_budget(models.profile(Role.EXECUTOR).window))
        older = entries[:-_ENTRIES_NEVER_SUMMARISED]
        latest = entries[-_ENTRIES_NEVER_SUMMARISED:]
        if older and sum(map(size, entries)) > budget:
            summary = summarise(span.child("summary"), models, "A chat with a user.", older, _SUMMARY.of(budget))
            self._replace_all("\n\n".join([f"Summary of earlier turns: {summary}", *latest]))

    def _replace_all(self, text: str) -> None:
        self._bus.span("chat").emit(ChatRemembered(text=text, replaces_all=True, run=self.run_name))
