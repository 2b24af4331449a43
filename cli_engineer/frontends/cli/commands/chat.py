"""`chat` in a terminal, or on a pipe."""

from pathlib import Path

from cli_engineer.errors import UsageError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.chat.plain import PlainChat
from cli_engineer.frontends.cli.options import RunOptions
from cli_engineer.frontends.cli.progress import can_redraw, log_if_verbose


def converse(options: RunOptions, workspace: Path | None) -> None:
    configuration = options.configuration()
    if options.json:
        raise UsageError("`chat` has no JSON form. In a script, use `run --continue`.")
    log_if_verbose(options)
    front_end = PlainChat
    if terminal.is_interactive() and can_redraw(options, configuration.settings):
        from cli_engineer.frontends.cli.chat.live import LiveChat

        front_end = LiveChat
    front_end(configuration, workspace).run()
