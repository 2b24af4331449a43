"""Exports a run's spans over OTLP/HTTP. Prompts and replies are not sent."""

from cli_engineer.core.extras import is_installed, missing_extra
from cli_engineer.events import ApiCallCompleted
from cli_engineer.runs.views.trace import SpanNode

_TIMEOUT_SECONDS = 5
_SMALLEST_QUEUE = 2048


def require_extra() -> None:
    if not is_installed("opentelemetry.exporter.otlp.proto.http"):
        raise missing_extra("otel", "`otel_endpoint`")


def export(root: SpanNode, run_name: str, endpoint: str) -> None:
    from opentelemetry import trace
    from opentelemetry.context import Context
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    url = endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    queue_size = max(_SMALLEST_QUEUE, len(list(root.walk())))  # all spans come at once, and none may be dropped
    provider = TracerProvider(resource=Resource.create({"service.name": "cli-engineer", "cli_engineer.run": run_name}))
    exporter = OTLPSpanExporter(url, timeout=_TIMEOUT_SECONDS)
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=queue_size))
    tracer = provider.get_tracer("cli_engineer")

    def send(node: SpanNode, parent: Context) -> None:
        span = tracer.start_span(node.title, parent, start_time=_nanoseconds(node.start))
        span.set_attributes(_attributes(node))
        if node.failed:
            span.set_status(trace.StatusCode.ERROR)
        for child in node.children:
            send(child, trace.set_span_in_context(span))
        span.end(_nanoseconds(node.end))

    send(root, Context())
    provider.shutdown()


def _attributes(node: SpanNode) -> dict[str, str | int | float]:
    attributes: dict[str, str | int | float] = {"cli_engineer.span": node.id}
    for event in node.own_events:
        if isinstance(event, ApiCallCompleted):
            attributes["gen_ai.request.model"] = event.model
            attributes["gen_ai.usage.input_tokens"] = event.usage.input_tokens
            attributes["gen_ai.usage.output_tokens"] = event.usage.output_tokens
            if event.usage.cost is not None:
                attributes["cli_engineer.cost"] = event.usage.cost
    return attributes


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
