"""`trust`: lets `./config.toml`, or a run from elsewhere, use its risky settings."""

import json
from pathlib import Path

from cli_engineer.config import sources, trust
from cli_engineer.errors import UsageError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import CommonOptions
from cli_engineer.runs.trust import risky_settings


def grant_trust(options: CommonOptions, run_name: str | None) -> None:
    if run_name:
        folder = options.find_run(run_name)
        place = folder.name
        settings = risky_settings(folder)
    else:
        place = str(Path("config.toml").resolve())
        table = sources.read_table(Path(place))
        if table is None:
            raise UsageError(f"{place} has no [cli-engineer] table, so there is nothing to trust.")
        settings = trust.guarded(table)
    trust.grant(place, settings)

    if options.json:
        terminal.say_json({"trusted": settings})
    elif settings:
        lines = [f"  {name} = {json.dumps(value)}" for name, value in settings.items()]
        terminal.say("\n".join([f"Trusted in {place}, until these change:", *lines]))
    else:
        terminal.say("Nothing there needs trust.")
