"""Stops spending before the call that would pass a limit, counting the calls in flight."""

import fcntl
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.domain.usage import Usage
from cli_engineer.errors import BudgetSpent
from cli_engineer.storage import write_atomically

_SHORTEST_REPLY = 200
_USUAL_REPLY = 4_000
_LONG_REPLY = 32_000


@dataclass(frozen=True)
class Ledger:
    """A file through which runs in any number of processes share one budget."""

    path: Path
    name: str

    @contextmanager
    def entry(self) -> Iterator[tuple[Usage, Callable[[Usage], None]]]:
        """Under a lock: what the other runs have claimed, and a function that posts our own claim."""
        with self.path.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            claims = json.loads(self.path.read_bytes()) if self.path.exists() else {}
            others = sum((Usage(**claim) for name, claim in claims.items() if name != self.name), Usage())

            def post(claim: Usage) -> None:
                write_atomically(self.path, json.dumps({**claims, self.name: claim.model_dump()}).encode())

            yield others, post


class Budget:
    def __init__(
        self, max_tokens: int | None, max_cost: float | None, spent: Usage, ledger: Ledger | None = None
    ) -> None:
        self._max_tokens, self._max_cost, self._spent, self._ledger = max_tokens, max_cost, spent, ledger
        self._in_flight: list[Usage] = []
        self._changed = threading.Condition()

    @property
    def is_limited(self) -> bool:
        return self._max_tokens is not None or self._max_cost is not None

    def spend(self, usage: Usage) -> None:
        with self._changed:
            self._spent += usage.but(cost=usage.cost or 0.0)

    @contextmanager
    def call(self, tokens: int, cost: Callable[[Usage], float | None]) -> Iterator[int | None]:
        """Set aside enough for a call of `tokens`. Yields its output limit, or None if any reply is affordable."""

        def priced(output: int) -> Usage:
            usage = Usage(input_tokens=tokens, output_tokens=output)
            return usage.but(cost=cost(usage) or 0.0)

        with self._changed:
            while (reserved := self._reserve(priced)) is None:
                self._changed.wait()
        claim, limit = reserved
        try:
            yield limit
        finally:
            with self._changed, self._entry() as (_, post):
                self._in_flight.remove(claim)
                post(sum(self._in_flight, self._spent))
                self._changed.notify_all()

    def _reserve(self, priced: Callable[[int], Usage]) -> tuple[Usage, int | None] | None:
        """None while it is worth waiting for calls in flight, which mostly use less than they set aside."""
        with self._entry() as (others, post):
            used = sum(self._in_flight, self._spent + others)
            output = _LONG_REPLY
            while output >= _SHORTEST_REPLY and self._passed(used + priced(output)):
                output = output * 4 // 5
            if self._in_flight and output < _USUAL_REPLY:
                return None
            if output < _SHORTEST_REPLY:
                flag = self._passed(used + priced(_SHORTEST_REPLY * 2))
                raise BudgetSpent(f"The next call would pass the budget. `cli-engineer resume {flag} MORE` carries on.")
            self._in_flight.append(priced(output))
            post(sum(self._in_flight, self._spent))
            ample = not self._passed(used + priced(4 * _LONG_REPLY))
            return self._in_flight[-1], None if ample else output

    def _passed(self, usage: Usage) -> str | None:
        if self._max_tokens is not None and usage.total_tokens > self._max_tokens:
            return "--max-tokens"
        return "--max-cost" if self._max_cost is not None and (usage.cost or 0) > self._max_cost else None

    @contextmanager
    def _entry(self) -> Iterator[tuple[Usage, Callable[[Usage], None]]]:
        if self._ledger:
            with self._ledger.entry() as entry:
                yield entry
        else:
            yield Usage(), lambda _: None
