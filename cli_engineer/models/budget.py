"""Money: what a call costs, and the budget that stops spending before a call would pass its limit."""

import fcntl
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from cli_engineer.config.settings import Price
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.messages import Usage
from cli_engineer.core.storage import write_atomically
from cli_engineer.errors import BudgetSpent
from cli_engineer.models.providers import PROVIDERS, Endpoint

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

# Sizes of a reply, in tokens.
_SHORTEST_REPLY = 200
_USUAL_REPLY = 4_000
_LONG_REPLY = 32_000
_LONGEST_REPLY = 128_000

_LONGEST_CALL_SECONDS = 600  # an older claim may be a dead worker's, so nobody waits for it
_POLL_SECONDS = 0.05

_CACHE_WRITE_SURCHARGE = 0.25  # of the input price, at the providers that report writes to their cache


@dataclass(frozen=True)
class _Reservation:
    """What is set aside for one call."""

    claim: Usage
    output_limit: int | None
    """None if any reply is affordable."""


class Account(Record):
    """One run's entry in the ledger."""

    spent: Usage
    claims: tuple[Usage, ...] = ()
    """What is reserved for calls that have not finished."""
    time: float = 0
    """When the claims were last posted."""


@dataclass(frozen=True)
class Ledger:
    """`ledger.json` in `folder`, as seen by the run whose account is `name`.

    Through its file, runs in any number of processes share one budget, as the tasks of a batch do.
    """

    folder: Path
    name: str = ""

    @contextmanager
    def accounts(self) -> Iterator[dict[str, Account]]:
        """Every account by its name, under a lock. Changes to the dictionary are saved."""
        path = self.folder / "ledger.json"
        file_format = TypeAdapter(dict[str, Account])
        with path.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            accounts = file_format.validate_json(path.read_bytes()) if path.exists() else {}
            before = dict(accounts)
            yield accounts
            if accounts != before:
                write_atomically(path, file_format.dump_json(accounts))

    def release_claims(self) -> None:
        """Free what runs that died had reserved. Call this only while no run is alive."""
        with self.accounts() as accounts:
            for name, account in accounts.items():
                accounts[name] = account.but(claims=())


class Budget:
    """A run's limits on tokens and money. With a ledger, the limits hold for all the runs that share it."""

    def __init__(
        self, max_tokens: int | None, max_cost: float | None, spent: Usage, ledger: Ledger | None = None
    ) -> None:
        self._max_tokens = max_tokens
        self._max_cost = max_cost
        self._spent = _with_known_cost(spent)
        self._ledger = ledger
        self._claims: list[Usage] = []
        self._lock = threading.Lock()

    @property
    def is_limited(self) -> bool:
        return self._max_tokens is not None or self._max_cost is not None

    def spend(self, usage: Usage) -> None:
        with self._locked_accounts():
            self._spent += _with_known_cost(usage)

    @contextmanager
    def reserve(
        self, input_tokens: int, price: Callable[[Usage], float | None], sleep: Callable[[float], None]
    ) -> Iterator[int | None]:
        """Set aside enough for one call while the block runs, or raise BudgetSpent.

        Yields the most output tokens that are affordable, or None if any reply is.
        """

        def usage_with(output_tokens: int) -> Usage:
            usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens)
            return usage.but(cost=price(usage) or 0.0)

        while (reservation := self._try_to_reserve(usage_with)) is None:
            sleep(_POLL_SECONDS)
        try:
            yield reservation.output_limit
        finally:
            with self._locked_accounts():
                self._claims.remove(reservation.claim)

    def _try_to_reserve(self, usage_with: Callable[[int], Usage]) -> _Reservation | None:
        """None while it is worth waiting for running calls, which mostly use less than they set aside."""
        with self._locked_accounts() as accounts:
            committed = _committed(accounts)
            output = _LONG_REPLY
            while output >= _SHORTEST_REPLY and self._limit_passed_by(committed + usage_with(output)):
                output = int(output * 0.8)
            if output < _USUAL_REPLY and any(map(_has_running_calls, accounts)):
                return None
            if output < _SHORTEST_REPLY:
                flag = self._limit_passed_by(committed + usage_with(_USUAL_REPLY))
                raise BudgetSpent(f"The next call would pass the budget. `cli-engineer resume {flag} MORE` carries on.")
            claim = usage_with(output)
            self._claims.append(claim)
            needs_a_limit = self._limit_passed_by(committed + usage_with(_LONGEST_REPLY))
            return _Reservation(claim, output if needs_a_limit else None)

    def _limit_passed_by(self, usage: Usage) -> str | None:
        """The flag of a limit that this usage would pass."""
        if self._max_tokens is not None and usage.total_tokens > self._max_tokens:
            return "--max-tokens"
        if self._max_cost is not None and (usage.cost or 0) > self._max_cost:
            return "--max-cost"
        return None

    @contextmanager
    def _locked_accounts(self) -> Iterator[list[Account]]:
        """Our account and every other run's. Ours is posted to the ledger as it stands after the block."""
        with self._lock:
            if self._ledger is None:
                yield [self._own_account()]
                return
            with self._ledger.accounts() as accounts:
                others = [account for name, account in accounts.items() if name != self._ledger.name]
                yield [self._own_account(), *others]
                accounts[self._ledger.name] = self._own_account()

    def _own_account(self) -> Account:
        posted = time.time() if self._claims else 0
        return Account(spent=self._spent, claims=tuple(self._claims), time=posted)


def _with_known_cost(usage: Usage) -> Usage:
    """An unknown cost counts as none here, since `--max-cost` is refused for a model that has no price."""
    return usage.but(cost=usage.cost or 0.0)


def _committed(accounts: Sequence[Account]) -> Usage:
    """All that is spent or set aside."""
    total = Usage()
    for account in accounts:
        total += sum(account.claims, account.spent)
    return total


def _has_running_calls(account: Account) -> bool:
    return bool(account.claims) and account.time > time.time() - _LONGEST_CALL_SECONDS


class Pricing:
    """The prices of one model."""

    def __init__(self, endpoint: Endpoint, own_prices: Mapping[str, Price]) -> None:
        self._endpoint = endpoint
        self._own_price = own_prices.get(str(endpoint)) or own_prices.get(endpoint.model) or endpoint.provider.price

    def cost(self, usage: Usage) -> float | None:
        """In US dollars. An unknown price gives None, and never 0."""
        if self._own_price:
            return _cost_at(self._own_price, usage)
        calculation = self._look_up(usage) if self._listing else None
        return float(calculation.total_price) if calculation else None

    @property
    def listed_window(self) -> int | None:
        """The model's context window, which the price list also knows."""
        return self._listing.model.context_window if self._listing else None

    @cached_property
    def _listing(self) -> "PriceCalculation | None":
        provider = self._endpoint.provider
        is_the_users_own_server = provider.price == PROVIDERS["local"].price
        return None if is_the_users_own_server or provider.spends_a_plan else self._look_up(Usage())

    def _look_up(self, usage: Usage) -> "PriceCalculation | None":
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=max(usage.input_tokens, usage.cached_tokens + usage.cache_write_tokens),
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
        )
        model = self._endpoint.model
        if price_list := self._endpoint.provider.price_list:
            with suppress(LookupError):
                return genai_prices.calc_price(counts, model, provider_id=price_list)
            return None
        with suppress(LookupError):
            return genai_prices.calc_price(counts, model, provider_api_url=self._endpoint.url)
        with suppress(LookupError):  # a gateway is taken to charge what the model's maker does
            return genai_prices.calc_price(counts, model)
        return None


def _cost_at(price: Price, usage: Usage) -> float:
    cached_price = price.input if price.cached is None else price.cached
    uncached = (usage.input_tokens - usage.cached_tokens) * price.input
    cached = usage.cached_tokens * cached_price
    cache_writes = usage.cache_write_tokens * _CACHE_WRITE_SURCHARGE * price.input
    output = usage.output_tokens * price.output
    return (uncached + cached + cache_writes + output) / 1e6
