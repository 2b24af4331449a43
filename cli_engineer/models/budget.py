"""Stops spending before the call that would pass a limit, counting the calls that are still running."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from cli_engineer.core.records.usage import Usage
from cli_engineer.errors import BudgetSpent
from cli_engineer.models.ledger import Account, Ledger

# Sizes of a reply, in tokens.
_SHORTEST_REPLY = 200
_USUAL_REPLY = 4_000
_LONG_REPLY = 32_000
_LONGEST_REPLY = 128_000

_LONGEST_CALL_SECONDS = 600  # an older claim may be a dead worker's, so nobody waits for it
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class _Reservation:
    """What is set aside for one call."""

    claim: Usage
    output_limit: int | None
    """None if any reply is affordable."""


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
