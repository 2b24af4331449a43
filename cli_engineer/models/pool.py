"""Opens each model once, however many roles, runs or chat turns use it."""

import threading
from collections.abc import Callable
from contextlib import ExitStack

from cli_engineer.config.sources import Configuration
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.usage import Usage
from cli_engineer.errors import UsageError
from cli_engineer.models.budget import Budget, Ledger
from cli_engineer.models.connection import Connection, connect
from cli_engineer.models.gateway import Gateway
from cli_engineer.models.providers import Endpoint, choose


class ModelPool(ExitStack):
    """Closing it stops an embedded model."""

    def __init__(self, configuration: Configuration) -> None:
        super().__init__()
        settings, credentials = configuration.settings, configuration.credentials
        self._settings = settings
        self._endpoints = {role: choose(settings.model_for(role), settings, credentials) for role in Role}
        self._fallback = choose(settings.fallback_model, settings, credentials) if settings.fallback_model else None
        self._open: dict[Endpoint, Connection] = {}
        self._lock = threading.Lock()

    def gateway(self, notice: Callable[[str], None], spent: Usage, ledger: Ledger | None = None) -> Gateway:
        roles = {role: self._connection(endpoint, notice) for role, endpoint in self._endpoints.items()}
        fallback = self._connection(self._fallback, notice) if self._fallback else None
        budget = Budget(self._settings.max_tokens, self._settings.max_cost, spent.but(cost=spent.cost or 0.0), ledger)
        return Gateway(roles, fallback, budget, self._settings)

    def _connection(self, endpoint: Endpoint, notice: Callable[[str], None]) -> Connection:
        with self._lock:
            if endpoint not in self._open:
                self._open[endpoint] = connect(endpoint, self._settings, self, notice)
        connection = self._open[endpoint]
        if self._settings.max_cost and connection.tariff.cost(Usage()) is None:
            advice = f'Set prices."{connection.endpoint.model}" in your settings, or use --max-tokens.'
            raise UsageError(f"--max-cost needs a price for {connection.endpoint}, and none is known. {advice}")
        return connection
