"""`doctor`: shows the settings and where each came from, and tries the models and the sandbox."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import typer

from cli_engineer.config.credentials import Credentials
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import EventBus
from cli_engineer.core.extras import is_installed
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Options, Request, Role
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import one_line
from cli_engineer.errors import EngineerError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.formatting import labelled
from cli_engineer.frontends.cli.options import RunOptions
from cli_engineer.frontends.cli.terminal import ExitCode
from cli_engineer.models.endpoints import choose_endpoint
from cli_engineer.models.local.catalogue import suited
from cli_engineer.models.pool import ModelPool
from cli_engineer.models.providers import PROVIDERS
from cli_engineer.models.retries import THEN_RESUME
from cli_engineer.proof.running.self_test import try_the_browser
from cli_engineer.workspace.sandbox import backends

_MODULES_BY_EXTRA = {
    "local": "xllamacpp",
    "anthropic": "anthropic",
    "browser": "playwright",
    "mcp": "mcp",
    "cluster": "distributed",
    "otel": "opentelemetry.sdk",
}
_GREETING = Request("Answer in one word.", "Say OK.", options=Options(max_output=64))


class _Trial(NamedTuple):
    """What came of trying one model."""

    works: bool
    words: str


def examine(options: RunOptions) -> None:
    configuration = options.configuration()
    settings = configuration.settings
    with tempfile.TemporaryDirectory() as temp:
        sandbox = backends.choose(settings, Path(temp))
    specs = [*(settings.model_for(role) for role in Role), settings.fallback_model or settings.model]
    trials = {spec or "default": _try_model(spec, configuration) for spec in dict.fromkeys(specs)}
    findings: Json = {
        "settings": _settings_with_origins(configuration),
        "keys": _keys_with_origins(configuration.credentials),
        "models": {name: trial.words for name, trial in trials.items()},
        "sandbox": str(sandbox),
        "browser": try_the_browser(settings),
        "git": shutil.which("git"),
        "extras": {extra: is_installed(module) for extra, module in _MODULES_BY_EXTRA.items()},
        "warnings": configuration.warnings,
    }
    if options.json:
        terminal.say_json(findings)
    else:
        terminal.say(_as_text(findings))
    all_work = all(trial.works for trial in trials.values())
    raise typer.Exit(ExitCode.OK if all_work else ExitCode.NOT_READY)


def _settings_with_origins(configuration: Configuration) -> Json:
    without_mcp_variables = configuration.settings.model_dump(mode="json", exclude={"mcp": {"__all__": {"env"}}})
    values = configuration.credentials.secrets().mask_data(without_mcp_variables)
    return {
        name: {"value": value, "from": configuration.origins.get(name, "default")} for name, value in values.items()
    }


def _keys_with_origins(credentials: Credentials) -> dict[str, str]:
    variables = {provider.key_variable for provider in PROVIDERS.values() if provider.key_variable}
    present = sorted(variable for variable in variables if credentials.get(variable))
    return {variable: "environment" if variable in credentials.environment else ".env" for variable in present}


def _try_model(spec: str | None, configuration: Configuration) -> _Trial:
    in_every_role = configuration.settings.but(
        planner_model=spec, reviewer_model=spec, summary_model=spec, fallback_model=None, retries=0
    )
    on_its_own = Configuration(in_every_role, configuration.credentials)
    try:
        return _Trial(works=True, words=_download_needed(spec, on_its_own) or _greet(on_its_own))
    except EngineerError as error:
        reason = str(error).replace(THEN_RESUME, "")
        return _Trial(works=False, words=configuration.credentials.secrets().mask(reason))


def _download_needed(spec: str | None, configuration: Configuration) -> str | None:
    """A model that would have to be downloaded first is only named."""
    endpoint = choose_endpoint(spec, configuration.settings, configuration.credentials)
    if endpoint.provider.name != "local" or not is_installed("xllamacpp"):
        return None
    from cli_engineer.models.local.download import find_on_disk

    if find_on_disk(endpoint.model):
        return None
    name = endpoint.model or ", or else ".join(candidate.repo for candidate in suited())
    return f"embedded; the first run downloads {name}"


def _greet(configuration: Configuration) -> str:
    with ModelPool(configuration) as pool:
        gateway = pool.gateway(terminal.tell, Usage())
        gateway.ask(EventBus().span(), Role.PLANNER, _GREETING)
        profile = gateway.profile(Role.PLANNER)
    traits = [f"window {profile.window:,}", "native tools" if profile.native_tools else "tools as text"]
    if profile.small:
        traits.append("small-model profile")
    return f"{profile.name} answers ({', '.join(traits)})"


def _as_text(findings: Json) -> str:
    settings = [
        [f"  {name}", one_line(json.dumps(setting["value"]), 50), setting["from"]]
        for name, setting in findings["settings"].items()
    ]
    keys = [f"{variable} ({origin})" for variable, origin in findings["keys"].items()]
    extras = [f"{extra} ({'yes' if is_there else 'no'})" for extra, is_there in findings["extras"].items()]
    lines = ["Settings", terminal.table(settings), "", labelled("Keys", ", ".join(keys) or "none")]
    lines += [labelled("Model", f"{name}: {words}") for name, words in findings["models"].items()]
    lines.append(labelled("Sandbox", findings["sandbox"]))
    lines.append(labelled("Browser", findings["browser"]))
    lines.append(labelled("Git", findings["git"] or "not found; projects are listed and backed up without it"))
    lines.append(labelled("Extras", ", ".join(extras)))
    lines += [labelled("Note", warning) for warning in findings["warnings"]]
    return "\n".join(lines)
