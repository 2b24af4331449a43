"""`chat` in a terminal or on a pipe, and `acp`, which is the chat that an editor starts."""

from pathlib import Path

from cli_engineer.errors import UsageError, is_installed, missing_extra
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.commands.account import configuration_with_a_model
from cli_engineer.frontends.cli.options import RunOptions
from cli_engineer.frontends.cli.ui.chat import PlainChat
from cli_engineer.frontends.cli.ui.progress import can_redraw, log_if_verbose


def converse(options: RunOptions, workspace: Path | None) -> None:
    """`chat` in a terminal, or on a pipe."""
    configuration = configuration_with_a_model(options)
    if options.json:
        raise UsageError("`chat` has no JSON form. In a script, use `run --continue`.")
    log_if_verbose(options)
    front_end = PlainChat
    if terminal.is_interactive() and can_redraw(options, configuration.settings):
        from cli_engineer.frontends.cli.ui.live_chat import LiveChat

        front_end = LiveChat
    front_end(configuration, workspace).run()


def serve(options: RunOptions) -> None:
    """`acp`, which an editor starts."""
    if options.json:
        raise UsageError("`acp` speaks JSON already. Leave out --json.")
    if not is_installed("acp"):
        raise missing_extra("acp", "`acp`")
    from cli_engineer.frontends.acp import server

    log_if_verbose(options)
    server.serve(options.flags, options.config.resolve() if options.config else None)
