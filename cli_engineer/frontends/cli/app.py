"""Declares the commands and their help. Each imports its work only when it is called, which keeps start-up short."""

from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import Annotated, Literal, cast

import typer
from typer import Argument, Option
from typer.core import TyperOption

from cli_engineer import __version__
from cli_engineer.errors import UsageError
from cli_engineer.frontends.cli.help import Command, Group
from cli_engineer.frontends.cli.options import (
    USUAL_HOOK_TIMEOUT,
    CommonOptions,
    DoctorOptions,
    HookTimeout,
    Publishing,
    Request,
    RequestOptions,
    Run,
    RunOptions,
    StartOptions,
    VerifyOptions,
    WorkOptions,
    Workspace,
    with_options,
)

_EXAMPLES = """Examples:

\b
  cli-engineer "build a CSV to JSON converter, with tests"
  cli-engineer "fix the date parsing" --check "make test"
  cli-engineer run --continue "actually, make it JSON lines"
  cli-engineer verify --base main
  cli-engineer run --help
"""
# The sections of the help page.
_WORK = "Do work"
_RUNS = "Look back, undo, carry on"
_SETUP = "Set-up"

app = typer.Typer(
    cls=Group,
    rich_markup_mode=None,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    epilog=_EXAMPLES,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def command(section: str, name: str = "", help_text: str | None = None) -> Callable[[Callable[..., None]], None]:
    """A decorator that makes a function a command. By default its name and its docstring are the command's."""

    def register(function: Callable[..., None]) -> None:
        decorator = app.command(name or function.__name__, cls=Command, help=help_text, rich_help_panel=section)
        decorator(with_options(function))

    return register


def command_names() -> list[str]:
    return [registered.name for registered in app.registered_commands if registered.name]


def app_for(word: str) -> typer.Typer:
    """If the word is a command, the app with that one alone. Building them all would slow every start."""
    if word not in command_names():
        return app
    alone = copy(app)
    alone.registered_commands = [registered for registered in app.registered_commands if registered.name == word]
    return alone


def options_with_a_value() -> set[str]:
    """Their names, over all the commands."""
    commands = cast(Group, typer.main.get_command(app)).commands.values()
    options = [parameter for built in commands for parameter in built.params if isinstance(parameter, TyperOption)]
    return {name for option in options if not option.is_flag for name in option.opts}


@app.callback(invoke_without_command=True)
def about(version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    """A coding agent that plans, writes, checks and reviews. A request alone means `run`."""
    if version:
        typer.echo(f"cli-engineer {__version__}")


@command(_WORK)
def run(
    options: WorkOptions,
    given: StartOptions,
    request: Request = None,
    second_argument: Annotated[str | None, Argument(hidden=True)] = None,
    plan: Annotated[Path | None, Option(metavar="FILE", help="Carry out a saved or edited plan.")] = None,
    continues: Annotated[bool, Option("--continue", help="Follow up a run: --continue [RUN] REQUEST.")] = False,
) -> None:
    """Carry out a request."""
    from cli_engineer.frontends.cli.commands import work

    start = work.Start(**vars(given))
    if continues and (start.workspace or start.new or plan):
        raise UsageError("--continue works where the earlier run did. Leave out --workspace, --new and --plan.")
    if continues and second_argument:
        work.follow_up(options, run_name=request, request=second_argument, start=start)
    elif continues:
        work.follow_up(options, run_name=None, request=request, start=start)
    elif second_argument:
        raise UsageError('Put the whole request in quotes, as in: cli-engineer "build a to-do list".')
    elif plan:
        work.run_plan(options, plan, request, start)
    else:
        work.run(options, request, start)


def _add_run_of_one_kind(name: str, help_text: str, kind: str, default_request: str | None = None) -> None:
    """Declare a command that is `run` with the kind of task fixed."""

    @command(_WORK, name, help_text)
    def run_of_one_kind(options: WorkOptions, given: StartOptions, request: Request = None) -> None:
        from cli_engineer.frontends.cli.commands import work

        work.run(options, request or default_request, work.Start(**vars(given)), kind_name=kind)


def _add_audit(name: str, help_text: str, default_request: str) -> None:
    """Declare a command that writes a report. `default_request` has a gap for what the report is about."""

    @command(_WORK, name, help_text)
    def audit(
        options: WorkOptions,
        given: StartOptions,
        publishing: Publishing,
        request: Request = None,
        base: Annotated[str | None, Option(metavar="REF", help="Read only what has changed since then.")] = None,
    ) -> None:
        from cli_engineer.frontends.cli.commands import work

        start = work.Start(**vars(given), base=base, publishing=publishing)
        subject = "this project" if base is None else "this change"
        work.run(options, request or default_request.format(subject), start, kind_name=name)


_add_run_of_one_kind("code", "Write code.", kind="create")
_add_run_of_one_kind(
    "refactor",
    "Restructure code, keeping its behaviour.",
    kind="refactor",
    default_request="Refactor this project for clarity, keeping its behaviour.",
)
_add_audit("review", "Write code_review.md, and change nothing else.", "Review {}'s code.")
_add_run_of_one_kind(
    "docs",
    "Write documentation, and change no code.",
    kind="docs",
    default_request="Bring this project's documentation up to date.",
)
_add_audit("security", "Write security_report.md, and change nothing else.", "Audit {}'s security.")


@command(_WORK)
def plan(options: WorkOptions, given: RequestOptions, request: Request = None) -> None:
    """Make a plan, print it and stop."""
    from cli_engineer.frontends.cli.commands import work

    work.run(options, request, work.Start(**vars(given)), only_plan=True)


@command(_WORK)
def verify(
    options: VerifyOptions,
    publishing: Publishing,
    base: Annotated[
        str | None, Option(metavar="REF", help="What to compare with (default: HEAD, or the default branch).")
    ] = None,
    workspace: Workspace = None,
    refactor: Annotated[bool, Option("--refactor", help="The change is meant to keep the behaviour.")] = False,
    hook: Annotated[bool, Option("--hook", help="Act as another agent's Stop hook.")] = False,
    hook_timeout: HookTimeout = USUAL_HOOK_TIMEOUT,
) -> None:
    """Show whether anyone's change works. Needs no model."""
    if hook and (base or publishing != Publishing()):
        raise UsageError("--hook judges the agent's turn. Leave out --base, --format and --sarif.")
    if hook:
        from cli_engineer.frontends.cli.commands.hook import answer_the_host

        answer_the_host(options, workspace or Path(), refactor, hook_timeout)
    else:
        from cli_engineer.frontends.cli.commands import verify

        verify.verify(options, workspace, base, refactor, publishing)


@command(_WORK)
def chat(options: RunOptions, workspace: Workspace = None) -> None:
    """Ask, edit, and start or steer runs, in one conversation."""
    from cli_engineer.frontends.cli.commands.chat import converse

    converse(options, workspace)


@command(_WORK)
def acp(options: RunOptions) -> None:
    """Serve the chat to an editor, over the Agent Client Protocol."""
    from cli_engineer.frontends.cli.commands.chat import serve

    serve(options)


@command(_WORK)
def batch(
    options: RunOptions,
    tasks: Annotated[Path, Argument(help="One JSON object a line: id, request, workspace, check, branch.")],
    workers: Annotated[int, Option(min=1, metavar="N", help="Tasks at a time on this machine.")] = 4,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask cluster.")] = None,
    branch: Annotated[str | None, Option(metavar="PREFIX", help="End each task in a new branch, PREFIX/ID.")] = None,
) -> None:
    """Carry out many requests under one budget."""
    from cli_engineer.frontends.cli.commands.batch import run_batch

    run_batch(options, tasks, workers, scheduler, branch)


@command(_RUNS)
def runs(options: CommonOptions) -> None:
    """List the runs."""
    from cli_engineer.frontends.cli.commands import history

    history.list_runs(options)


@command(_RUNS)
def show(options: CommonOptions, run: Run = None) -> None:
    """Show a run's plan, checks, review and files."""
    from cli_engineer.frontends.cli.commands.history import show_run

    show_run(options.find_run(run), options.json)


@command(_RUNS)
def diff(
    options: CommonOptions,
    run: Run = None,
    stat: Annotated[bool, Option("--stat", help="Only say how much each file changed.")] = False,
) -> None:
    """Print what a run changed, as a patch."""
    from cli_engineer.frontends.cli.commands import changes

    changes.print_diff(options.find_run(run), options.json, stat)


@command(_RUNS)
def report(options: CommonOptions, run: Run = None) -> None:
    """Write a run's report.html and print its path."""
    from cli_engineer.frontends.cli.commands.history import report_on

    report_on(options.find_run(run), options)


@command(_RUNS)
def export(
    options: CommonOptions,
    run_and_folder: Annotated[list[str], Argument(metavar="[RUN] DIR", help="A run, and a new or empty folder.")],
) -> None:
    """Copy a new project out, to be your own."""
    from cli_engineer.frontends.cli.commands.changes import export_run

    *runs, folder = run_and_folder
    if len(runs) > 1:
        raise UsageError("Give at most a run and a folder. Put a name that has spaces in quotes.")
    export_run(options.find_run(runs[0] if runs else None), Path(folder), options.json)


@command(_RUNS)
def undo(
    options: CommonOptions,
    run: Run = None,
    force: Annotated[bool, Option("--force", help="Also files that may hold your work, which is set aside.")] = False,
) -> None:
    """Put back what a run changed."""
    from cli_engineer.frontends.cli.commands import changes

    changes.undo_run(options.find_run(run), force, options.json)


@command(_RUNS)
def resume(options: WorkOptions, run: Run = None) -> None:
    """Carry on a run that stopped."""
    from cli_engineer.frontends.cli.commands import work

    work.resume(options, run)


@command(_RUNS)
def replay(options: WorkOptions, run: Run = None) -> None:
    """Rebuild a run's files with no model."""
    from cli_engineer.frontends.cli.commands import work

    work.replay_run(options, run)


@command(_RUNS)
def prune(
    options: CommonOptions,
    keep: Annotated[int, Option(min=0, metavar="N", help="The latest runs, which stay.")] = 20,
    projects: Annotated[bool, Option("--projects", help="Also runs that hold the only copy of some work.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Delete old runs."""
    from cli_engineer.frontends.cli.commands import history

    history.prune_runs(options, keep, projects, dry_run)


@command(_SETUP)
def login(
    another_account: Annotated[bool, Option("--another-account", help="Not the one that signed in before.")] = False,
) -> None:
    """Sign in with ChatGPT, to use your plan in place of a key."""
    from cli_engineer.frontends.cli.commands.account import log_in

    log_in(another_account)


@command(_SETUP)
def logout() -> None:
    """Sign out of ChatGPT."""
    from cli_engineer.frontends.cli.commands.account import log_out

    log_out()


@command(_SETUP)
def doctor(options: DoctorOptions, workspace: Workspace = None) -> None:
    """Say what this project needs, and try the model and the sandbox."""
    from cli_engineer.frontends.cli.commands.doctor import examine

    examine(options, workspace)


@command(_SETUP)
def hook(
    options: VerifyOptions,
    action: Annotated[Literal["install", "remove"], Argument(metavar="ACTION", help="install or remove.")],
    agent: Annotated[Literal["claude", "codex"], Argument(metavar="AGENT", help="claude or codex.")],
    everywhere: Annotated[bool, Option("--user", help="In your own settings, for all your projects.")] = False,
    hook_timeout: HookTimeout = USUAL_HOOK_TIMEOUT,
) -> None:
    """Have Claude Code or Codex prove each change."""
    from cli_engineer.frontends.cli.commands.hook import install_hook, remove_hook

    if action == "install":
        install_hook(options, agent, everywhere, hook_timeout)
    else:
        remove_hook(options, agent, everywhere)


@command(_SETUP)
def trust(
    options: CommonOptions,
    run: Annotated[str | None, Argument(help="A run from elsewhere.", show_default=False)] = None,
) -> None:
    """Trust ./config.toml and ./.mcp.json, or a run's settings."""
    from cli_engineer.frontends.cli.commands.trust import grant_trust

    grant_trust(options, run)
