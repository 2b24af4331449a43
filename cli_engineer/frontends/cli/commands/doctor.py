"""`doctor`: shows the settings and where each came from, and tries the models, the servers and the sandbox."""

import json
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import typer

from cli_engineer.agent.tools.mcp_servers import mcp_tools
from cli_engineer.config.sources import Configuration
from cli_engineer.core.extras import is_installed
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Role
from cli_engineer.core.text import counted, one_line
from cli_engineer.errors import EngineerError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.formatting import labelled
from cli_engineer.frontends.cli.options import RunOptions
from cli_engineer.frontends.cli.progress import log_if_verbose
from cli_engineer.frontends.cli.terminal import ExitCode
from cli_engineer.models.providers import PROVIDERS
from cli_engineer.models.trials import Grade, Trial, try_model
from cli_engineer.proof.running.self_test import try_the_browser
from cli_engineer.workspace.sandbox import backends

_MODULES_BY_EXTRA = {
    "local": "xllamacpp",
    "anthropic": "anthropic",
    "bedrock": "boto3",
    "vertex": "google.auth",
    "browser": "playwright",
    "mcp": "mcp",
    "cluster": "distributed",
    "otel": "opentelemetry.sdk",
}
_MAY_HOLD_SECRETS = {"mcp": {"__all__": {"env", "headers"}}}


def examine(options: RunOptions) -> None:
    log_if_verbose(options)
    configuration = options.configuration()
    settings = configuration.settings
    with tempfile.TemporaryDirectory() as temp:
        sandbox = backends.choose(settings, Path(temp))
    specs = [*(settings.model_for(role) for role in Role), settings.fallback_model or settings.model]
    trials = {spec or "default": try_model(spec, configuration, terminal.tell) for spec in dict.fromkeys(specs)}
    servers = {name: _try_server(name, configuration) for name in settings.mcp}
    findings: Json = {
        "settings": _settings_with_origins(configuration),
        "keys": _keys_with_origins(configuration),
        "models": {model: of_it["answer"].words for model, of_it in trials.items()},
        "trials": {model: {name: trial._asdict() for name, trial in of_it.items()} for model, of_it in trials.items()},
        "mcp": {name: trial.words for name, trial in servers.items()},
        "sandbox": str(sandbox),
        "browser": try_the_browser(settings),
        "git": shutil.which("git"),
        "extras": {extra: is_installed(module) for extra, module in _MODULES_BY_EXTRA.items()},
        "warnings": configuration.warnings,
    }
    findings = configuration.credentials.secrets().mask_data(findings)
    if options.json:
        terminal.say_json(findings)
    else:
        terminal.say(_as_text(findings))
    all_work = all(trial.grade is not Grade.FAILS for group in (*trials.values(), servers) for trial in group.values())
    raise typer.Exit(ExitCode.OK if all_work else ExitCode.NOT_READY)


def _settings_with_origins(configuration: Configuration) -> Json:
    values = configuration.settings.model_dump(mode="json", exclude=_MAY_HOLD_SECRETS)
    return {
        name: {"value": value, "from": configuration.origins.get(name, "default")} for name, value in values.items()
    }


def _keys_with_origins(configuration: Configuration) -> dict[str, str]:
    credentials = configuration.credentials
    variables = {variable for provider in PROVIDERS.values() for variable in provider.key_variables}
    variables.update(*(endpoint.variables for endpoint in configuration.settings.endpoints.values()))
    present = sorted(variable for variable in variables if credentials.get(variable))
    return {variable: "environment" if variable in credentials.environment else ".env" for variable in present}


def _try_server(name: str, configuration: Configuration) -> Trial:
    on_its_own = configuration.with_settings(mcp={name: configuration.settings.mcp[name]})
    try:
        with ExitStack() as cleanup:
            return Trial(
                Grade.WORKS, f"offers {counted(len(mcp_tools(on_its_own, Path(os.devnull), cleanup)), 'tool')}"
            )
    except EngineerError as error:
        return Trial(Grade.FAILS, str(error))


def _as_text(findings: Json) -> str:
    settings = [
        [f"  {name}", one_line(json.dumps(setting["value"]), 50), setting["from"]]
        for name, setting in findings["settings"].items()
    ]
    keys = [f"{variable} ({origin})" for variable, origin in findings["keys"].items()]
    extras = [f"{extra} ({'yes' if is_there else 'no'})" for extra, is_there in findings["extras"].items()]
    lines = ["Settings", terminal.table(settings), "", labelled("Keys", ", ".join(keys) or "none")]
    for model, words in findings["models"].items():
        trials = [_trial_as_text(name, trial) for name, trial in findings["trials"][model].items() if name != "answer"]
        lines.append(labelled("Model", "\n".join([f"{model}: {words}", *trials])))
    lines += [labelled("MCP", f"{name}: {words}") for name, words in findings["mcp"].items()]
    lines.append(labelled("Sandbox", findings["sandbox"]))
    lines.append(labelled("Browser", findings["browser"]))
    lines.append(labelled("Git", findings["git"] or "not found; projects are listed and backed up without it"))
    lines.append(labelled("Extras", ", ".join(extras)))
    lines += [labelled("Note", warning) for warning in findings["warnings"]]
    return "\n".join(lines)


def _trial_as_text(name: str, trial: Json) -> str:
    warning = "" if trial["grade"] == Grade.WORKS else f" ({trial['grade'].upper()})"
    return f"  {name}{warning}: {trial['words']}"
