"""The trace as a tree on a time line. A span opens to show what went in and what came out."""

from collections.abc import Iterator

from cli_engineer import events as e
from cli_engineer.core.text import clip
from cli_engineer.runs.views.narration import narrate
from cli_engineer.runs.views.report.markup import Html, tag
from cli_engineer.runs.views.trace import Node

_LONGEST = 30_000
_OPEN = ("run", "iteration")


def timeline(root: Node) -> Html:
    return tag("div.trace", _span(root, root, 0))


def _span(node: Node, root: Node, depth: int) -> Html:
    whole, usage = max(root.end - root.start, 1e-3), node.usage
    place = f"left:{(node.start - root.start) / whole:.2%};width:{(node.end - node.start) / whole:.2%}"
    row = tag(
        "summary",
        tag("span.name", node.title, style=f"padding-left:{depth}em"),
        tag(
            "span.lane", tag("i.bad" if node.failed else f"i.{'call' if node.kind == 'call' else 'work'}", style=place)
        ),
        tag("span.figure", f"{node.end - node.start:.1f} s"),
        tag("span.figure", f"{usage.total_tokens:,} tokens" if usage.calls else ""),
        tag("span.figure", usage.price if usage.calls else ""),
    )
    texts = [tag("div.io", tag("b", title), tag("pre", clip(text, _LONGEST))) for title, text in _texts(node) if text]
    children = [_span(child, root, depth + 1) for child in node.children]
    return tag("details", row, texts, children, open="open" if node.kind in _OPEN else "")


def _texts(node: Node) -> Iterator[tuple[str, str]]:
    for event in node.events:
        match event:
            case e.ConversationOpened():
                yield from (("Instructions", event.system), ("Input", event.prompt))
            case e.ContextCompressed():
                yield "Input from here on", event.prompt
            case e.ApiCallCompleted(reply=reply):
                calls = [f"{call.name} {call.arguments}" for call in reply.calls]
                yield from (("Reasoning", reply.reasoning), ("Output", "\n".join([reply.text, *calls]).strip()))
            case e.ToolCompleted(output=text) | e.FeedbackGiven(text=text):
                yield "Told to the model", text
            case e.CheckCompleted(result=result):
                yield result.outcome.words.capitalize(), result.output or "(no output)"
            case e.Notice() | e.ApiCallRetried() | e.ArtifactEvent():
                yield "", (narrate(event) or "").strip()
