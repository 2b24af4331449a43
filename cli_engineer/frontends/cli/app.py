"""The commands and their help. Each imports its work only when it is called, which keeps start-up short."""

import difflib
import gc
import io
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cli_engineer import __version__
from cli_engineer.errors import EngineerError, Stopped, UsageError
from cli_engineer.frontends.cli.help import Command, Group
from cli_engineer.frontends.cli.options import Common, RunOptions, with_options
from cli_engineer.frontends.cli.terminal import tell

EXAMPLES = """Examples:

\b
  cli-engineer "build a CSV to JSON converter, with tests"
  cli-engineer "fix the date parsing" --check "make test"
  cli-engineer run --continue "actually, make it JSON lines"
  cli-engineer run --help
"""
WORK, RUNS, SETUP = "Do work", "Look back, undo, carry on", "Set-up"
_OWN_FLAGS = ("--help", "-h", "--version", "--install-completion", "--show-completion")

Request = Annotated[str | None, Argument(help="What to do, in quotes; - reads standard input.", show_default=False)]
Run = Annotated[
    str | None, Argument(help="A run's name or a unique part of it (default: the latest).", show_default=False)
]
Workspace = Annotated[Path | None, Option("--workspace", "-w", metavar="DIR", help="Work in place in this folder.")]
New = Annotated[bool, Option("--new", help="Build a new project in the run's folder.")]
Confirm = Annotated[bool, Option("--confirm", help="Show each plan, to accept, edit, comment on or refuse.")]

app = typer.Typer(
    cls=Group,
    rich_markup_mode=None,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    epilog=EXAMPLES,
    context_settings={"help_option_names": ["--help", "-h"]},
)
COMMANDS: list[str] = []


def command(panel: str, name: str = "", help_text: str | None = None) -> Callable[[Callable[..., None]], None]:
    def register(function: Callable[..., None]) -> None:
        COMMANDS.append(name or function.__name__)
        app.command(COMMANDS[-1], cls=Command, help=help_text, rich_help_panel=panel)(with_options(function))

    return register


@app.callback(invoke_without_command=True)
def about(version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    """A coding agent that plans, writes, checks and reviews. A request alone means `run`."""
    if version:
        typer.echo(f"cli-engineer {__version__}")


@command(WORK)
def run(
    options: RunOptions,
    request: Request = None,
    follow_up: Annotated[str | None, Argument(hidden=True)] = None,
    workspace: Workspace = None,
    new: New = False,
    plan: Annotated[Path | None, Option(metavar="FILE", help="Carry out a saved or edited plan.")] = None,
    continues: Annotated[bool, Option("--continue", help="Follow up a run: --continue [RUN] REQUEST.")] = False,
    confirm: Confirm = False,
) -> None:
    """Carry out a request."""
    from cli_engineer.frontends.cli.commands import work

    if continues and (workspace or new or plan):
        raise UsageError("--continue works where the earlier run did. Leave out --workspace, --new and --plan.")
    if continues:
        work.follow_up(options, request if follow_up else None, follow_up or request, confirm)
    elif follow_up:
        raise UsageError('Put the whole request in quotes, as in: cli-engineer "build a to-do list".')
    elif plan:
        work.run_plan(options, plan, request, workspace, new, confirm)
    else:
        work.run(options, request, workspace, new, confirm)


def _fix_kind(name: str, kind: str, default: str | None, help_text: str) -> None:
    @command(WORK, name, help_text)
    def fixed(
        options: RunOptions,
        request: Request = None,
        workspace: Workspace = None,
        new: New = False,
        confirm: Confirm = False,
    ) -> None:
        from cli_engineer.frontends.cli.commands import work

        work.run(options, request or default, workspace, new, confirm, kind=kind)


_fix_kind("code", "create", None, "Write code.")
_fix_kind(
    "refactor",
    "refactor",
    "Refactor this project for clarity, keeping its behaviour.",
    "Restructure code, keeping its behaviour.",
)
_fix_kind("review", "review", "Review this project's code.", "Write code_review.md, and change nothing else.")
_fix_kind("docs", "docs", "Bring this project's documentation up to date.", "Write documentation, and change no code.")
_fix_kind(
    "security", "security", "Audit this project's security.", "Write security_report.md, and change nothing else."
)


@command(WORK)
def plan(options: RunOptions, request: Request = None, workspace: Workspace = None, new: New = False) -> None:
    """Make a plan, print it and stop."""
    from cli_engineer.frontends.cli.commands import work

    work.run(options, request, workspace, new, confirm=False, only_plan=True)


@command(WORK)
def chat(options: RunOptions, workspace: Workspace = None) -> None:
    """Talk, and start or follow up runs."""
    from cli_engineer.frontends.cli.commands.chat import converse

    converse(options, workspace)


@command(WORK)
def batch(
    options: RunOptions,
    tasks: Annotated[Path, Argument(help="One JSON object a line: id, request, workspace, check.")],
    workers: Annotated[int, Option(min=1, metavar="N", help="Tasks at a time on this machine.")] = 4,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask cluster.")] = None,
) -> None:
    """Carry out many requests under one budget."""
    from cli_engineer.frontends.cli.commands.batch import run_batch

    run_batch(options, tasks, workers, scheduler)


@command(RUNS)
def runs(options: Common) -> None:
    """List the runs."""
    from cli_engineer.frontends.cli.commands import history

    history.list_runs(options)


@command(RUNS)
def show(options: Common, run: Run = None) -> None:
    """Show a run's plan, checks, review and files."""
    from cli_engineer.frontends.cli.commands import history

    history.show(options, run)


@command(RUNS)
def diff(options: Common, run: Run = None) -> None:
    """Print what a run changed, as a patch."""
    from cli_engineer.frontends.cli.commands import history

    history.print_diff(history.find(options, run), options.json)


@command(RUNS)
def report(options: Common, run: Run = None) -> None:
    """Write a run's report.html and print its path."""
    from cli_engineer.frontends.cli.commands import history

    history.write_report(options, run)


@command(RUNS)
def undo(
    options: Common,
    run: Run = None,
    force: Annotated[bool, Option("--force", help="Also files changed since.")] = False,
) -> None:
    """Put back what a run changed."""
    from cli_engineer.frontends.cli.commands import history

    history.undo_run(history.find(options, run), force, options.json)


@command(RUNS)
def resume(options: RunOptions, run: Run = None) -> None:
    """Carry on a run that stopped."""
    from cli_engineer.frontends.cli.commands import work

    work.resume(options, run)


@command(RUNS)
def replay(options: RunOptions, run: Run = None) -> None:
    """Rebuild a run's files with no model."""
    from cli_engineer.frontends.cli.commands import work

    work.replay_run(options, run)


@command(RUNS)
def prune(
    options: Common,
    keep: Annotated[int, Option(min=0, metavar="N", help="The latest runs, which stay.")] = 20,
    projects: Annotated[bool, Option("--projects", help="Also runs whose folder holds a project.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Delete old runs."""
    from cli_engineer.frontends.cli.commands import history

    history.prune(options, keep, projects, dry_run)


@command(SETUP)
def doctor(options: RunOptions) -> None:
    """Show the settings, the model and the sandbox, and try them."""
    from cli_engineer.frontends.cli.commands import setup

    setup.doctor(options)


@command(SETUP)
def trust(
    options: Common, run: Annotated[str | None, Argument(help="A run from elsewhere.", show_default=False)] = None
) -> None:
    """Trust ./config.toml as it is now, or a run's settings."""
    from cli_engineer.frontends.cli.commands import setup

    setup.grant_trust(options, run)


def with_command(words: list[str]) -> list[str]:
    """A request alone means `run`, but a mistyped command is never sent to a model."""
    if not words or words[0] in (*COMMANDS, *_OWN_FLAGS):
        return words
    if words[0].startswith("-") and words[-1] in COMMANDS:
        return [words[-1], *words[:-1]]
    if re.fullmatch(r"[A-Za-z][A-Za-z-]*", words[0]):
        near = difflib.get_close_matches(words[0].lower(), COMMANDS, n=1, cutoff=0.7)
        hint = f"Did you mean `{near[0]}`?" if near else "Put a request in quotes, or see --help."
        raise UsageError(f"There is no command `{words[0]}`. {hint}")
    return ["run", *words]


def main() -> None:
    gc.set_threshold(50_000)  # most objects are made by imports and never freed, so looking for garbage is wasted
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(with_command(sys.argv[1:]), prog_name="cli-engineer")
    except EngineerError as error:
        tell(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1 if isinstance(error, Stopped) else 3)
    except OSError as error:
        tell(f"{error}. Check that the path exists and is yours.")
        sys.exit(2)
    finally:
        gc.freeze()  # spares the interpreter a last collection on the way out
