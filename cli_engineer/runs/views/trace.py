"""The event stream as a tree of spans, for the report and for OpenTelemetry."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from cli_engineer import events as e
from cli_engineer.core.records.plan import StepState
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import one_line
from cli_engineer.runs.views.narration import describe_call
from cli_engineer.runs.views.overview import total_usage


@dataclass
class Node:
    id: str
    start: float
    end: float
    events: list[e.Event] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.id.rpartition("/")[2].partition(":")[0]

    @property
    def title(self) -> str:
        name = unquote(self.id.rpartition("/")[2]).replace(":", " ", 1)
        for event in self.events:
            match event:
                case e.StepStarted():
                    return f"{name}: {one_line(event.step.description, 70)}"
                case e.ToolStarted():
                    return describe_call(event.call)
                case e.ApiCallCompleted():
                    return f"call to {event.model}"
                case e.CheckCompleted():
                    return f"{self.kind.replace('-', ' ')}: {one_line(str(event.result.check), 60)}"
        return self.kind if self.kind in ("evidence", "review") else name

    @property
    def failed(self) -> bool:
        return any(
            (isinstance(event, e.StepCompleted) and event.result.state is not StepState.DONE)
            or (isinstance(event, e.CheckCompleted) and event.result.blocks and self.kind == "check")
            or (isinstance(event, e.ReviewCompleted) and not event.review.approves)
            for event in self.events
        )

    @property
    def usage(self) -> Usage:
        return total_usage(event for node in self.walk() for event in node.events)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def tree(events: Iterable[e.Event]) -> Node:
    """The span `run`. A span lasts from the first to the last event in or under it."""
    nodes: dict[str, Node] = {}

    def reach(span: str, time: float) -> Node:
        parent = reach(span.rpartition("/")[0], time) if "/" in span else None
        if span not in nodes:
            nodes[span] = Node(span, time, time)
            if parent:
                parent.children.append(nodes[span])
        nodes[span].end = max(nodes[span].end, time)
        return nodes[span]

    for event in events:
        reach(event.span, event.time).events.append(event)
    return nodes["run"]
