"""Merges settings: flags, then the environment, then `--config` or `./config.toml`, then the user's own file."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from cli_engineer.config import trust
from cli_engineer.config.credentials import Credentials
from cli_engineer.config.settings import McpServer, Settings, validated
from cli_engineer.core.documents import read_document, refusing_deep_nesting
from cli_engineer.core.records.base import Json, Record, explain
from cli_engineer.core.storage import user_folder
from cli_engineer.core.text import listed
from cli_engineer.errors import UsageError

_VARIABLE_PREFIX = "CLI_ENGINEER_"
_OUR_TABLE = re.compile(r"""^\s*\[?\s*["']?cli[-_]engineer\b""", re.MULTILINE)
# These reach a project whose own tests use CLI Engineer, and they are no settings.
_GIVEN_TO_CHECKS = ("REPORTS", "TEST_FILES", "ONLY_TESTS", "MOCHA", "IN_RUNNER")
_ENVIRONMENT = "environment"
_STORED_RUN = "the run"
_FLAG = "flag"

MCP_FILE = Path(".mcp.json")


@dataclass(frozen=True)
class Configuration:
    """The settings in force, and the keys."""

    settings: Settings = field(default_factory=Settings)
    credentials: Credentials = field(default_factory=Credentials)
    origins: Mapping[str, str] = field(default_factory=dict)
    """Where each setting that is not a default came from."""
    warnings: tuple[str, ...] = ()
    """What was ignored, in words for the user."""

    def with_settings(self, **changes: object) -> "Configuration":
        return replace(self, settings=self.settings.but(**changes))

    @property
    def flags(self) -> Json:
        """The settings that were given on the command line."""
        return {name: getattr(self.settings, name) for name, origin in self.origins.items() if origin == _FLAG}


@dataclass(frozen=True)
class _Layer:
    """The settings from one source."""

    origin: str
    values: Json
    warning: str | None = None


def load(flags: Mapping[str, object], config: Path | None = None, stored: Json | None = None) -> Configuration:
    """`stored` holds the settings of a run that is being taken up again. Only flags override them."""
    credentials = Credentials.find(Path.cwd())
    weakest_first = [
        _users_file(),
        _named_file(config) if config else _found_file(),
        _environment(credentials),
        _Layer(_STORED_RUN, validated(stored or {}, "The run's settings")),
        _Layer(_FLAG, validated(flags, "Options")),
    ]
    values: Json = {}
    origins: dict[str, str] = {}
    for layer in weakest_first:
        endpoints = values.get("endpoints", {}) | layer.values.get("endpoints", {})
        values |= layer.values | {"endpoints": endpoints}
        origins |= dict.fromkeys(layer.values, layer.origin)
    mcp_file = _found_mcp_file()
    if mcp_file.values:
        values["mcp"] = mcp_file.values["mcp"] | values.get("mcp", {})
        origins.setdefault("mcp", mcp_file.origin)
    if _base_url_is_outranked(values, origins, credentials):
        del values["base_url"]
        del origins["base_url"]

    settings = Settings.model_validate(values)
    settings = settings.but(artifacts=settings.artifacts.expanduser().absolute())
    warnings = tuple(layer.warning for layer in (*weakest_first, mcp_file) if layer.warning)
    return Configuration(settings, credentials, origins, warnings)


def read_table(path: Path) -> Json | None:
    """A file's `[cli-engineer]` table. None if it has none, in which case the file belongs to someone else."""
    text = read_document(path, errors="replace")
    if not _OUR_TABLE.search(text):
        return None
    try:
        with refusing_deep_nesting(path):
            document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = "Use plain spaces, straight quotes (single ones around a path with backslashes) and no code fence."
        raise UsageError(f"{path} is not valid TOML: {error}. {hint}") from None
    table = document.get("cli-engineer", document.get("cli_engineer"))
    if not isinstance(table, dict):
        return None
    if "\N{REPLACEMENT CHARACTER}" in str(table):
        raise UsageError(f"A setting in {path} is not UTF-8. Save the file as UTF-8.")
    return validated(table, str(path))


def _users_file() -> _Layer:
    path = user_folder("config") / "config.toml"
    table = read_table(path) if path.is_file() else None
    return _Layer(str(path), table or {})


def _named_file(path: Path) -> _Layer:
    table = read_table(path)
    if table is None:
        raise UsageError(f"{path} has no [cli-engineer] table. Put the settings under that heading.")
    return _Layer(str(path), table)


def _found_file() -> _Layer:
    """`./config.toml` may have come with a cloned project, so its risky settings wait for `cli-engineer trust`."""
    path = Path("config.toml")
    origin = "./config.toml"
    table = read_table(path) if path.is_file() else None
    if not table:
        return _Layer(origin, {})
    withheld = trust.withheld(str(path.resolve()), table)
    if not withheld:
        return _Layer(origin, table)
    allowed = {name: value for name, value in table.items() if name not in withheld}
    return _Layer(origin, allowed, f"Ignored in {origin} until you run `cli-engineer trust`: {', '.join(withheld)}.")


def _found_mcp_file() -> _Layer:
    """The file is other agents' too, so a fault in it stops no run."""
    origin = f"./{MCP_FILE}"
    try:
        servers = read_mcp_file(MCP_FILE) if MCP_FILE.is_file() else {}
    except UsageError as error:
        return _Layer(origin, {}, f"Ignored {error}")
    if trust.withheld(str(MCP_FILE.resolve()), {"mcp": servers}):
        return _Layer(origin, {}, f"Ignored in {origin} until you run `cli-engineer trust`: {listed(servers)}.")
    return _Layer(origin, {"mcp": servers} if servers else {})


def _environment(credentials: Credentials) -> _Layer:
    variables = {
        name.removeprefix(_VARIABLE_PREFIX): value
        for name, value in credentials.environment.items()
        if name.startswith(_VARIABLE_PREFIX) and name.removeprefix(_VARIABLE_PREFIX) not in _GIVEN_TO_CHECKS
    }
    warning = None
    if credentials.get("OPENAI_BASE_URL") and not credentials.address("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        warning = "Ignored OPENAI_BASE_URL in .env, as the key comes from the environment. Export both."
    return _Layer(_ENVIRONMENT, validated(variables, f"{_VARIABLE_PREFIX}* in the environment"), warning)


def _base_url_is_outranked(values: Json, origins: Mapping[str, str], credentials: Credentials) -> bool:
    """OPENAI_BASE_URL outranks a file's `base_url`, unless that belongs to a model of a named provider."""
    comes_from_a_file = origins.get("base_url") not in (None, _ENVIRONMENT, _STORED_RUN, _FLAG)
    names_a_provider = ":" in (values.get("model") or "")
    return "OPENAI_BASE_URL" in credentials.environment and comes_from_a_file and not names_a_provider


class _Entry(McpServer, extra="ignore"):
    """One server. Other agents have fields of their own, which are passed over."""

    disabled: bool = False


class _McpFile(Record):
    """The whole file."""

    mcpServers: dict[str, _Entry]


def read_mcp_file(path: Path) -> Json:
    """Its servers, as the value of the `mcp` setting. Raises UsageError."""
    try:
        with refusing_deep_nesting(path):
            servers = _McpFile.model_validate(json.loads(read_document(path))).mcpServers
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}. Correct that.") from None
    except ValueError as error:
        hint = "Use straight double quotes, and no comments or trailing commas."
        raise UsageError(f"{path} is not valid JSON: {error}. {hint}") from None
    enabled = {name: server for name, server in servers.items() if not server.disabled}
    return {name: server.model_dump(mode="json", exclude_defaults=True) for name, server in enabled.items()}
