"""Shows a run as it happens, asks its questions, and turns its result into output and an exit code."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NoReturn

import typer

from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import Subscriber
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Result, Status
from cli_engineer.errors import UsageError
from cli_engineer.events import Event
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.formatting import result_text
from cli_engineer.frontends.cli.options import RunOptions
from cli_engineer.runs.views.log import LOG_FORMAT
from cli_engineer.runs.views.narration import narrate
from cli_engineer.wiring import Hooks

EXIT_CODES = {Status.READY: 0, Status.PLANNED: 0, Status.NOT_READY: 1, Status.FAILED: 3, Status.INTERRUPTED: 130}
Pause = Callable[[], AbstractContextManager[object]]


@contextmanager
def watching(options: RunOptions, configuration: Configuration, confirm: bool = False) -> Iterator[Hooks]:
    if confirm and not terminal.is_interactive():
        raise UsageError("--confirm needs a terminal. In a script, use `plan` and then `run --plan`.")
    if options.verbose:
        logging.basicConfig(format=LOG_FORMAT)
        logging.getLogger("cli_engineer").setLevel(logging.DEBUG)
    with _display(options, configuration) as (subscriber, paused):

        def approve(question: str) -> bool:
            with paused():
                return terminal.agrees(question)

        def confirm_plan(plan: Plan) -> Plan | str:
            from cli_engineer.frontends.cli.confirm import put_to_user

            with paused():
                return put_to_user(plan)

        yield Hooks(
            [subscriber],
            approver=approve if terminal.is_interactive() else None,
            confirm=confirm_plan if confirm else None,
        )


@contextmanager
def _display(options: RunOptions, configuration: Configuration) -> Iterator[tuple[Subscriber, Pause]]:
    is_plain = (
        options.json or options.verbose or configuration.settings.no_dashboard or os.environ.get("TERM") == "dumb"
    )
    if sys.stdout.isatty() and not is_plain:
        from cli_engineer.frontends.cli.dashboard import Dashboard

        with Dashboard() as dashboard:
            yield dashboard.show, dashboard.paused
        return

    def show(event: Event) -> None:
        if line := narrate(event):
            terminal.say(line, sys.stderr if options.json else sys.stdout)

    yield show, nullcontext


def finish(result: Result, as_json: bool) -> NoReturn:
    if as_json:
        terminal.say_json(result.model_dump(mode="json"))
    if result.status is Status.FAILED:
        terminal.tell(result.summary)
    elif not as_json:
        terminal.say(f"\n{result_text(result)}")
    raise typer.Exit(EXIT_CODES[result.status])
