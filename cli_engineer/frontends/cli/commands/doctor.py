"""`doctor`, which says what this project needs for a verdict, and then tries the models and the machine."""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import typer

from cli_engineer.agent.tools.mcp_servers import mcp_tools
from cli_engineer.config.settings import Settings
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import EventBus
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Role
from cli_engineer.core.text import counted, listed, one_line
from cli_engineer.errors import EngineerError, Refusal, UsageError, is_installed
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import DoctorOptions, SetupOptions
from cli_engineer.frontends.cli.terminal import ExitCode
from cli_engineer.frontends.cli.ui.formatting import labelled
from cli_engineer.models.providers import PROVIDERS
from cli_engineer.models.trials import Grade, Trial, try_model
from cli_engineer.proof.app.starting import find_chromium, observe, opening_of
from cli_engineer.proof.app.verdicts import HOW_TO_GET_A_BROWSER
from cli_engineer.proof.checks.runner import CheckRunner
from cli_engineer.proof.prepare.readiness import readiness_of
from cli_engineer.sandbox import backends
from cli_engineer.toolchains.registry import is_project_root
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.commands.shell import Shell
from cli_engineer.workspace.copies import temporary_folder
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import repository_top
from cli_engineer.workspace.roots import project_root
from cli_engineer.workspace.secret_files import guarded_workspace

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
_MOST_NAMED = 8
_MAY_HOLD_SECRETS = {"mcp": {"__all__": {"env", "headers"}}}


class _Part(NamedTuple):
    """One part of the examination, for a program and for a person."""

    data: Json
    lines: list[str]
    trials: Collection[Trial] = ()


def examine(options: DoctorOptions, workspace: Path | None) -> None:
    """Each part is printed as soon as it is known, since the later ones are slow."""
    configuration = options.configuration()
    secrets = configuration.credentials.secrets()
    findings: Json = {}
    all_work = True
    for part in _parts(options, workspace, configuration):
        for name, value in secrets.mask_data(part.data).items():
            findings[name] = findings[name] | value if name in findings else value
        all_work &= all(trial.grade is not Grade.FAILS for trial in part.trials)
        if part.lines and not options.json:
            terminal.say("\n".join(secrets.mask_data(part.lines)))
    if options.json:
        terminal.say_json(findings)
    raise typer.Exit(ExitCode.OK if all_work else ExitCode.NOT_READY)


def _parts(options: DoctorOptions, workspace: Path | None, configuration: Configuration) -> Iterator[_Part]:
    settings = configuration.settings
    yield _the_project(options, workspace, configuration)
    yield _the_settings(configuration, with_the_defaults=options.verbose)
    yield _the_machine(settings)
    specs = [*(settings.model_for(role) for role in Role), settings.fallback_model or settings.model]
    for spec in dict.fromkeys(specs):
        yield _a_model(spec, configuration)
    servers = {name: _try_server(name, configuration) for name in settings.mcp}
    lines = [labelled("MCP", f"{name}: {trial.words}") for name, trial in servers.items()]
    yield _Part({"mcp": {name: trial.words for name, trial in servers.items()}}, lines, servers.values())
    browser = _try_the_browser(settings)
    yield _Part({"browser": browser}, [labelled("Browser", browser)])


def _the_project(options: DoctorOptions, workspace: Path | None, configuration: Configuration) -> _Part:
    root = (workspace or project_root(Path.cwd())).expanduser()
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder. Name the project's folder with -w.")
    if not (workspace or is_project_root(root) or repository_top(root)):
        return _Part({"project": None}, [labelled("Project", "none here. Name a project's folder with -w."), ""])

    given = [*([f"--workspace={workspace}"] if workspace else []), *options.only(SetupOptions).as_words()]
    found = readiness_of(guarded_workspace(root, configuration.credentials), configuration.settings, given)
    services = [f"{service.name} on port {service.port}, in {service.file}" for service in found.services]
    rows = {
        "Project": found.folder,
        "Suite": "\n".join(found.suites) or "none was found, so name its command with --check",
        "Set-up": "\n".join(found.environments) or "it declares no packages",
        "Missing": listed(found.missing, _MOST_NAMED),
        "Servers": "\n".join(services),
        "Run": found.command,
    }
    lines = [labelled(label, text) for label, text in rows.items() if text]
    return _Part({"project": found.model_dump(mode="json")}, [*lines, ""])


def _the_settings(configuration: Configuration, with_the_defaults: bool) -> _Part:
    settings = _settings_with_origins(configuration)
    keys = _keys_with_origins(configuration)
    rows = [
        [name, one_line(json.dumps(setting["value"]), 50), setting["from"]]
        for name, setting in settings.items()
        if with_the_defaults or name in configuration.origins
    ]
    rest = (
        []
        if with_the_defaults
        else [f"{'The other' if rows else 'All'} settings are at their defaults, which -v shows."]
    )
    lines = [
        labelled("Config", "\n".join([*([terminal.table(rows)] if rows else []), *rest])),
        labelled("Keys", ", ".join(f"{variable} ({origin})" for variable, origin in keys.items()) or "none"),
        *(labelled("Note", warning) for warning in configuration.warnings),
    ]
    return _Part({"settings": settings, "keys": keys, "warnings": configuration.warnings}, lines)


def _the_machine(settings: Settings) -> _Part:
    with tempfile.TemporaryDirectory() as temp:
        sandbox = str(backends.choose(settings, Path(temp)))
    git = shutil.which("git")
    extras = {extra: is_installed(module) for extra, module in _MODULES_BY_EXTRA.items()}
    lines = [
        labelled("Sandbox", sandbox),
        labelled("Git", git or "not found; projects are listed and backed up without it"),
        labelled("Extras", ", ".join(f"{extra} ({'yes' if is_there else 'no'})" for extra, is_there in extras.items())),
    ]
    return _Part({"sandbox": sandbox, "git": git, "extras": extras}, lines)


def _a_model(spec: str | None, configuration: Configuration) -> _Part:
    model = spec or "default"
    trials = try_model(spec, configuration, terminal.tell)
    answer = trials["answer"].words
    others = [_trial_as_text(name, trial) for name, trial in trials.items() if name != "answer"]
    data = {"models": {model: answer}, "trials": {model: {name: trial._asdict() for name, trial in trials.items()}}}
    return _Part(data, [labelled("Model", "\n".join([f"{model}: {answer}", *others]))], trials.values())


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


def _trial_as_text(name: str, trial: Trial) -> str:
    warning = "" if trial.grade is Grade.WORKS else f" ({trial.grade.upper()})"
    return f"  {name}{warning}: {trial.words}"


def _try_the_browser(settings: Settings) -> str:
    """Has a page loaded just as a run would, in the sandbox."""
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
