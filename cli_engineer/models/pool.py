"""Opens each model once, however many roles, runs or chat turns use it."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Self

from cli_engineer.config.sources import Configuration
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.usage import Usage
from cli_engineer.errors import UsageError
from cli_engineer.models.adapters.clients import import_in_the_background
from cli_engineer.models.budget import Budget
from cli_engineer.models.connecting import connect
from cli_engineer.models.connection import Connection
from cli_engineer.models.endpoints import choose_endpoint
from cli_engineer.models.gateway import Gateway
from cli_engineer.models.ledger import Ledger
from cli_engineer.models.providers import Endpoint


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
        with self._lock:
            if endpoint not in self._open:
                self._open[endpoint] = connect(endpoint, self._settings, self._cleanup, notice)
        connection = self._open[endpoint]
        if self._settings.max_cost and connection.pricing.cost(Usage()) is None:
            advice = f'Set prices."{connection.endpoint.model}" in your settings, or use --max-tokens.'
            raise UsageError(f"--max-cost needs a price for {connection.endpoint}, and none is known. {advice}")
        return connection
