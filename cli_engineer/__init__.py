"""A coding agent that can be left alone. These names and `cli_engineer.events` are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cli_engineer.agent.context import ContextManager as ContextManager
    from cli_engineer.agent.tools.tool import tool as tool
    from cli_engineer.artifacts.manager import ArtifactManager as ArtifactManager
    from cli_engineer.core.bus import EventBus as EventBus
    from cli_engineer.core.iteration import Attempt as Attempt
    from cli_engineer.core.iteration import IterationContext as IterationContext
    from cli_engineer.core.records.findings import Issue as Issue
    from cli_engineer.core.records.findings import ReviewResult as ReviewResult
    from cli_engineer.core.records.plan import Category as Category
    from cli_engineer.core.records.plan import Plan as Plan
    from cli_engineer.core.records.plan import Step as Step
    from cli_engineer.core.records.plan import StepResult as StepResult
    from cli_engineer.core.records.proof import Proof as Proof
    from cli_engineer.core.records.result import Result as Result
    from cli_engineer.core.records.result import Status as Status
    from cli_engineer.errors import EngineerError as EngineerError
    from cli_engineer.errors import UsageError as UsageError
    from cli_engineer.frontends.library import open_chat as open_chat
    from cli_engineer.frontends.library import resume as resume
    from cli_engineer.frontends.library import run as run
    from cli_engineer.frontends.verifying import verify as verify
    from cli_engineer.loop import AgenticLoop as AgenticLoop
    from cli_engineer.loop import Executor as Executor
    from cli_engineer.loop import Planner as Planner
    from cli_engineer.loop import Reviewer as Reviewer
    from cli_engineer.runs.steering import Steering as Steering
    from cli_engineer.stages.interpreter import Interpreter as Interpreter

__version__ = "0.1.0"

_NAMES_BY_MODULE = {
    "agent.context": ("ContextManager",),
    "agent.tools.tool": ("tool",),
    "artifacts.manager": ("ArtifactManager",),
    "core.bus": ("EventBus",),
    "core.iteration": ("Attempt", "IterationContext"),
    "core.records.findings": ("Issue", "ReviewResult"),
    "core.records.plan": ("Category", "Plan", "Step", "StepResult"),
    "core.records.proof": ("Proof",),
    "core.records.result": ("Result", "Status"),
    "errors": ("EngineerError", "UsageError"),
    "frontends.library": ("open_chat", "resume", "run"),
    "frontends.verifying": ("verify",),
    "loop": ("AgenticLoop", "Executor", "Planner", "Reviewer"),
    "runs.steering": ("Steering",),
    "stages.interpreter": ("Interpreter",),
}
__all__ = sorted(name for names in _NAMES_BY_MODULE.values() for name in names)


def __getattr__(name: str) -> object:
    """Import a name on first use, so that `--help` does not load the engine."""
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
