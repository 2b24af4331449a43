"""Settings that choose an endpoint, start a program or loosen a limit count only once the user has trusted them.

Trust is given to a place (a file's path or a run's name) and to the exact values there, so a file that changes
has to be trusted again.
"""

import json
from pathlib import Path

from cli_engineer.config.settings import Settings
from cli_engineer.core.records.base import Json
from cli_engineer.core.storage import digest, user_folder, write_atomically

GUARDED = frozenset({
    "base_url", "prices", "check", "sandbox", "no_sandbox", "allow_network", "allow_git", "writable", "pass_env",
    "artifacts", "commit", "mcp", "otel_endpoint", "workspace", "address", "allow_test_changes", "endpoints",
    "readable", "service", "allow_port", "install", "allow_host",
})  # fmt: skip


def guarded(values: Json) -> Json:
    """The part of `values` that needs trust. A default never does."""
    defaults = Settings().model_dump(mode="json")
    return {name: value for name, value in values.items() if _is_risky(name, value) and value != defaults.get(name)}


def grant(place: str, values: Json) -> None:
    if guarded(values):
        write_atomically(_trust_file(place, values), f"{place}\n".encode(errors="replace"))


def file_that_grants(place: str, values: Json) -> Path | None:
    """Deleting it takes the trust back."""
    file = _trust_file(place, values)
    return file if file.exists() else None


def withheld(place: str, values: Json) -> Json:
    """The values that `place` sets but has not been trusted with."""
    if file_that_grants(place, values):
        return {}
    return guarded(values)


def _is_risky(name: str, value: object) -> bool:
    loads_a_model_file = str(value).startswith("local:")
    return name in GUARDED or loads_a_model_file


def _trust_file(place: str, values: Json) -> Path:
    """The file that exists if the user trusts these values in this place."""
    claim = json.dumps([place, guarded(values)], sort_keys=True)
    return user_folder("config") / "trusted" / digest(claim.encode())
