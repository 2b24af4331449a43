"""Connects a run to the terminal: shows it as it happens, asks its questions, and prints its result."""

import logging
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import NoReturn, Protocol

import typer

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Result, Status
from cli_engineer.errors import Stopped, UsageError
from cli_engineer.events import TaskCompleted
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import Format, RunOptions, WorkOptions
from cli_engineer.frontends.cli.ui.formatting import as_json, exit_code, plan_text, result_text, tell_beside
from cli_engineer.runs.active_run import Hooks
from cli_engineer.runs.steering import Steering
from cli_engineer.runs.store.planfile import read_plan
from cli_engineer.runs.views.narration import LOG_FORMAT, narrate
from cli_engineer.workspace.commands.approvals import remembering


class _Display(Protocol):
    """A way of showing a run's progress."""

    def show(self, event: BaseEvent) -> None: ...

    def agrees(self, question: str) -> bool: ...

    def paused(self) -> AbstractContextManager[None]:
        """Leave the terminal to something else."""
        ...


class _PlainLines:
    """Prints a line for each event that is worth one."""

    def __init__(self, print_line: Callable[[str], None] = terminal.say) -> None:
        self._print = print_line

    def show(self, event: BaseEvent) -> None:
        if line := narrate(event):
            self._print(line)

    def agrees(self, question: str) -> bool:
        return terminal.agrees(question)

    def paused(self) -> AbstractContextManager[None]:
        return nullcontext()


class _JsonLines(_PlainLines):
    """Prints each event for a program to read. The result is left to `exit_with`, so that it always comes last."""

    def show(self, event: BaseEvent) -> None:
        if not isinstance(event, TaskCompleted):
            terminal.say_json(event.model_dump(mode="json"))


@contextmanager
def terminal_hooks(
    options: RunOptions, settings: Settings, confirm: bool = False, form: Format = Format.TEXT
) -> Iterator[Hooks]:
    """Yield the hooks for a run that is started inside the block. `form` is that of what is printed after it."""
    if confirm and not terminal.is_interactive():
        raise UsageError("--confirm needs a terminal. In a script, use `plan` and then `run --plan`.")
    log_if_verbose(options)
    steering = Steering()
    with _display(options, settings, form, steering) as display:

        def ask_about_plan(plan: Plan) -> Plan | str:
            with display.paused():
                return _confirm_plan(plan)

        yield Hooks(
            subscribers=[display.show],
            approver=remembering(lambda question: display.agrees(question.text)) if terminal.is_interactive() else None,
            confirm=ask_about_plan if confirm else None,
            steering=steering,
        )


def log_if_verbose(options: RunOptions) -> None:
    if options.verbose:
        logging.basicConfig(format=LOG_FORMAT)
        logging.getLogger("cli_engineer").setLevel(logging.DEBUG)


def can_redraw(options: RunOptions, settings: Settings) -> bool:
    is_wanted = not (options.verbose or settings.no_dashboard)
    return is_wanted and sys.stdout.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def exit_with(result: Result, options: WorkOptions, settings: Settings, form: Format = Format.TEXT) -> NoReturn:
    if options.stream_json:
        terminal.say_json(TaskCompleted(result=result, span="run", time=time.time()).model_dump(mode="json"))
    elif options.json:
        terminal.say_json(as_json(result))

    if result.status is Status.FAILED or form is not Format.TEXT:
        tell_beside(form, result.summary)
    elif not options.prints_json:
        terminal.say(f"\n{result_text(result)}")
    raise typer.Exit(exit_code(result.status, result.verified, settings.require_verified))


def _display(
    options: RunOptions, settings: Settings, form: Format, steering: Steering
) -> AbstractContextManager[_Display]:
    if isinstance(options, WorkOptions) and options.stream_json:
        return nullcontext(_JsonLines())
    if options.json or form is not Format.TEXT:
        return nullcontext(_PlainLines(partial(tell_beside, form)))
    if not can_redraw(options, settings):
        return nullcontext(_PlainLines())
    from cli_engineer.frontends.cli.ui.dashboard import Dashboard

    return Dashboard(steering)


def _confirm_plan(plan: Plan) -> Plan | str:
    """The plan as accepted, or a comment for the planner. Raises Stopped if the plan is refused."""
    while True:
        terminal.tell(f"\n{plan_text(plan)}\n")
        answer = terminal.ask("[a]ccept, [e]dit, [c]omment or [r]efuse (the default)?")
        match answer.lower()[:1]:
            case "a" | "y":
                return plan
            case "e":
                plan = _edited(plan)
            case "c":
                if comment := terminal.ask("What should be different?"):
                    return comment
            case "r" | "n" | "":
                raise Stopped("You refused the plan, so it was not carried out.")


def _edited(plan: Plan) -> Plan:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "plan.json"
        path.write_text(plan.model_dump_json(indent=2), "utf-8")
        while _open_in_editor(path):
            try:
                return read_plan(path).plan
            except UsageError as error:
                if not terminal.agrees(f"{error}\nEdit it again?"):
                    break
    terminal.tell("The plan is as it was.")
    return plan


def _open_in_editor(path: Path) -> bool:
    """Returns whether the editor ended normally."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    return subprocess.run(f"{editor} {shlex.quote(str(path))}", shell=True).returncode == 0
