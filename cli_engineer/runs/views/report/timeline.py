"""The trace as rows on a time line. A row opens to show what went into its span and what came out."""

from collections.abc import Iterator
from dataclasses import dataclass

from cli_engineer import events
from cli_engineer.core.bus import BaseEvent
from cli_engineer.runs.views.narration import narrate
from cli_engineer.runs.views.trace import SpanNode

_SHORTEST_RUN = 0.001  # seconds, so that nothing is divided by zero


@dataclass(frozen=True)
class Row:
    """One span on the time line."""

    node: SpanNode
    style: str
    """The CSS class of its bar."""
    position: str
    """The CSS that places its bar."""
    starts_open: bool
    texts: list[tuple[str, str]]
    """Each with its title."""
    children: list["Row"]


def timeline(root: SpanNode) -> Row:
    whole = max(root.seconds, _SHORTEST_RUN)

    def row(node: SpanNode) -> Row:
        return Row(
            node=node,
            style=_style(node),
            position=f"left:{(node.start - root.start) / whole:.2%};width:{node.seconds / whole:.2%}",
            starts_open=node.has(events.TaskStarted, events.IterationStarted),
            texts=[(title, text) for event in node.own_events for title, text in _texts(event) if text],
            children=[row(child) for child in node.children],
        )

    return row(root)


def _style(node: SpanNode) -> str:
    if node.failed:
        return "bad"
    if node.has(events.ApiCallStarted, events.ApiCallCompleted):
        return "call"
    return "work"


def _texts(event: BaseEvent) -> Iterator[tuple[str, str]]:
    match event:
        case events.ConversationOpened():
            yield "Instructions", event.system
            yield "Input", event.prompt
        case events.ContextCompressed():
            yield "Input from here on", event.prompt
        case events.ApiCallCompleted(reply=reply):
            calls = [f"{call.name} {call.arguments}" for call in reply.calls]
            yield "Reasoning", reply.reasoning
            yield "Output", "\n".join([reply.text, *calls]).strip()
        case events.ToolCompleted(output=text) | events.FeedbackGiven(text=text):
            yield "Told to the model", text
        case events.CheckCompleted(result=result):
            yield result.outcome.words.capitalize(), result.output or "(no output)"
        case events.Notice() | events.ApiCallRetried() | events.ArtifactEvent():
            yield "", narrate(event).strip()
