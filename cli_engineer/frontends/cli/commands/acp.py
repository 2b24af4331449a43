"""`acp`, which an editor starts."""

from cli_engineer.core.extras import is_installed, missing_extra
from cli_engineer.errors import UsageError
from cli_engineer.frontends.cli.options import RunOptions
from cli_engineer.frontends.cli.progress import log_if_verbose


def serve(options: RunOptions) -> None:
    if options.json:
        raise UsageError("`acp` speaks JSON already. Leave out --json.")
    if not is_installed("acp"):
        raise missing_extra("acp", "`acp`")
    from cli_engineer.frontends.acp import server

    log_if_verbose(options)
    server.serve(options.flags, options.config.resolve() if options.config else None)
