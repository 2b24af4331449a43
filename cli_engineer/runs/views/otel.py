"""Exports a run's spans over OTLP/HTTP. Prompts, replies and commands are not sent."""

from collections.abc import Container

from cli_engineer.core.extras import is_installed, missing_extra
from cli_engineer.core.network import is_loopback
from cli_engineer.events import ApiCallCompleted, ToolStarted
from cli_engineer.models.providers import PROVIDERS
from cli_engineer.runs.views.trace import SpanNode

_Attributes = dict[str, str | int | float]

_TIMEOUT_SECONDS = 5
_SMALLEST_QUEUE = 2048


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
