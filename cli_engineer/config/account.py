"""The ChatGPT account that the user has signed in to, as it is stored on this machine."""

import fcntl
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field, ValidationError

from cli_engineer.core.records.base import Record
from cli_engineer.core.secrets import keep_secret
from cli_engineer.core.storage import make_private_folder, user_folder, write_atomically


class Tokens(Record):
    """What a sign-in grants, and the only addresses that it is sent to."""

    access: str = Field(repr=False)
    refresh: str = Field(repr=False)
    """It works once."""
    refresh_at: float
    """A little before `access` expires."""
    api_url: str
    token_url: str
    revocation_url: str | None = None

    @property
    def are_fresh(self) -> bool:
        return time.time() < self.refresh_at


class Account(Record):
    """This machine's registration with OpenAI, which outlasts a sign-in, and the tokens while there is one."""

    host_id: str = Field(default_factory=lambda: uuid.uuid4().urn)
    client_id: str | None = None
    """OpenAI issues one to each account at its first sign-in."""
    subject: str | None = None
    email: str = ""
    tokens: Tokens | None = None

    @classmethod
    def stored(cls) -> "Account":
        """With a file that is missing or damaged, nobody is signed in."""
        try:
            account = cls.model_validate_json(_file().read_bytes())
        except (OSError, ValidationError):
            return cls()
        account._mask_the_tokens()
        return account

    @classmethod
    @contextmanager
    def locked(cls) -> Iterator["Account"]:
        """The stored account, which no other thread or process changes during the block."""
        make_private_folder(_file().parent)
        with _file().with_name("lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield cls.stored()

    def save(self) -> None:
        self._mask_the_tokens()
        write_atomically(_file(), self.model_dump_json(indent=2).encode(), mode=0o600)

    @property
    def owner(self) -> str:
        return self.email or "your account"

    def _mask_the_tokens(self) -> None:
        if self.tokens:
            keep_secret(self.tokens.access, self.tokens.refresh)


def _file() -> Path:
    return user_folder("config") / "chatgpt" / "credentials.json"
