"""Turns a model's name into a model that answers, and finds out what it can do."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import assert_never

from cli_engineer.config.settings import Settings
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Profile
from cli_engineer.core.text import listed
from cli_engineer.errors import UsageError
from cli_engineer.models.adapters.anthropic_messages import AnthropicModel
from cli_engineer.models.adapters.chat_completions import ChatModel
from cli_engineer.models.adapters.protocol import Model
from cli_engineer.models.adapters.responses import ResponsesModel
from cli_engineer.models.adapters.text_tools import TextTools
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.pricing import Tariff
from cli_engineer.models.providers import PROVIDERS, Api, Endpoint

_SMALL_BELOW = 4_000_000_000  # parameters
_WORKING_WINDOW = 200_000  # beyond this prices rise and attention fades, so a larger window has to be asked for
_OLLAMA_DEFAULT_WINDOW = 4096


@dataclass
class Connection:
    """A model and what has been learned about it. `profile` is replaced as the run learns more."""

    endpoint: Endpoint
    adapter: Model
    profile: Profile
    tariff: Tariff
    has_answered: bool = False

    @property
    def model(self) -> Model:
        return self.adapter if self.profile.native_tools else TextTools(self.adapter)


def connect(endpoint: Endpoint, settings: Settings, cleanup: ExitStack, notice: Callable[[str], None]) -> Connection:
    if endpoint.provider.name == "local":
        from cli_engineer.models.local.server import serve

        endpoint = cleanup.enter_context(serve(endpoint, settings.context_window, notice))
    transport = Transport(endpoint, settings.reply_timeout)
    facts: Json = {}
    if not endpoint.provider.hosted:
        endpoint, facts = _ask_server(endpoint, transport)
    elif endpoint.provider.api is Api.ANTHROPIC:
        facts = {"window": transport.get(f"/v1/models/{endpoint.model}").get("max_input_tokens")}
    tariff = Tariff(endpoint, settings.prices)
    found = facts.get("window") or tariff.window or (128_000 if endpoint.provider.hosted else 32_000)
    facts["window"] = settings.context_window or min(found, _WORKING_WINDOW)
    if endpoint.provider.name == "ollama" and found < 16_000:
        notice(f"Ollama gives this model {found:,} tokens. Start it with OLLAMA_CONTEXT_LENGTH=32768 for real work.")
    if settings.profile != "auto":
        facts["small"] = settings.profile == "small"
    if settings.text_tools:
        facts["native_tools"] = False
    return Connection(endpoint, _adapter(endpoint, transport), Profile(name=str(endpoint), **facts), tariff)


def _adapter(endpoint: Endpoint, transport: Transport) -> Model:
    match endpoint.provider.api:
        case Api.CHAT:
            return ChatModel(endpoint, transport)
        case Api.RESPONSES:
            return ResponsesModel(endpoint, transport)
        case Api.ANTHROPIC:
            return AnthropicModel(endpoint, transport)
        case _:
            assert_never(endpoint.provider.api)


def _ask_server(endpoint: Endpoint, transport: Transport) -> tuple[Endpoint, Json]:
    served = {model["id"]: model for model in transport.get("/models").get("data") or [] if "id" in model}
    if not endpoint.model:
        if len(served) != 1:
            offer = f"It serves {listed(served)}." if served else "It lists none; is the server running?"
            raise UsageError(f"Name a model of {endpoint.url} with --model. {offer}")
        endpoint = replace(endpoint, model=next(iter(served)))
    entry: Json = (
        served.get(endpoint.model) or served.get(f"{endpoint.model}:latest") or next(iter(served.values()), {})
    )
    root, owner = endpoint.url.removesuffix("/v1"), entry.get("owned_by")
    if endpoint.provider.name == "ollama" or (owner == "library" and transport.get(f"{root}/api/version")):
        endpoint = replace(endpoint, provider=PROVIDERS["ollama"])
        return endpoint, {"window": _ollama_window(root, endpoint.model, transport)}
    if endpoint.provider.name in ("llama-server", "local") or owner == "llamacpp":
        props = transport.get(f"{root}/props")
        return replace(endpoint, provider=replace(endpoint.provider, free=True)), {
            "window": props.get("default_generation_settings", {}).get("n_ctx"),
            "native_tools": props.get("chat_template_caps", {}).get("supports_tools", True),
            "small": (entry.get("meta") or {}).get("n_params", _SMALL_BELOW) < _SMALL_BELOW,
            "continues_replies": True,
            "slots": props.get("total_slots"),
        }
    own = served.get(endpoint.model, {})
    return endpoint, {"window": own.get("max_model_len") or own.get("context_length")}


def _ollama_window(root: str, model: str, transport: Transport) -> int:
    """Ollama drops what does not fit without a word, and states a model's window only once it is loaded."""

    def stated() -> int | None:
        running = transport.get(f"{root}/api/ps").get("models") or []
        return next((m.get("context_length") for m in running if m.get("name") in (model, f"{model}:latest")), None)

    if not stated():
        transport.post(f"{root}/api/generate", {"model": model, "stream": False})  # no prompt: this only loads it
    return stated() or _OLLAMA_DEFAULT_WINDOW
