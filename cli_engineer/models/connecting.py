"""Opens a connection to an endpoint, with all that is known about its model."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from cli_engineer.config.services import Api
from cli_engineer.config.settings import Settings
from cli_engineer.core.records.messages import Profile
from cli_engineer.core.shares import Share
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.connection import Connection, WindowSource
from cli_engineer.models.discovery import discover
from cli_engineer.models.pricing import Pricing
from cli_engineer.models.providers import Endpoint
from cli_engineer.models.traits import Traits

_WORKING_WINDOW = 200_000  # beyond this prices rise and attention fades, so a larger window has to be asked for
_ASSUMED_HOSTED_WINDOW = 128_000
_ASSUMED_LOCAL_WINDOW = 32_000
_LEAST_USEFUL_WINDOW = 16_000
_USUAL_OUTPUT_LIMIT = 32_000
_DRAFTS_OF_A_SMALL_MODEL = 6
_HOW_TO_WIDEN_THE_WINDOW = {
    "ollama": "Start it with OLLAMA_CONTEXT_LENGTH=32768",
    "lmstudio": "Load the model with a context length of 32768",
}
# Of the window. A server on the user's machine would let a model that repeats itself go on for hours.
_LONGEST_LOCAL_REPLY = Share(1, 4)
_LONGEST_SMALL_REPLY = Share(1, 4, at_most=2048)


def connect(endpoint: Endpoint, settings: Settings, cleanup: ExitStack, notice: Callable[[str], None]) -> Connection:
    """The embedded model is started here, and runs until `cleanup` closes."""
    if endpoint.provider.name == "local":
        from cli_engineer.models.local.server import serve

        endpoint = cleanup.enter_context(serve(endpoint, settings.context_window, notice))
    transport = Transport(endpoint, settings.reply_timeout)
    found = discover(replace(endpoint, url=transport.url), transport)
    endpoint = found.endpoint
    pricing = Pricing(endpoint, settings.prices)
    window, window_source = _window(endpoint, settings, found.traits, pricing)
    traits = _with_an_output_limit(found.traits, endpoint, window)
    transport.reads_slowly = traits.reads_slowly

    remedy = _HOW_TO_WIDEN_THE_WINDOW.get(endpoint.provider.name)
    if remedy and traits.window and traits.window < _LEAST_USEFUL_WINDOW:
        notice(f"{endpoint.provider.name} gives this model {traits.window:,} tokens. {remedy} for real work.")
    is_small = traits.small if settings.profile == "auto" else settings.profile == "small"
    profile = Profile(
        name=str(endpoint),
        window=window,
        native_tools=traits.native_tools and not settings.text_tools,
        sees_images=traits.sees_images,
        small=is_small,
        drafts=_DRAFTS_OF_A_SMALL_MODEL if is_small else 1,
        echoes=traits.small,
        continues_replies=traits.continues_replies,
        slots=traits.slots,
    )
    return Connection(endpoint, transport, traits, profile, pricing, window_source, found.served)


def _window(endpoint: Endpoint, settings: Settings, traits: Traits, pricing: Pricing) -> tuple[int, WindowSource]:
    if chosen := settings.context_window or endpoint.provider.window:
        return chosen, WindowSource.SETTINGS
    if traits.window:
        return min(traits.window, _WORKING_WINDOW), WindowSource.SERVER
    if listed := pricing.listed_window:
        return min(listed, _WORKING_WINDOW), WindowSource.PRICE_LIST
    return _ASSUMED_HOSTED_WINDOW if endpoint.provider.hosted else _ASSUMED_LOCAL_WINDOW, WindowSource.ASSUMED


def _with_an_output_limit(traits: Traits, endpoint: Endpoint, window: int) -> Traits:
    if traits.reads_slowly:
        share = _LONGEST_SMALL_REPLY if traits.small else _LONGEST_LOCAL_REPLY
        return replace(traits, output_limit=share.of(window))
    if endpoint.provider.needs_an_output_limit or endpoint.provider.api is Api.ANTHROPIC:
        return replace(traits, output_limit=traits.output_limit or _USUAL_OUTPUT_LIMIT)
    return traits
