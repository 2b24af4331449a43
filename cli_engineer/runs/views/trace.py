"""The event stream as a tree of spans, and its export over OTLP/HTTP. Prompts, replies and commands are not sent."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from cli_engineer import events
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.network import is_loopback
from cli_engineer.core.records.checks import Phase
from cli_engineer.core.records.messages import Usage
from cli_engineer.core.text import one_line
from cli_engineer.errors import is_installed, missing_extra
from cli_engineer.events import ApiCallCompleted, ToolStarted
from cli_engineer.models.providers import PROVIDERS
from cli_engineer.runs.views.narration import describe_call
from cli_engineer.runs.views.overview import total_usage

_Attributes = dict[str, str | int | float]

_TIMEOUT_SECONDS = 5
_SMALLEST_QUEUE = 2048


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


def require_extra() -> None:
    if not is_installed("opentelemetry.exporter.otlp.proto.http"):
        raise missing_extra("otel", "`otel_endpoint`")


def export(root: SpanNode, run_name: str, endpoint: str, own_providers: Container[str]) -> None:
    """`own_providers` holds the names of the user's `endpoints`."""
    import requests
    from opentelemetry import trace
    from opentelemetry.context import Context
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    url = endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    queue_size = max(_SMALLEST_QUEUE, len(list(root.walk())))  # all spans come at once, and none may be dropped
    provider = TracerProvider(resource=Resource.create({"service.name": "cli-engineer", "cli_engineer.run": run_name}))
    session = requests.Session()
    session.trust_env = not is_loopback(url)  # which would send it to a proxy
    exporter = OTLPSpanExporter(url, timeout=_TIMEOUT_SECONDS, session=session)
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=queue_size))
    tracer = provider.get_tracer("cli_engineer")

    def send(node: SpanNode, parent: Context) -> None:
        name, attributes = _described(node, own_providers)
        kind = trace.SpanKind.CLIENT if node.has(ApiCallCompleted) else trace.SpanKind.INTERNAL
        span = tracer.start_span(name, parent, kind, start_time=_nanoseconds(node.start))
        span.set_attributes({"cli_engineer.span": node.id, **attributes})
        if node.failed:
            span.set_status(trace.StatusCode.ERROR)
        for child in node.children:
            send(child, trace.set_span_in_context(span))
        span.end(_nanoseconds(node.end))

    send(root, Context())
    provider.shutdown()


def _described(node: SpanNode, own_providers: Container[str]) -> tuple[str, _Attributes]:
    """Its name and attributes, by OpenTelemetry's conventions for generative AI where they apply."""
    for event in node.own_events:
        match event:
            case ApiCallCompleted():
                return _a_model_call(event, own_providers)
            case ToolStarted():
                tool = event.call.name
                return f"execute_tool {tool}", {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
    label = node.id.rpartition("/")[2]
    return label.partition(":")[0], {}


def _a_model_call(event: ApiCallCompleted, own_providers: Container[str]) -> tuple[str, _Attributes]:
    provider, _, model = event.model.partition(":")
    if not model or (provider not in PROVIDERS and provider not in own_providers):
        provider = "compatible"
        model = event.model
    if provider in PROVIDERS:
        provider = PROVIDERS[provider].telemetry_name or provider
    usage = event.usage
    attributes: _Attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
    }
    if usage.cost is not None:
        attributes["cli_engineer.cost"] = usage.cost
    return f"chat {model}", attributes


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
