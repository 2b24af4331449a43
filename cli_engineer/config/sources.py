"""Merges settings: flags, then the environment, then `--config` or `./config.toml`, then the user's own file."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cli_engineer.config import trust
from cli_engineer.config.credentials import Credentials
from cli_engineer.config.settings import Settings, validated
from cli_engineer.core.records.messages import Json
from cli_engineer.core.storage import read_document, user_folder
from cli_engineer.errors import UsageError

_PREFIX = "CLI_ENGINEER_"
_HEADER = re.compile(r"""^\s*\[?\s*["']?cli[-_]engineer\b""", re.MULTILINE)


@dataclass(frozen=True)
class Configuration:
    settings: Settings = field(default_factory=Settings)
    credentials: Credentials = field(default_factory=Credentials)
    origins: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


def load(flags: Mapping[str, object], config: Path | None = None, stored: Json | None = None) -> Configuration:
    """`stored` holds the settings of a run that is taken up again; only flags override them."""
    credentials, found, own = Credentials.find(Path.cwd()), Path("config.toml"), user_folder("config") / "config.toml"
    layers: list[tuple[str, Json]] = [(str(own), read_table(own) or {})] if own.is_file() else []
    warnings = []
    if config:
        if (table := read_table(config)) is None:
            raise UsageError(f"{config} has no [cli-engineer] table. Put the settings under that heading.")
        layers.append((str(config), table))
    elif found.is_file() and (table := read_table(found)):
        if withheld := trust.withheld(str(found.resolve()), table):
            warnings.append(f"Ignored in ./config.toml until you run `cli-engineer trust`: {', '.join(withheld)}.")
        layers.append(("./config.toml", {name: value for name, value in table.items() if name not in withheld}))
    if credentials.get("OPENAI_BASE_URL") and not credentials.address("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        warnings.append("Ignored OPENAI_BASE_URL in .env, as the key comes from the environment. Export both.")
    variables = {name[len(_PREFIX) :]: v for name, v in credentials.environment.items() if name.startswith(_PREFIX)}
    layers.append(("environment", validated(variables, f"{_PREFIX}* in the environment")))
    layers.append(("the run", validated(stored or {}, "The run's settings")))
    layers.append(("flag", validated(flags, "Options")))

    values = {name: value for _, layer in layers for name, value in layer.items()}
    origins = {name: origin for origin, layer in layers for name in layer}
    if "OPENAI_BASE_URL" in credentials.environment and origins.get("base_url") not in (None, "flag", "the run"):
        _prefer_environment_address(values, origins)
    settings = Settings.model_validate(values)
    settings = settings.but(artifacts=settings.artifacts.expanduser().absolute())
    return Configuration(settings, credentials, origins, tuple(warnings))


def _prefer_environment_address(values: Json, origins: dict[str, str]) -> None:
    """OPENAI_BASE_URL outranks a file's `base_url`, unless that belongs to a model of a named provider."""
    if origins["base_url"] != "environment" and ":" not in (values.get("model") or ""):
        del values["base_url"], origins["base_url"]


def read_table(path: Path) -> Json | None:
    """None for a file without our table, which belongs to someone else."""
    text = read_document(path)
    if not _HEADER.search(text):
        return None
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = "Use plain spaces, straight quotes (single ones around a path with backslashes) and no code fence."
        raise UsageError(f"{path} is not valid TOML: {error}. {hint}") from None
    table = document.get("cli-engineer", document.get("cli_engineer"))
    return validated(table, str(path)) if isinstance(table, dict) else None
