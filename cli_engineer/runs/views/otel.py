"""Exports a run's spans over OTLP/HTTP. Prompts and replies stay home."""

from cli_engineer.core.extras import is_installed, missing_extra
from cli_engineer.events import ApiCallCompleted
from cli_engineer.runs.views.trace import Node


def require() -> None:
    if not is_installed("opentelemetry.exporter.otlp.proto.http"):
        raise missing_extra("otel", "`otel_endpoint`")


def export(root: Node, run: str, endpoint: str) -> None:
    from opentelemetry import trace
    from opentelemetry.context import Context
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=Resource.create({"service.name": "cli-engineer", "cli_engineer.run": run}))
    exporter = OTLPSpanExporter(endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces", timeout=5)
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=max(2048, len(list(root.walk())))))
    tracer = provider.get_tracer("cli_engineer")

    def send(node: Node, parent: Context) -> None:
        span = tracer.start_span(node.title, parent, start_time=int(node.start * 1e9))
        span.set_attribute("cli_engineer.span", node.id)
        for call in (event for event in node.events if isinstance(event, ApiCallCompleted)):
            span.set_attribute("gen_ai.request.model", call.model)
            span.set_attribute("gen_ai.usage.input_tokens", call.usage.input_tokens)
            span.set_attribute("gen_ai.usage.output_tokens", call.usage.output_tokens)
            if call.usage.cost is not None:
                span.set_attribute("cli_engineer.cost", call.usage.cost)
        if node.failed:
            span.set_status(trace.StatusCode.ERROR)
        for child in node.children:
            send(child, trace.set_span_in_context(span))
        span.end(int(node.end * 1e9))

    send(root, Context())
    provider.shutdown()
