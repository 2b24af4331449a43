"""`doctor`, which shows the settings and tries what they name, and `trust`, which lets the risky ones count."""

import json
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import typer

from cli_engineer.agent.tools.mcp_servers import mcp_tools
from cli_engineer.config import sources, trust
from cli_engineer.config.settings import Settings
from cli_engineer.config.sources import MCP_FILE, Configuration, read_mcp_file
from cli_engineer.core.bus import EventBus
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Role
from cli_engineer.core.text import counted, one_line
from cli_engineer.errors import EngineerError, Refusal, UsageError, is_installed
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import CommonOptions, RunOptions
from cli_engineer.frontends.cli.terminal import ExitCode
from cli_engineer.frontends.cli.ui.formatting import labelled
from cli_engineer.frontends.cli.ui.progress import log_if_verbose
from cli_engineer.models.providers import PROVIDERS
from cli_engineer.models.trials import Grade, Trial, try_model
from cli_engineer.proof.app.starting import find_chromium, observe, opening_of
from cli_engineer.proof.app.verdicts import HOW_TO_GET_A_BROWSER
from cli_engineer.proof.checks.runner import CheckRunner
from cli_engineer.runs.store.folder import risky_settings
from cli_engineer.sandbox import backends
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.copies import temporary_folder
from cli_engineer.workspace.files import Workspace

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
    """`doctor`: shows the settings and where each came from, and tries the models, the servers and the sandbox."""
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
        "browser": _try_the_browser(settings),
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


def _try_the_browser(settings: Settings) -> str:
    """For `doctor`: has a page loaded just as a run would, in the sandbox."""
    chromium = find_chromium()
    if not chromium or not is_installed("playwright"):
        return f"none, so a project with pages cannot be verified. {HOW_TO_GET_A_BROWSER}"
    with temporary_folder() as temp:
        site = Workspace(temp / "site")
        site.root.mkdir()
        (site.root / "index.html").write_text("<p>Hello</p>")
        opening = opening_of(site, planned=None)
        assert opening
        shell = Shell(site, settings, temp, approver=lambda question: True)  # the one command is our own
        try:
            seen = observe(EventBus().span(), CheckRunner(shell, settings.check_timeout), opening, Place(site.root))
        except Refusal as refusal:
            return f"{chromium} does not work here. {refusal}"
    faults = [seen.browser_fault, *(error for visit in seen.visits for error in visit.errors)]
    if not seen.visits or any(faults):
        return f"{chromium} does not work here: {next(filter(None, faults), seen.output)}"
    return f"{chromium} shows a page"


def grant_trust(options: CommonOptions, run_name: str | None) -> None:
    """`trust`: lets `./config.toml` and `./.mcp.json`, or a run from elsewhere, use its risky settings."""
    if run_name:
        folder = options.find_run(run_name)
        by_place = {folder.name: risky_settings(folder)}
    else:
        by_place = _in_this_folder()

    trusted: Json = {}
    lines = []
    for place, settings in by_place.items():
        trust.grant(place, settings)
        servers = trusted.get("mcp", {}) | settings.get("mcp", {})
        trusted |= settings | ({"mcp": servers} if servers else {})
        if settings:
            lines.append(f"Trusted in {place}, until these change:")
            lines += [f"  {name} = {json.dumps(value)}" for name, value in settings.items()]
    if options.json:
        terminal.say_json({"trusted": trusted})
    else:
        terminal.say("\n".join(lines) or "Nothing there needs trust.")


def _in_this_folder() -> dict[str, Json]:
    """The risky settings of each file, by its path."""
    config = Path("config.toml").resolve()
    by_place = {}
    if MCP_FILE.is_file():
        by_place[str(MCP_FILE.resolve())] = trust.guarded({"mcp": read_mcp_file(MCP_FILE)})
    table = sources.read_table(config) if config.is_file() else None
    if table is not None:
        by_place[str(config)] = trust.guarded(table)
    if not by_place:
        raise UsageError(f"There is nothing to trust: no {MCP_FILE}, and no [cli-engineer] table in {config}.")
    return by_place
