"""Keys from the environment and from `.env`, which is read privately and never exported."""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cli_engineer.config.account import Account
from cli_engineer.core.documents import read_document
from cli_engineer.core.secrets import Secrets
from cli_engineer.errors import UsageError

VARIABLE = re.compile(r"\$\{(?P<name>\w+)(:-(?P<default>[^}]*))?\}")


def read_dotenv(folder: Path) -> dict[str, str]:
    """The variables in the folder's `.env`, taken literally: a `$` in a key expands nothing."""
    path = folder / ".env"
    if not path.is_file():
        return {}
    from dotenv.parser import parse_stream

    bindings = parse_stream(io.StringIO(read_document(path, errors="replace")))
    return {binding.key: binding.value for binding in bindings if binding.key and binding.value}


def anthropic_folder() -> Path:
    """Where Anthropic's tools keep the user's profiles and their tokens."""
    return Path(os.environ.get("ANTHROPIC_CONFIG_DIR") or Path.home() / ".config/anthropic")


@dataclass(frozen=True)
class Credentials:
    """The variables in which keys and endpoints are looked up. The environment wins over `.env`."""

    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    dotenv: Mapping[str, str] = field(default_factory=dict, repr=False)
    is_signed_in: bool = False
    """To ChatGPT. The tokens are read where they are used."""

    @classmethod
    def find(cls, folder: Path) -> "Credentials":
        environment = {name: value for name, value in os.environ.items() if value}
        return cls(environment, read_dotenv(folder), is_signed_in=Account.stored().tokens is not None)

    def get(self, name: str) -> str | None:
        value = self.environment.get(name) or self.dotenv.get(name) or ""
        return value.strip() or None

    def address(self, url_variable: str, key_variable: str | None) -> str | None:
        """An endpoint. `.env` comes with a project, so it may not redirect a key from the user's environment."""
        if key_variable in self.environment:
            return self.environment.get(url_variable)
        return self.get(url_variable)

    def expanded(self, text: str, origin: str) -> str:
        """The text with the value of each `${NAME}` and `${NAME:-default}`. Errors name `origin`."""

        def value_of(variable: re.Match[str]) -> str:
            value = self.get(variable["name"]) or variable["default"]
            if value is None:
                raise UsageError(f"{origin} needs {variable['name']}. Set it in the environment or in .env.")
            return value

        return VARIABLE.sub(value_of, text)

    def expanded_headers(self, headers: Mapping[str, str], origin: str) -> dict[str, str]:
        expanded = {name: self.expanded(value, origin).strip() for name, value in headers.items()}
        for name, value in expanded.items():
            if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
                raise UsageError(f"{origin}: the header {name!r} holds characters that HTTP forbids. Retype it.")
        return expanded

    def secrets(self, workspace: Path | None = None) -> Secrets:
        """The values to mask, including those in the workspace's own `.env`."""
        workspace_dotenv = read_dotenv(workspace) if workspace else {}
        return Secrets.among(self.environment, self.dotenv, workspace_dotenv)
