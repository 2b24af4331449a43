"""Every setting, with its default. docs/settings.md is generated from these descriptions."""

import difflib
import re
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from cli_engineer.config.credentials import VARIABLE, Credentials
from cli_engineer.core.records.base import Json, Names, Record, as_list, explain
from cli_engineer.core.records.messages import Effort, Role
from cli_engineer.core.secrets import is_secret_name
from cli_engineer.errors import UsageError


def _web_address(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    return url


_SERVICE = re.compile(r" *([0-9]{1,5}) *=\s*\S.*", re.DOTALL)
_HOST = re.compile(r"(https?://)?([\w.*-]+|\[::1\])(:(?P<port>[0-9]{1,5}))?(/\S*)?")
_HIGHEST_PORT = 65535

Url = Annotated[str, AfterValidator(_web_address)]
Ports = Annotated[tuple[Annotated[int, Field(ge=1, le=_HIGHEST_PORT)], ...], BeforeValidator(as_list)]


class Table(Record):
    """A table of a settings file, in which an unknown name is an error."""

    model_config = ConfigDict(extra="forbid")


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


class Settings(Table):
    """The `[cli-engineer]` table. Flags and `CLI_ENGINEER_*` variables have the same names."""

    model: str | None = Field(default=None, description="`provider:name`, a bare name or `local`. Unset: by your key.")
    planner_model: str | None = Field(default=None, description="The model that plans. Unset: `model`.")
    reviewer_model: str | None = Field(default=None, description="The model that reviews. Unset: `model`.")
    summary_model: str | None = Field(
        default=None, description="The model that summarises and picks the place of work. Unset: `model`."
    )
    fallback_model: str | None = Field(default=None, description="Takes over from one that is down or declines.")
    base_url: Url | None = Field(default=None, description="The endpoint of `model`'s provider.")
    endpoints: dict[str, NamedEndpoint] = Field(default={}, description="Providers of your own, by name.")
    effort: Effort | None = Field(default=None, description="How hard to think when planning, writing and reviewing.")
    planner_effort: Effort | None = Field(default=None, description="Unset: `effort`, or else medium.")
    executor_effort: Effort | None = Field(default=None, description="Unset: `effort`, or else medium.")
    reviewer_effort: Effort | None = Field(default=None, description="Unset: `effort`, or else high.")
    summary_effort: Effort | None = Field(default=None, description="Unset: low.")
    context_window: int | None = Field(default=None, ge=1000, description="In tokens. Unset: looked up.")
    profile: Literal["auto", "standard", "small"] = Field(default="auto", description="`small` suits weak models.")
    text_tools: bool = Field(default=False, description="Describe tools in text instead of native function calls.")
    temperature: dict[Role, float] = Field(default={}, description="By role, where the model takes one.")
    prices: dict[str, Price] = Field(default={}, description="By model: `input`, `output`, `cached` in $ a million.")
    reply_timeout: float = Field(default=300, gt=0, description="Seconds that a reply may go without new content.")
    retries: int = Field(default=6, ge=0, description="Further tries after a transient error of the service.")
    max_wait: float = Field(default=900, ge=0, description="Seconds that one call may wait for a quota or a retry.")

    max_iterations: int = Field(default=5, ge=1, description="Rounds of plan, execute, check and review.")
    attempts: int = Field(default=1, ge=1, le=100, description="Independent tries, of which one lands.")
    max_turns: int = Field(default=50, ge=1, description="Model calls in one step.")
    max_tokens: int | None = Field(default=None, ge=1, description="Tokens for the whole run.")
    max_cost: float | None = Field(default=None, gt=0, description="US dollars for the whole run.")
    jobs: int = Field(default=8, ge=1, description="Steps in flight together.")

    check: Names = Field(default=(), description="Commands that must pass. Unset: the project's own tests.")
    require_verified: bool = Field(default=False, description="Exit with 1 if the work is ready but not verified.")
    allow_test_changes: bool = Field(default=False, description="Let existing tests be changed or removed.")
    check_timeout: float = Field(default=600, gt=0, description="Seconds that a check may take.")
    mutants: int | None = Field(default=None, ge=0, description="The most to try; unset, 300 and one for each line.")
    command_timeout: float = Field(default=120, gt=0, description="Seconds that a model's command may take.")
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt"] = Field(default="auto", description="The back end.")
    no_sandbox: bool = Field(default=False, description="Run commands unconfined, without asking.")
    allow_network: bool = Field(default=False, description="Let commands use the network and install packages.")
    install: bool = Field(default=False, description="Set up the project's dependencies, reaching only its indexes.")
    allow_host: Names = Field(default=(), description="Further hosts that an install may reach, each `NAME[:PORT]`.")
    allow_git: bool = Field(default=False, description="Let commands change `.git` and discard uncommitted work.")
    service: Names = Field(default=(), description="Each `PORT=COMMAND` is started in the sandbox for the tests.")
    allow_port: Ports = Field(default=(), description="Ports of your own loopback that commands may reach.")
    readable: Names = Field(default=(), description="Paths in your home that commands and a model's tools may read.")
    writable: Names = Field(default=(), description="Further paths that commands may write.")
    pass_env: Names = Field(default=(), description="Withheld variables that commands get after all; `*` is all.")

    artifacts: Path = Field(default=Path("artifacts"), description="Where run folders go.")
    commit: bool = Field(default=False, description="Commit the run's files when it ends ready.")
    no_dashboard: bool = Field(default=False, description="Plain progress lines on a terminal too.")
    mcp: dict[str, McpServer] = Field(
        default={}, description="MCP servers: `command`, `args`, `env`, or `url`, `headers`."
    )
    otel_endpoint: Url | None = Field(default=None, description="An OTLP/HTTP collector for the run's spans.")

    @field_validator("service")
    @classmethod
    def _each_has_its_port(cls, services: tuple[str, ...]) -> tuple[str, ...]:
        found = [_SERVICE.fullmatch(service) for service in services]
        ports = {int(one[1]) for one in found if one and 0 < int(one[1]) <= _HIGHEST_PORT}
        if len(ports) < len(services):
            raise ValueError("give each a port of its own and a command, as in 6379=fresh_redis")
        return services

    @field_validator("allow_host")
    @classmethod
    def _each_names_a_host(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        found = [_HOST.fullmatch(host) for host in hosts]
        if not all(one and int(one["port"] or 0) <= _HIGHEST_PORT for one in found):
            raise ValueError("give each as a host's name, as in files.example.com, *.example.com or localhost:8080")
        return hosts

    @property
    def services_by_port(self) -> dict[int, str]:
        return {int(port): command.strip() for port, _, command in (one.partition("=") for one in self.service)}

    @property
    def readable_paths(self) -> list[Path]:
        return [Path(path).expanduser().absolute() for path in self.readable]

    @property
    def writable_paths(self) -> list[Path]:
        return [Path(path).expanduser().resolve() for path in self.writable]

    def model_for(self, role: Role) -> str | None:
        by_role = {
            Role.PLANNER: self.planner_model,
            Role.REVIEWER: self.reviewer_model,
            Role.SUMMARY: self.summary_model,
        }
        return by_role.get(role) or self.model

    def effort_for(self, role: Role) -> Effort | None:
        """None if the user has not said."""
        by_role = {
            Role.PLANNER: self.planner_effort or self.effort,
            Role.EXECUTOR: self.executor_effort or self.effort,
            Role.REVIEWER: self.reviewer_effort or self.effort,
            Role.SUMMARY: self.summary_effort,
        }
        return by_role[role]


def validated(values: Mapping[str, object], origin: str) -> Json:
    """The values under their proper names, as JSON. Errors name `origin` and the field."""
    named = {name.strip().lower().replace("-", "_"): value for name, value in values.items()}
    for name in named:
        if name not in Settings.model_fields:
            raise UsageError(f"{origin}: `{name}` is not a setting. {_advice_on_unknown(name)}")
    try:
        return Settings.model_validate(named).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        raise UsageError(f"{origin}: {explain(error)}.") from None


def _advice_on_unknown(name: str) -> str:
    if "key" in name.split("_"):
        return "Keys go in the environment or in .env."
    nearest = difflib.get_close_matches(name, Settings.model_fields, n=1, cutoff=0)[0]
    return f"Did you mean `{nearest}`?"
