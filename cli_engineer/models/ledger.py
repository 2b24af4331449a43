"""A file through which runs in any number of processes share one budget, as the tasks of a batch do."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.storage import write_atomically


class Account(Record):
    """One run's entry in the ledger."""

    spent: Usage
    claims: tuple[Usage, ...] = ()
    """What is reserved for calls that have not finished."""
    time: float = 0
    """When the claims were last posted."""


@dataclass(frozen=True)
class Ledger:
    """`ledger.json` in `folder`, as seen by the run whose account is `name`."""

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
