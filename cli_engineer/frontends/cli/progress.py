"""Connects a run to the terminal: shows it as it happens, asks its questions, and prints its result."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NoReturn, Protocol

import typer

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Result, Status
from cli_engineer.errors import UsageError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.confirm import confirm_plan
from cli_engineer.frontends.cli.formatting import result_text
from cli_engineer.frontends.cli.options import RunOptions
from cli_engineer.frontends.cli.terminal import ExitCode
from cli_engineer.runs.hooks import Hooks
from cli_engineer.runs.views.log import LOG_FORMAT
from cli_engineer.runs.views.narration import narrate

_EXIT_CODES = {
    Status.READY: ExitCode.OK,
    Status.PLANNED: ExitCode.OK,
    Status.NOT_READY: ExitCode.NOT_READY,
    Status.FAILED: ExitCode.FAILED,
    Status.INTERRUPTED: ExitCode.INTERRUPTED,
}


class _Display(Protocol):
    """A way of showing a run's progress."""

    def show(self, event: BaseEvent) -> None: ...

    def paused(self) -> AbstractContextManager[None]:
        """Keep off the screen while a question is asked."""
        ...


class _PlainLines:
    """Prints a line for each event that is worth one."""

    def __init__(self, to_stderr: bool) -> None:
        self._print = terminal.tell if to_stderr else terminal.say

    def show(self, event: BaseEvent) -> None:
        if line := narrate(event):
            self._print(line)

    def paused(self) -> AbstractContextManager[None]:
        return nullcontext()


@contextmanager
def terminal_hooks(options: RunOptions, settings: Settings, confirm: bool = False) -> Iterator[Hooks]:
    """Yield the hooks for a run that is started inside the block."""
    if confirm and not terminal.is_interactive():
        raise UsageError("--confirm needs a terminal. In a script, use `plan` and then `run --plan`.")
    if options.verbose:
        logging.basicConfig(format=LOG_FORMAT)
        logging.getLogger("cli_engineer").setLevel(logging.DEBUG)
    with _display(options, settings) as display:

        def ask_for_approval(question: str) -> bool:
            with display.paused():
                return terminal.agrees(question)

        def ask_about_plan(plan: Plan) -> Plan | str:
            with display.paused():
                return confirm_plan(plan)

        yield Hooks(
            subscribers=[display.show],
            approver=ask_for_approval if terminal.is_interactive() else None,
            confirm=ask_about_plan if confirm else None,
        )


def exit_with(result: Result, as_json: bool, settings: Settings) -> NoReturn:
    if as_json:
        terminal.say_json(result.model_dump(mode="json"))
    if result.status is Status.FAILED:
        terminal.tell(result.summary)
    elif not as_json:
        terminal.say(f"\n{result_text(result)}")
    raise typer.Exit(exit_code(result.status, result.verified, settings))


def exit_code(status: Status, verified: bool, settings: Settings) -> ExitCode:
    if status is Status.READY and settings.require_verified and not verified:
        return ExitCode.NOT_READY
    return _EXIT_CODES[status]


def _display(options: RunOptions, settings: Settings) -> AbstractContextManager[_Display]:
    wants_plain = options.json or options.verbose or settings.no_dashboard
    can_redraw = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    if wants_plain or not can_redraw:
        return nullcontext(_PlainLines(to_stderr=options.json))
    from cli_engineer.frontends.cli.dashboard import Dashboard

    return Dashboard()
