"""A coding agent that can be left alone. These names and `cli_engineer.events` are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cli_engineer.agent.tools.tool import tool
    from cli_engineer.core.records.plan import Category, Plan, Step
    from cli_engineer.core.records.result import Result, Status
    from cli_engineer.errors import EngineerError, UsageError
    from cli_engineer.frontends.library import open_chat, run

__version__ = "0.1.0"
__all__ = ["Category", "EngineerError", "Plan", "Result", "Status", "Step", "UsageError", "open_chat", "run", "tool"]
_HOMES = ("errors", "core.records.plan", "core.records.result", "frontends.library")


def __getattr__(name: str) -> object:
    """Imported on first use, so that `--help` does not load the engine."""
    for home in _HOMES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{home}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
