"""The settings that describe other services: a model's endpoint, its prices, and MCP servers."""

from enum import StrEnum
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from cli_engineer.config.credentials import VARIABLE, Credentials
from cli_engineer.config.tables import Table, Url
from cli_engineer.core.secrets import is_secret_name


class Api(StrEnum):
    """A wire format. Each has an adapter in `models/adapters/`."""

    CHAT = "chat"
    RESPONSES = "responses"
    ANTHROPIC = "anthropic"


class Price(Table):
    """A model's prices, in US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)


class NamedEndpoint(Table):
    """A provider of the user's own, which `--model NAME:MODEL` selects."""

    url: Url
    api: Api = Api.CHAT
    key_variable: str | None = None
    headers: dict[str, str] = {}
    model: str | None = None
    """The one to use if none is named."""
    context_window: int | None = Field(default=None, ge=1000)
    prices: Price | None = None

    @property
    def variables(self) -> list[str]:
        """Those that its key and its headers come from."""
        in_headers = [found["name"] for value in self.headers.values() for found in VARIABLE.finditer(value)]
        return [self.key_variable, *in_headers] if self.key_variable else in_headers

    @field_validator("key_variable")
    @classmethod
    def _is_known_for_a_secret(cls, variable: str | None) -> str | None:
        """It is by its name that a variable is masked, and is kept from commands."""
        if variable and not (variable.isidentifier() and is_secret_name(variable)):
            raise ValueError("must be the name of a variable, such as WORK_API_KEY, with KEY, TOKEN or SECRET in it")
        return variable

    @field_validator("headers")
    @classmethod
    def _holds_no_secret(cls, headers: dict[str, str]) -> dict[str, str]:
        """A run's folder keeps these settings."""
        for name, value in headers.items():
            is_secret = name.lower().endswith("authorization") or is_secret_name(name.replace("-", "_"))
            if is_secret and "${" not in value:
                raise ValueError(f'keys go in the environment or in .env, so write {name} = "${{SOME_KEY}}"')
        return headers


class McpServer(Table):
    """How to reach an MCP server: a program to start, or an address. Any value may hold `${VARIABLE}`."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    """Only `sse` has to be said."""

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either `command` or `url`")
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ValueError("`url` must start with http:// or https://")
        return self

    def expanded(self, credentials: Credentials, origin: str) -> Self:
        """With the values of its variables. Raises UsageError for one that is not set."""

        def expand(text: str) -> str:
            return credentials.expanded(text, origin)

        values = {
            "command": self.command and expand(self.command),
            "args": tuple(map(expand, self.args)),
            "env": {name: expand(value) for name, value in self.env.items()},
            "url": self.url and expand(self.url),
            "headers": credentials.expanded_headers(self.headers, origin),
        }
        return self.model_copy(update=values)
