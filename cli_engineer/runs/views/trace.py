"""The event stream as a tree of spans, for the report and for OpenTelemetry."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from cli_engineer import events
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.checks import Phase
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import one_line
from cli_engineer.runs.views.narration import describe_call
from cli_engineer.runs.views.spending import total_usage


@dataclass
class SpanNode:
    """One span, which lasts from the first to the last event in it or under it."""

    id: str
    start: float
    end: float
    own_events: list[BaseEvent] = field(default_factory=list)
    children: list["SpanNode"] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def title(self) -> str:
        """What happened here, or else the last part of the id, such as `turn 2`."""
        label = unquote(self.id.rpartition("/")[2]).replace(":", " ", 1)
        for event in self.own_events:
            match event:
                case events.StepStarted():
                    return f"{label}: {one_line(event.step.description, 70)}"
                case events.ToolStarted():
                    return describe_call(event.call)
                case events.ApiCallCompleted():
                    return f"call to {event.model}"
                case events.CheckCompleted():
                    return f"{event.phase.words}: {one_line(str(event.result.check), 60)}"
                case events.EvidenceWeighed():
                    return "evidence"
                case events.ReviewCompleted():
                    return "review"
        return label

    @property
    def failed(self) -> bool:
        return any(map(_is_a_failure, self.own_events))

    @property
    def usage(self) -> Usage:
        return total_usage(self.all_events())

    def has(self, *kinds: type[BaseEvent]) -> bool:
        return any(isinstance(event, kinds) for event in self.own_events)

    def walk(self) -> Iterator["SpanNode"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def all_events(self) -> Iterator[BaseEvent]:
        """The events in this span and under it."""
        for node in self.walk():
            yield from node.own_events


def span_tree(history: Iterable[BaseEvent]) -> SpanNode:
    """The span `run` with all that is under it."""
    nodes: dict[str, SpanNode] = {}

    def extend(span: str, time: float) -> SpanNode:
        """Make the span and those around it last until `time`, creating any that are new."""
        parent = extend(span.rpartition("/")[0], time) if "/" in span else None
        if span not in nodes:
            nodes[span] = SpanNode(span, start=time, end=time)
            if parent:
                parent.children.append(nodes[span])
        nodes[span].end = max(nodes[span].end, time)
        return nodes[span]

    for event in history:
        extend(event.span, event.time).own_events.append(event)
    return nodes["run"]


def _is_a_failure(event: BaseEvent) -> bool:
    match event:
        case events.StepCompleted():
            return not event.result.is_done
        case events.CheckCompleted(phase=Phase.CHECK):  # in other phases, a failure may be just what is wanted
            return event.result.blocks
        case events.ReviewCompleted():
            return not event.review.approves
    return False
