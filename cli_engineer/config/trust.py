"""Settings that choose an endpoint, start a program or loosen a limit count only once the user has trusted them.

Trust is given to a place and to the exact values, so a file that changes has to be trusted again.
"""

import json
from pathlib import Path

from cli_engineer.config.settings import Settings
from cli_engineer.core.records.messages import Json
from cli_engineer.core.storage import digest, user_folder, write_atomically

GUARDED = frozenset({
    "base_url", "prices", "check", "sandbox", "no_sandbox", "allow_network", "allow_git", "writable", "pass_env",
    "artifacts", "commit", "mcp", "otel_endpoint", "workspace", "address",
})  # fmt: skip


def guarded(values: Json) -> Json:
    """The part of `values` that needs trust."""
    risky = {name: value for name, value in values.items() if name in GUARDED or str(value).startswith("local:")}
    defaults = Settings().model_dump(mode="json")
    return {name: value for name, value in risky.items() if value != defaults.get(name)}


def grant(place: str, values: Json) -> None:
    if guarded(values):
        write_atomically(_token(place, values), f"{place}\n".encode(errors="replace"))


def withheld(place: str, values: Json) -> Json:
    """What `place` sets but may not."""
    return {} if _token(place, values).exists() else guarded(values)


def _token(place: str, values: Json) -> Path:
    claim = json.dumps([place, guarded(values)], sort_keys=True)
    return user_folder("config") / "trusted" / digest(claim.encode())
