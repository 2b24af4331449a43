"""Opens each model once, however many roles, runs or chat turns use it."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Self

from cli_engineer.config.account import Account
from cli_engineer.config.settings import Api, Settings
from cli_engineer.config.sources import Configuration
from cli_engineer.core.records.messages import Profile, Role, Usage
from cli_engineer.core.text import Share
from cli_engineer.errors import UsageError
from cli_engineer.models.adapters.clients import import_in_the_background
from cli_engineer.models.adapters.transport import Transport
from cli_engineer.models.budget import Budget, Ledger, Pricing
from cli_engineer.models.connection import Connection, WindowSource
from cli_engineer.models.discovery import discover
from cli_engineer.models.endpoints import choose_endpoint
from cli_engineer.models.gateway import Gateway
from cli_engineer.models.providers import PLAN_USAGE_PAGE, Endpoint, Traits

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


class ModelPool:
    """The connections that the settings call for. Use it in a `with` block, whose end stops an embedded model."""

    def __init__(self, configuration: Configuration) -> None:
        """Raises UsageError for a wrong model name or a missing key. Nothing is opened yet."""
        self.configure(configuration)
        import_in_the_background(self.endpoints.values())
        self._open: dict[Endpoint, Connection] = {}
        self._cleanup = ExitStack()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def configure(self, configuration: Configuration) -> None:
        """Later gateways go by these settings. Models that are open stay open, and after an error nothing changes."""
        settings = configuration.settings
        choose = partial(choose_endpoint, settings=settings, credentials=configuration.credentials)
        endpoints = {role: choose(settings.model_for(role)) for role in Role}
        self._fallback = choose(settings.fallback_model) if settings.fallback_model else None
        self.endpoints = endpoints
        self._settings = settings

    @property
    def has_a_model_to_load(self) -> bool:
        """Whether the next gateway has to start an embedded model, and perhaps download it first."""
        return any(
            endpoint.provider.name == "local" and endpoint not in self._open for endpoint in self.endpoints.values()
        )

    def gateway(self, notice: Callable[[str], None], spent: Usage, ledger: Ledger | None = None) -> Gateway:
        """A gateway with a budget of its own, of which `spent` is gone already."""
        connections = {role: self._connection(endpoint, notice) for role, endpoint in self.endpoints.items()}
        fallback = self._connection(self._fallback, notice) if self._fallback else None
        budget = Budget(self._settings.max_tokens, self._settings.max_cost, spent, ledger)
        return Gateway(connections, fallback, budget, self._settings)

    def _connection(self, endpoint: Endpoint, notice: Callable[[str], None]) -> Connection:
        if self._settings.max_cost and endpoint.provider.spends_a_plan:
            advice = f"Use --max-tokens, or set a limit at {PLAN_USAGE_PAGE}."
            raise UsageError(f"--max-cost has no price to go by on a ChatGPT plan. {advice}")
        with self._lock:
            if endpoint not in self._open:
                self._open[endpoint] = _connect(endpoint, self._settings, self._cleanup, notice)
        connection = self._open[endpoint]
        if self._settings.max_cost and connection.pricing.cost(Usage()) is None:
            advice = f'Set prices."{connection.endpoint.model}" in your settings, or use --max-tokens.'
            raise UsageError(f"--max-cost needs a price for {connection.endpoint}, and none is known. {advice}")
        return connection


def _connect(endpoint: Endpoint, settings: Settings, cleanup: ExitStack, notice: Callable[[str], None]) -> Connection:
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

    if endpoint.provider.spends_a_plan:
        notice(f"{endpoint} spends the ChatGPT plan of {Account.stored().owner}.")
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
