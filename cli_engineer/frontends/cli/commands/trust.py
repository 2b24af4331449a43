"""`trust`, which lets the risky settings of a project or of a run count."""

import json
from pathlib import Path

from cli_engineer.config import sources, trust
from cli_engineer.config.sources import MCP_FILE, read_mcp_file
from cli_engineer.core.records.base import Json
from cli_engineer.errors import UsageError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import CommonOptions
from cli_engineer.runs.store.folder import risky_settings


def grant_trust(options: CommonOptions, run_name: str | None) -> None:
    """`trust`: lets `./config.toml` and `./.mcp.json`, or a run from elsewhere, use its risky settings."""
    if run_name:
        folder = options.find_run(run_name)
        by_place = {folder.name: risky_settings(folder)}
    else:
        by_place = _in_this_folder()

    trusted: Json = {}
    lines = []
    for place, settings in by_place.items():
        trust.grant(place, settings)
        servers = trusted.get("mcp", {}) | settings.get("mcp", {})
        trusted |= settings | ({"mcp": servers} if servers else {})
        if settings:
            lines.append(f"Trusted in {place}, until these change:")
            lines += [f"  {name} = {json.dumps(value)}" for name, value in settings.items()]
    if options.json:
        terminal.say_json({"trusted": trusted})
    else:
        terminal.say("\n".join(lines) or "Nothing there needs trust.")


def _in_this_folder() -> dict[str, Json]:
    """The risky settings of each file, by its path."""
    config = Path("config.toml").resolve()
    by_place = {}
    if MCP_FILE.is_file():
        by_place[str(MCP_FILE.resolve())] = trust.guarded({"mcp": read_mcp_file(MCP_FILE)})
    table = sources.read_table(config) if config.is_file() else None
    if table is not None:
        by_place[str(config)] = trust.guarded(table)
    if not by_place:
        raise UsageError(f"There is nothing to trust: no {MCP_FILE}, and no [cli-engineer] table in {config}.")
    return by_place
