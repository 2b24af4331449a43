"""Stops spending before the call that would pass a limit, counting the calls in flight."""

import fcntl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.storage import write_atomically
from cli_engineer.errors import BudgetSpent

_SHORTEST_REPLY, _USUAL_REPLY, _LONG_REPLY = 200, 4_000, 32_000
_LONGEST_CALL = 600  # seconds; a claim older than this may be a dead worker's, so nobody waits for it


class Account(Record):
    spent: Usage
    claims: tuple[Usage, ...] = ()
    """Set aside for calls in flight."""
    time: float = 0


@dataclass(frozen=True)
class Ledger:
    """A file through which runs in any number of processes share one budget."""

    folder: Path
    name: str

    @contextmanager
    def accounts(self) -> Iterator[dict[str, Account]]:
        """By run, under a lock. What is put into the mapping is saved."""
        path, form = self.folder / "ledger.json", TypeAdapter(dict[str, Account])
        with path.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            accounts = form.validate_json(path.read_bytes()) if path.exists() else {}
            before = dict(accounts)
            yield accounts
            if accounts != before:
                write_atomically(path, form.dump_json(accounts))

    def release_all(self) -> None:
        """For when no run is alive."""
        with self.accounts() as accounts:
            accounts |= {name: account.but(claims=()) for name, account in accounts.items()}


class Budget:
    def __init__(
        self, max_tokens: int | None, max_cost: float | None, spent: Usage, ledger: Ledger | None = None
    ) -> None:
        self._max_tokens, self._max_cost, self._spent, self._ledger = max_tokens, max_cost, spent, ledger
        self._claims: list[Usage] = []
        self._lock = threading.Lock()

    @property
    def is_limited(self) -> bool:
        return self._max_tokens is not None or self._max_cost is not None

    def spend(self, usage: Usage) -> None:
        with self._accounts():
            self._spent += usage.but(cost=usage.cost or 0.0)

    @contextmanager
    def call(
        self, tokens: int, cost: Callable[[Usage], float | None], pause: Callable[[float], None]
    ) -> Iterator[int | None]:
        """Set aside enough for a call of `tokens`. Yields its output limit, or None if any reply is affordable."""

        def priced(output: int) -> Usage:
            usage = Usage(input_tokens=tokens, output_tokens=output)
            return usage.but(cost=cost(usage) or 0.0)

        while (reserved := self._reserve(priced)) is None:
            pause(0.05)
        claim, limit = reserved
        try:
            yield limit
        finally:
            with self._accounts():
                self._claims.remove(claim)

    def _reserve(self, priced: Callable[[int], Usage]) -> tuple[Usage, int | None] | None:
        """None while it is worth waiting for calls in flight, which mostly use less than they set aside."""
        with self._accounts() as accounts:
            used = sum((usage for account in accounts for usage in (account.spent, *account.claims)), Usage())
            output = _LONG_REPLY
            while output >= _SHORTEST_REPLY and self._passed(used + priced(output)):
                output = output * 4 // 5
            if output < _USUAL_REPLY and any(a.claims and a.time > time.time() - _LONGEST_CALL for a in accounts):
                return None
            if output < _SHORTEST_REPLY:
                flag = self._passed(used + priced(_SHORTEST_REPLY * 2))
                raise BudgetSpent(f"The next call would pass the budget. `cli-engineer resume {flag} MORE` carries on.")
            self._claims.append(priced(output))
            return self._claims[-1], output if self._passed(used + priced(4 * _LONG_REPLY)) else None

    def _passed(self, usage: Usage) -> str | None:
        if self._max_tokens is not None and usage.total_tokens > self._max_tokens:
            return "--max-tokens"
        return "--max-cost" if self._max_cost is not None and (usage.cost or 0) > self._max_cost else None

    @contextmanager
    def _accounts(self) -> Iterator[list[Account]]:
        """Ours and every other run's, under a lock. Ours is posted as it stands afterwards."""
        name = self._ledger.name if self._ledger else ""
        with self._lock, self._ledger.accounts() if self._ledger else nullcontext(dict[str, Account]()) as accounts:
            yield list((accounts | {name: self._account()}).values())
            accounts[name] = self._account()

    def _account(self) -> Account:
        return Account(spent=self._spent, claims=tuple(self._claims), time=time.time() if self._claims else 0)
