"""The options that commands share. One that is named like a setting sets it."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from cli_engineer.errors import UsageError

if TYPE_CHECKING:
    from cli_engineer.config.sources import Configuration
    from cli_engineer.runs.store.folder import RunFolder

# The sections of a help page.
_MODELS = "Models"
_LIMITS = "Limits"
_SAFETY = "Checks and safety"
_OUTPUT = "Files and output"

_NOT_SETTINGS = ("config", "json", "stream_json", "verbose")

Request = Annotated[str | None, Argument(help="What to do, in quotes; - reads standard input.", show_default=False)]
Run = Annotated[
    str | None, Argument(help="A run's name or a unique part of it (default: the latest).", show_default=False)
]
Workspace = Annotated[Path | None, Option("--workspace", "-w", metavar="DIR", help="The project's folder.")]
HookTimeout = Annotated[int, Option(min=1, max=86_400, metavar="S", help="Seconds after which the hook gives up.")]
USUAL_HOOK_TIMEOUT = 540  # the hosts allow 600 unless they are told otherwise


def _option(section: str, metavar: str | None, help_text: str, *names: str) -> Any:
    return Option(*names, help=help_text, rich_help_panel=section, metavar=metavar, show_default=False)


def _switch(section: str, help_text: str, *names: str) -> Any:
    return _option(section, None, help_text, *names)


@dataclass(frozen=True)
class CommonOptions:
    """The options of every command."""

    artifacts: Annotated[Path | None, _option(_OUTPUT, "DIR", "Where run folders go.")] = None
    config: Annotated[Path | None, _option(_OUTPUT, "FILE", "A settings file.", "--config", "-c")] = None
    json: Annotated[bool, _switch(_OUTPUT, "Print one JSON value and nothing else.", "--json")] = False

    @property
    def prints_json(self) -> bool:
        return self.json

    @property
    def flags(self) -> dict[str, object]:
        """The settings that were given on the command line."""
        given = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in _NOT_SETTINGS}
        return {name: value for name, value in given.items() if value is not None and value is not False}

    def only(self, group: type["CommonOptions"]) -> "CommonOptions":
        return group(**{field.name: getattr(self, field.name) for field in fields(group)})

    def as_words(self) -> list[str]:
        """The same settings as arguments for a later command, which may run in another folder."""
        words = [f"--config={self.config.resolve()}"] if self.config else []
        for name, given in self.flags.items():
            flag = f"--{name.replace('_', '-')}"
            values = given if isinstance(given, list) else [given]
            words += [flag if value is True else f"{flag}={value}" for value in values]
        return words

    def configuration(self) -> "Configuration":
        from cli_engineer.config import sources

        return sources.load(self.flags, self.config)

    def find_run(self, name: str | None) -> "RunFolder":
        from cli_engineer.runs.store.folder import RunFolder

        return RunFolder.find(self.configuration().settings.artifacts, name)


@dataclass(frozen=True)
class SetupOptions(CommonOptions):
    """The options that say what a project's tests are, and what they are given."""

    check: Annotated[list[str] | None, _option(_SAFETY, "CMD", "A command that must pass; repeatable.")] = None
    install: Annotated[bool, _switch(_SAFETY, "Set up the project's dependencies.", "--install")] = False
    allow_host: Annotated[list[str] | None, _option(_SAFETY, "NAME", "Let installs reach this; repeatable.")] = None
    allow_network: Annotated[bool, _switch(_SAFETY, "Let commands use the network.", "--allow-network")] = False
    service: Annotated[list[str] | None, _option(_SAFETY, "PORT=CMD", "Start this for the tests; repeatable.")] = None
    allow_port: Annotated[list[int] | None, _option(_SAFETY, "N", "Open this port of yours; repeatable.")] = None
    no_sandbox: Annotated[bool, _switch(_SAFETY, "Run commands unconfined.", "--no-sandbox")] = False


@dataclass(frozen=True)
class VerifyOptions(SetupOptions):
    """The options of the commands that run checks."""

    check_timeout: Annotated[float | None, _option(_SAFETY, "S", "Seconds for a check (default 600).")] = None
    mutants: Annotated[int | None, _option(_SAFETY, "N", "The most mutants to try.")] = None
    require_verified: Annotated[bool, _switch(_SAFETY, "Exit with 1 unless verified.", "--require-verified")] = False
    allow_test_changes: Annotated[bool, _switch(_SAFETY, "Let existing tests change.", "--allow-test-changes")] = False
    pass_env: Annotated[list[str] | None, _option(_SAFETY, "NAME", "Give commands this secret; repeatable.")] = None
    readable: Annotated[list[str] | None, _option(_SAFETY, "PATH", "Show this part of your home; repeatable.")] = None


@dataclass(frozen=True)
class ModelOptions(CommonOptions):
    """The options that choose the models."""

    model: Annotated[str | None, _option(_MODELS, "NAME", "PROVIDER:NAME, or local.", "--model", "-m")] = None
    planner_model: Annotated[str | None, _option(_MODELS, "NAME", "The model that plans.")] = None
    reviewer_model: Annotated[str | None, _option(_MODELS, "NAME", "The model that reviews.")] = None
    summary_model: Annotated[
        str | None, _option(_MODELS, "NAME", "The model that summarises and picks the place of work.")
    ] = None
    fallback_model: Annotated[str | None, _option(_MODELS, "NAME", "Takes over if one is down or declines.")] = None
    effort: Annotated[str | None, _option(_MODELS, "LEVEL", "none, low, medium, high, xhigh or max.")] = None
    base_url: Annotated[str | None, _option(_MODELS, "URL", "The model's endpoint.")] = None
    context_window: Annotated[int | None, _option(_MODELS, "N", "The model's window in tokens.")] = None
    reply_timeout: Annotated[float | None, _option(_MODELS, "S", "Seconds that a reply may stall.")] = None
    max_cost: Annotated[float | None, _option(_LIMITS, "USD", "Dollars for the whole run.")] = None


@dataclass(frozen=True)
class DoctorOptions(ModelOptions, SetupOptions):
    """The options of `doctor`."""

    verbose: Annotated[bool, _switch(_OUTPUT, "Show the default settings too.", "--verbose", "-v")] = False


@dataclass(frozen=True)
class RunOptions(ModelOptions, VerifyOptions):
    """The options of the commands that ask a model."""

    max_iterations: Annotated[int | None, _option(_LIMITS, "N", "Rounds of work (default 5).")] = None
    attempts: Annotated[int | None, _option(_LIMITS, "N", "Independent tries; the first verified one lands.")] = None
    max_tokens: Annotated[int | None, _option(_LIMITS, "N", "Tokens for the whole run.")] = None
    max_wait: Annotated[float | None, _option(_LIMITS, "S", "Seconds to wait for a quota (default 900).")] = None
    jobs: Annotated[int | None, _option(_LIMITS, "N", "Steps in flight together (default 8).")] = None

    command_timeout: Annotated[float | None, _option(_SAFETY, "S", "Seconds for a command (default 120).")] = None
    allow_git: Annotated[bool, _switch(_SAFETY, "Let commands change the repository.", "--allow-git")] = False

    commit: Annotated[bool, _switch(_OUTPUT, "Commit the run's files if it ends ready.", "--commit")] = False
    no_dashboard: Annotated[bool, _switch(_OUTPUT, "Plain progress lines.", "--no-dashboard")] = False
    verbose: Annotated[bool, _switch(_OUTPUT, "Log every event to standard error.", "--verbose", "-v")] = False


@dataclass(frozen=True)
class WorkOptions(RunOptions):
    """The options of the commands that drive one run."""

    stream_json: Annotated[bool, _switch(_OUTPUT, "Print each event as a line of JSON.", "--stream-json")] = False

    def __post_init__(self) -> None:
        if self.json and self.stream_json:
            raise UsageError("Give --json or --stream-json, not both. The stream's last line holds the result.")

    @property
    def prints_json(self) -> bool:
        return self.json or self.stream_json


@dataclass(frozen=True)
class RequestOptions:
    """Where a new run works, and what comes with its request."""

    workspace: Annotated[
        Path | None, Option("--workspace", "-w", metavar="DIR", help="Work in this folder, which a build makes.")
    ] = None
    new: Annotated[bool, Option("--new", help="Build a new project in the run's folder.")] = False
    images: Annotated[
        list[Path] | None, Option("--image", metavar="FILE", help="A picture for the model; repeatable.")
    ] = None
    specifications: Annotated[
        list[Path] | None,
        Option("--spec", metavar="FILE", help="A specification, which joins the request; repeatable."),
    ] = None


@dataclass(frozen=True)
class StartOptions(RequestOptions):
    """The same for a run that goes on to carry out its plan."""

    branch: Annotated[
        str | None, Option("--branch", metavar="NAME", help="Work in a copy of HEAD, and commit to this new branch.")
    ] = None
    confirm: Annotated[bool, Option("--confirm", help="Show each plan, to accept, edit, comment on or refuse.")] = False


class Format(StrEnum):
    """The forms in which a change's assessment can be printed."""

    TEXT = "text"
    MARKDOWN = "markdown"
    GITHUB = "github"
    SARIF = "sarif"


@dataclass(frozen=True)
class Publishing:
    """What `--format` and `--sarif` ask for."""

    format: Annotated[
        Format, Option("--format", metavar="FORM", help="text, markdown, github or sarif.", show_default=False)
    ] = Format.TEXT
    sarif_file: Annotated[
        Path | None, Option("--sarif", metavar="FILE", help="Also write the findings there, as SARIF.")
    ] = None

    def check_against(self, options: CommonOptions) -> None:
        """Raises UsageError now, and not after the work has been done."""
        if options.prints_json and self.format is not Format.TEXT:
            raise UsageError("--format and JSON would share standard output. Give one of them.")
        if self.sarif_file and (self.sarif_file.is_dir() or not self.sarif_file.parent.is_dir()):
            raise UsageError(f"--sarif cannot write {self.sarif_file}. Name a file in a folder that exists.")


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Typer has no shared options, so show it the fields of each dataclass that the command takes as parameters."""
    declared = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        parameter.name: parameter.annotation for parameter in declared if is_dataclass(parameter.annotation)
    }
    parameters = [parameter for parameter in declared if parameter.name not in groups]
    for group in reversed(groups.values()):  # the options that most commands share come last in the help
        parameters += _parameters_of(group)

    @functools.wraps(command)
    def invoke(**values: object) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return invoke


@functools.cache
def _parameters_of(group: type) -> list[inspect.Parameter]:
    return list(inspect.signature(group).parameters.values())
