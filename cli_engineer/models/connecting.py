"""Opens a connection to an endpoint, and finds out what its model can do."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import assert_never

from cli_engineer.config.settings import Settings
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Profile
from cli_engineer.core.text import listed
from cli_engineer.errors import UsageError
from cli_engineer.models.adapters.anthropic_messages import AnthropicAdapter
from cli_engineer.models.adapters.chat_completions import ChatCompletionsAdapter
from cli_engineer.models.adapters.protocol import Adapter
from cli_engineer.models.adapters.responses import ResponsesAdapter
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.connection import Connection
from cli_engineer.models.pricing import Pricing
from cli_engineer.models.providers import PROVIDERS, Api, Endpoint

_SMALL_BELOW = 4_000_000_000  # parameters
_WORKING_WINDOW = 200_000  # beyond this prices rise and attention fades, so a larger window has to be asked for
_ASSUMED_HOSTED_WINDOW = 128_000
_ASSUMED_LOCAL_WINDOW = 32_000
_OLLAMA_DEFAULT_WINDOW = 4096
_LEAST_USEFUL_WINDOW = 16_000


@dataclass(frozen=True)
class _ServerFacts:
    """What a server says about a model. The fields after `window` are those of a Profile."""

    endpoint: Endpoint
    """With the model's name filled in, and the provider that the server turned out to be."""
    window: int | None = None
    native_tools: bool = True
    small: bool = False
    continues_replies: bool = False
    slots: int | None = None


def connect(endpoint: Endpoint, settings: Settings, cleanup: ExitStack, notice: Callable[[str], None]) -> Connection:
    """The embedded model is started here, and runs until `cleanup` closes."""
    if endpoint.provider.name == "local":
        from cli_engineer.models.local.server import serve

        endpoint = cleanup.enter_context(serve(endpoint, settings.context_window, notice))
    transport = Transport(endpoint, settings.reply_timeout)
    facts = _ask_hosted(endpoint, transport) if endpoint.provider.hosted else _ask_own_server(endpoint, transport)
    endpoint = facts.endpoint
    pricing = Pricing(endpoint, settings.prices)

    assumed_window = _ASSUMED_HOSTED_WINDOW if endpoint.provider.hosted else _ASSUMED_LOCAL_WINDOW
    window = facts.window or pricing.listed_window or assumed_window
    if endpoint.provider.name == "ollama" and window < _LEAST_USEFUL_WINDOW:
        notice(f"Ollama gives this model {window:,} tokens. Start it with OLLAMA_CONTEXT_LENGTH=32768 for real work.")
    profile = Profile(
        name=str(endpoint),
        window=settings.context_window or min(window, _WORKING_WINDOW),
        native_tools=facts.native_tools and not settings.text_tools,
        small=facts.small if settings.profile == "auto" else settings.profile == "small",
        continues_replies=facts.continues_replies,
        slots=facts.slots,
    )
    return Connection(endpoint, _adapter(endpoint, transport), profile, pricing)


def _adapter(endpoint: Endpoint, transport: Transport) -> Adapter:
    match endpoint.provider.api:
        case Api.CHAT:
            return ChatCompletionsAdapter(endpoint, transport)
        case Api.RESPONSES:
            return ResponsesAdapter(endpoint, transport)
        case Api.ANTHROPIC:
            return AnthropicAdapter(endpoint, transport)
        case _:
            assert_never(endpoint.provider.api)


def _ask_hosted(endpoint: Endpoint, transport: Transport) -> _ServerFacts:
    if endpoint.provider.api is not Api.ANTHROPIC:
        return _ServerFacts(endpoint)
    return _ServerFacts(endpoint, window=transport.get(f"/v1/models/{endpoint.model}").get("max_input_tokens"))


def _ask_own_server(endpoint: Endpoint, transport: Transport) -> _ServerFacts:
    """An address alone does not say which program answers there, but its list of models does."""
    listing = transport.get("/models").get("data") or []
    served = {model["id"]: model for model in listing if "id" in model}
    if not endpoint.model:
        endpoint = replace(endpoint, model=_only_model(endpoint, served))
    any_model: Json = next(iter(served.values()), {})
    entry = served.get(endpoint.model) or served.get(f"{endpoint.model}:latest") or any_model
    owner = entry.get("owned_by")
    root = endpoint.url.removesuffix("/v1")

    if endpoint.provider.name == "ollama" or (owner == "library" and transport.get(f"{root}/api/version")):
        return _ask_ollama(endpoint, root, transport)
    if endpoint.provider.name in ("llama-server", "local") or owner == "llamacpp":
        return _ask_llama_cpp(endpoint, entry, transport.get(f"{root}/props"))
    own_entry = served.get(endpoint.model, {})
    return _ServerFacts(endpoint, window=own_entry.get("max_model_len") or own_entry.get("context_length"))


def _only_model(endpoint: Endpoint, served: Json) -> str:
    if len(served) == 1:
        return next(iter(served))
    offer = f"It serves {listed(served)}." if served else "It lists none; is the server running?"
    raise UsageError(f"Name a model of {endpoint.url} with --model. {offer}")


def _ask_llama_cpp(endpoint: Endpoint, entry: Json, properties: Json) -> _ServerFacts:
    parameters = (entry.get("meta") or {}).get("n_params", _SMALL_BELOW)
    return _ServerFacts(
        replace(endpoint, provider=replace(endpoint.provider, free=True)),
        window=properties.get("default_generation_settings", {}).get("n_ctx"),
        native_tools=properties.get("chat_template_caps", {}).get("supports_tools", True),
        small=parameters < _SMALL_BELOW,
        continues_replies=True,
        slots=properties.get("total_slots"),
    )


def _ask_ollama(endpoint: Endpoint, root: str, transport: Transport) -> _ServerFacts:
    """Ollama states a model's window only once the model is loaded."""

    def loaded_window() -> int | None:
        for running in transport.get(f"{root}/api/ps").get("models") or []:
            if running.get("name") in (endpoint.model, f"{endpoint.model}:latest"):
                window: int | None = running.get("context_length")
                return window
        return None

    if not loaded_window():
        transport.post(f"{root}/api/generate", {"model": endpoint.model, "stream": False})  # no prompt: it only loads
    window = loaded_window() or _OLLAMA_DEFAULT_WINDOW
    return _ServerFacts(replace(endpoint, provider=PROVIDERS["ollama"]), window=window)
