"""Keys from the environment and from `.env`, which is read privately and never exported."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cli_engineer.core.secrets import Secrets
from cli_engineer.core.storage import read_document


def read_dotenv(folder: Path) -> dict[str, str]:
    if not (folder / ".env").is_file():
        return {}
    from dotenv.parser import parse_stream

    bindings = parse_stream(io.StringIO(read_document(folder / ".env")))
    return {binding.key: binding.value for binding in bindings if binding.key and binding.value}


@dataclass(frozen=True)
class Credentials:
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    dotenv: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def find(cls, folder: Path) -> "Credentials":
        return cls({name: value for name, value in os.environ.items() if value}, read_dotenv(folder))

    def get(self, name: str) -> str | None:
        return (self.environment.get(name) or self.dotenv.get(name) or "").strip() or None

    def address(self, name: str, key: str | None) -> str | None:
        """An endpoint. `.env` comes with a project, so it cannot redirect a key from the user's environment."""
        return self.environment.get(name) if key in self.environment else self.get(name)

    def secrets(self, workspace: Path | None = None) -> Secrets:
        return Secrets.among(self.environment, self.dotenv, read_dotenv(workspace) if workspace else {})
