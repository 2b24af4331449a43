"""Asks a server what it is, which models it has, and what one of them can do."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any

from cli_engineer.config.settings import Api
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Effort
from cli_engineer.core.text import listed
from cli_engineer.errors import UsageError
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.providers import PROVIDERS, Endpoint, Traits, traits_by_name

_WINDOW_FIELDS = ("max_input_tokens", "max_model_len", "max_context_length", "context_length", "context_window")
_OUTPUT_FIELDS = ("max_output_tokens", "max_completion_tokens", "max_tokens")
_SMALL_BELOW = 4_000_000_000  # parameters
_OLLAMA_DEFAULT_WINDOW = 4096
_OLLAMA_EFFORTS = (Effort.NONE, Effort.LOW, Effort.MEDIUM, Effort.HIGH)


@dataclass(frozen=True)
class Discovery:
    """What has been found out about one endpoint."""

    endpoint: Endpoint
    """With the model's name filled in, and the provider that the server turned out to be."""
    traits: Traits
    served: tuple[str, ...] = ()
    """The names of the server's models, if it lists them."""


def discover(endpoint: Endpoint, transport: Transport) -> Discovery:
    if not endpoint.provider.hosted:
        return _ask_own_server(endpoint, transport)
    if endpoint.provider.spends_a_plan:
        return _ask_the_plan(endpoint, transport)
    pages = endpoint.provider.model_pages
    entry = transport.get(f"{pages}/{endpoint.model}") if pages else {}
    return Discovery(endpoint, _as_listed(endpoint.model, entry))


def _ask_the_plan(endpoint: Endpoint, transport: Transport) -> Discovery:
    """The first model that it lists is the default. If it lists none, the first call finds out why."""
    entries = {entry["slug"]: entry for entry in transport.get("/models").get("models") or [] if _at(entry, "slug")}
    offered = tuple(name for name, entry in entries.items() if entry.get("visibility") == "list")
    model = endpoint.model or next(iter(offered), str(PROVIDERS["openai"].default_model))
    return Discovery(replace(endpoint, model=model), _as_listed(model, entries.get(model, {})), offered)


def _ask_own_server(endpoint: Endpoint, transport: Transport) -> Discovery:
    """An address alone does not say which program answers there, but its list of models does."""
    listing = transport.get("/v1/models" if endpoint.provider.api is Api.ANTHROPIC else "/models").get("data")
    served = {entry["id"]: entry for entry in listing or [] if isinstance(entry, dict) and "id" in entry}
    if not endpoint.model:
        endpoint = replace(endpoint, model=_only_model(endpoint, served))
    own_entry = served.get(endpoint.model) or served.get(f"{endpoint.model}:latest") or {}
    entry: Json = own_entry or next(iter(served.values()), {})
    traits = _as_listed(endpoint.model, own_entry)

    name = endpoint.provider.name
    owner = entry.get("owned_by")
    root = endpoint.url.removesuffix("/v1")
    if name in ("llama-server", "local") or owner == "llamacpp":
        traits = _ask_llama_cpp(traits, entry, transport.get(f"{root}/props"))
    elif name == "lmstudio" or owner == "organization_owner":
        traits = _ask_lm_studio(traits, endpoint.model, root, transport)
    elif name == "ollama" or (owner == "library" and transport.get(f"{root}/api/version")):
        traits = _ask_ollama(traits, endpoint.model, root, transport)
        if name == "compatible":
            endpoint = replace(endpoint, provider=PROVIDERS["ollama"])
    if traits.reads_slowly and endpoint.provider.price is None:  # it runs on the user's own machine
        endpoint = replace(endpoint, provider=replace(endpoint.provider, price=PROVIDERS["local"].price))
    return Discovery(endpoint, traits, tuple(served))


def _only_model(endpoint: Endpoint, served: Json) -> str:
    if len(served) == 1:
        return next(iter(served))
    offer = f"It serves {listed(served)}." if served else "It lists none; is the server running?"
    raise UsageError(f"Name a model of {endpoint.url} with --model. {offer}")


def _as_listed(model: str, entry: Json) -> Traits:
    """What the model's name implies, corrected by its entry in a list of models."""
    window = _first_count(entry, _WINDOW_FIELDS)
    traits = replace(traits_by_name(model), window=window, longest_reply=_first_count(entry, _OUTPUT_FIELDS))
    if _at(entry, "capabilities", "effort"):  # as Anthropic describes a model
        efforts = tuple(level for level in Effort if _at(entry, "capabilities", "effort", level, "supported"))
        thinks = _at(entry, "capabilities", "thinking", "types", "adaptive", "supported")
        traits = replace(traits, efforts=efforts, refuses=() if thinks else ("thinking",))
    return traits


def _ask_llama_cpp(traits: Traits, entry: Json, properties: Json) -> Traits:
    if "enable_thinking" in properties.get("chat_template", ""):
        traits = replace(traits, efforts=(Effort.NONE, Effort.LOW), has_a_thinking_switch=True)
    abilities = properties.get("chat_template_caps") or {}
    return replace(
        traits,
        window=_at(properties, "default_generation_settings", "n_ctx"),
        # A template may show the tools and still leave the model's earlier calls out of the conversation.
        native_tools=abilities.get("supports_tools", True) and abilities.get("supports_tool_calls", True),
        template_shows_tools=abilities.get("supports_tools", False) and not abilities.get("supports_tool_calls", True),
        sees_images=_at(properties, "modalities", "vision") is not False,
        small=(_at(entry, "meta", "n_params") or _SMALL_BELOW) < _SMALL_BELOW,
        continues_replies=True,
        slots=properties.get("total_slots"),
        reads_slowly=True,
    )


def _ask_lm_studio(traits: Traits, model: str, root: str, transport: Transport) -> Traits:
    """The window that counts is the one that the model is loaded with."""

    def described() -> Json:
        entries = transport.get(f"{root}/api/v1/models").get("models") or []
        return next((entry for entry in entries if entry.get("key") == model), {})

    entry = described()
    if entry and not entry.get("loaded_instances"):
        transport.post(f"{root}/api/v1/models/load", {"model": model})
        entry = described()
    loaded = _at(entry, "loaded_instances", 0, "config") or {}
    size = re.match(r"([\d.]+)([MB])", entry.get("params_string") or "")
    return replace(
        traits,
        window=loaded.get("context_length"),
        sees_images=_at(entry, "capabilities", "vision") is not False,
        small=size is not None and float(size[1]) * {"M": 1e6, "B": 1e9}[size[2]] < _SMALL_BELOW,
        slots=loaded.get("parallel"),
        reads_slowly=True,
    )


def _ask_ollama(traits: Traits, model: str, root: str, transport: Transport) -> Traits:
    shown = transport.post(f"{root}/api/show", {"model": model})
    facts = shown.get("model_info") or {}
    if abilities := shown.get("capabilities"):
        efforts = (traits.efforts or _OLLAMA_EFFORTS) if "thinking" in abilities else ()
        traits = replace(traits, efforts=efforts, native_tools="tools" in abilities, sees_images="vision" in abilities)
    if shown.get("remote_host") or model.endswith((":cloud", "-cloud")):  # it is never loaded here
        return replace(traits, window=facts.get(f"{facts.get('general.architecture')}.context_length"))

    def loaded_window() -> int | None:
        running = transport.get(f"{root}/api/ps").get("models") or []
        windows = (entry.get("context_length") for entry in running if entry.get("name") in (model, f"{model}:latest"))
        return next(windows, None)

    if not loaded_window():
        transport.post(f"{root}/api/generate", {"model": model, "stream": False})  # with no prompt, it only loads
    parallel = os.environ.get("OLLAMA_NUM_PARALLEL", "")
    return replace(
        traits,
        window=loaded_window() or (_OLLAMA_DEFAULT_WINDOW if shown else None),
        small=(facts.get("general.parameter_count") or _SMALL_BELOW) < _SMALL_BELOW,
        slots=max(int(parallel), 1) if parallel.isdecimal() else 1,
        reads_slowly=True,
    )


def _first_count(entry: Json, fields: tuple[str, ...]) -> int | None:
    return next((entry[field] for field in fields if isinstance(entry.get(field), int) and entry[field] > 0), None)


def _at(value: Any, *path: str | int) -> Any:
    """What lies at the end of a path through JSON, or None."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value
