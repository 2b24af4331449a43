"""The options that commands share. One that is named like a setting sets it."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from cli_engineer.config.sources import Configuration

MODELS, LIMITS, SAFETY, OUTPUT = "Models", "Limits", "Checks and safety", "Files and output"
_NOT_SETTINGS = ("config", "json", "verbose")


def _option(panel: str, help_text: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help_text, rich_help_panel=panel, metavar=metavar, show_default=False)


@dataclass(frozen=True)
class Common:
    artifacts: Annotated[Path | None, _option(OUTPUT, "Where run folders go.", metavar="DIR")] = None
    config: Annotated[Path | None, _option(OUTPUT, "A settings file.", "--config", "-c", metavar="FILE")] = None
    json: Annotated[bool, _option(OUTPUT, "Print one JSON value and nothing else.", "--json")] = False

    @property
    def flags(self) -> dict[str, object]:
        """The settings that were given."""
        given = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in _NOT_SETTINGS}
        return {name: value for name, value in given.items() if value is not None and value is not False}

    def configuration(self) -> "Configuration":
        from cli_engineer.config import sources

        return sources.load(self.flags, self.config)


@dataclass(frozen=True)
class RunOptions(Common):
    model: Annotated[str | None, _option(MODELS, "PROVIDER:NAME, or local.", "--model", "-m", metavar="NAME")] = None
    planner_model: Annotated[str | None, _option(MODELS, "The model that plans.", metavar="NAME")] = None
    reviewer_model: Annotated[str | None, _option(MODELS, "The model that reviews.", metavar="NAME")] = None
    summary_model: Annotated[str | None, _option(MODELS, "The model that compresses context.", metavar="NAME")] = None
    fallback_model: Annotated[str | None, _option(MODELS, "Takes over if a provider stays down.", metavar="NAME")] = (
        None
    )
    base_url: Annotated[str | None, _option(MODELS, "The model's endpoint.", metavar="URL")] = None
    context_window: Annotated[int | None, _option(MODELS, "The model's window in tokens.", metavar="N")] = None
    reply_timeout: Annotated[float | None, _option(MODELS, "Seconds that a reply may stall.", metavar="S")] = None

    max_iterations: Annotated[int | None, _option(LIMITS, "Rounds of work (default 5).", metavar="N")] = None
    max_tokens: Annotated[int | None, _option(LIMITS, "Tokens for the whole run.", metavar="N")] = None
    max_cost: Annotated[float | None, _option(LIMITS, "Dollars for the whole run.", metavar="USD")] = None
    jobs: Annotated[int | None, _option(LIMITS, "Steps in flight together (default 4).", metavar="N")] = None

    check: Annotated[list[str] | None, _option(SAFETY, "A command that must pass; repeatable.", metavar="CMD")] = None
    check_timeout: Annotated[float | None, _option(SAFETY, "Seconds for a check (default 600).", metavar="S")] = None
    command_timeout: Annotated[float | None, _option(SAFETY, "Seconds for a command (default 120).", metavar="S")] = (
        None
    )
    allow_network: Annotated[bool, _option(SAFETY, "Let commands use the network.", "--allow-network")] = False
    allow_git: Annotated[bool, _option(SAFETY, "Let commands change the repository.", "--allow-git")] = False
    no_sandbox: Annotated[bool, _option(SAFETY, "Run commands unconfined.", "--no-sandbox")] = False

    commit: Annotated[bool, _option(OUTPUT, "Commit the run's files if it ends ready.", "--commit")] = False
    no_dashboard: Annotated[bool, _option(OUTPUT, "Plain progress lines.", "--no-dashboard")] = False
    verbose: Annotated[bool, _option(OUTPUT, "Log every event to standard error.", "--verbose", "-v")] = False


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of the command's `options` parameter as parameters of their own."""
    own = dict(inspect.signature(command).parameters)
    group = own.pop("options").annotation
    shared = inspect.signature(group).parameters

    @functools.wraps(command)
    def invoke(**values: object) -> None:
        command(options=group(**{name: values.pop(name) for name in shared}), **values)

    parameters = [*own.values(), *shared.values()]
    invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return invoke
