"""The library's two entry points. Settings are keywords, named as in config.toml, over the usual sources."""

from collections.abc import Callable, Sequence
from pathlib import Path

from cli_engineer.agent.tools.tool import Tool, tool
from cli_engineer.config import sources
from cli_engineer.core.bus import Subscriber
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Result
from cli_engineer.runs import driver
from cli_engineer.runs.chat import Chat
from cli_engineer.stages.interpreter import Interpreter
from cli_engineer.wiring import Hooks

Tools = Sequence[Tool | Callable[..., object]]


def run(
    request: str,
    *,
    workspace: str | Path | None = None,
    plan: Plan | None = None,
    tools: Tools = (),
    on_event: Subscriber | None = None,
    approve: Callable[[str], bool] | None = None,
    **settings: object,
) -> Result:
    """Carry out a request, in `workspace` or else in a new project.

    Raises UsageError for bad input; every other ending is a `Result`.
    """
    task = Interpreter(Path.cwd()).interpret(
        request, workspace=Path(workspace) if workspace else None, new=not workspace
    )
    return driver.start(
        task, sources.load(settings), _hooks(tools, on_event, approve), plans={1: plan} if plan else None
    )


def open_chat(
    *,
    workspace: str | Path | None = None,
    tools: Tools = (),
    on_event: Subscriber | None = None,
    approve: Callable[[str], bool] | None = None,
    **settings: object,
) -> Chat:
    """A conversation to use in a `with` block; `say(text)` returns the answer."""
    return Chat(sources.load(settings), _hooks(tools, on_event, approve), Path(workspace) if workspace else None)


def _hooks(tools: Tools, on_event: Subscriber | None, approve: Callable[[str], bool] | None) -> Hooks:
    made = [given if isinstance(given, Tool) else tool(given) for given in tools]
    return Hooks(subscribers=[on_event] if on_event else [], tools=made, approver=approve)
