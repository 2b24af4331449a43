"""The library's entry points. Settings are keywords, named as in config.toml, and override the usual sources."""

from collections.abc import Callable, Sequence
from pathlib import Path

from cli_engineer.agent.tools.tool import Tool, tool
from cli_engineer.config import sources
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Result
from cli_engineer.errors import UsageError
from cli_engineer.events import Event
from cli_engineer.loop import Executor, Planner, Reviewer
from cli_engineer.runs import driver
from cli_engineer.runs.active_run import Hooks
from cli_engineer.runs.chat.chat import Chat
from cli_engineer.runs.delivery.branching import on_a_new_branch
from cli_engineer.runs.steering import Steering
from cli_engineer.runs.store.folder import RunFolder
from cli_engineer.stages.interpreter import Interpreter
from cli_engineer.wiring import CustomStages

Tools = Sequence[Tool | Callable[..., object]]
OnEvent = Callable[[Event], None]
Approve = Callable[[str], bool]


def run(
    request: str,
    *,
    workspace: str | Path | None = None,
    branch: str | None = None,
    plan: Plan | None = None,
    planner: Planner | None = None,
    executor: Executor | None = None,
    reviewer: Reviewer | None = None,
    tools: Tools = (),
    on_event: OnEvent | None = None,
    approve: Approve | None = None,
    steering: Steering | None = None,
    **settings: object,
) -> Result:
    """Carry out a request, in `workspace` or else in a new project. With `branch`, in a copy of the workspace.

    Raises UsageError for bad input. Every other ending is a Result.
    """
    task = Interpreter().interpret(request, workspace=workspace, new=not workspace)
    task = on_a_new_branch(task, branch)
    hooks = _hooks(tools, on_event, approve, steering, _stages(planner, executor, reviewer))
    with hooks.steering.until_the_work_ends():
        return driver.start(task, sources.load(settings), hooks, plans={1: plan} if plan else None)


def resume(
    run: str | Path | None = None,
    *,
    planner: Planner | None = None,
    executor: Executor | None = None,
    reviewer: Reviewer | None = None,
    tools: Tools = (),
    on_event: OnEvent | None = None,
    approve: Approve | None = None,
    steering: Steering | None = None,
    **settings: object,
) -> Result:
    """Carry on a run that stopped, given its folder or its name, or else the latest.

    The run keeps its settings, but stages, tools and callbacks have to be given again.
    """
    folder = RunFolder.find(sources.load(settings).settings.artifacts, None if run is None else str(run))
    hooks = _hooks(tools, on_event, approve, steering, _stages(planner, executor, reviewer))
    with hooks.steering.until_the_work_ends():
        return driver.resume(folder, driver.configuration_of(folder, settings), hooks)


def open_chat(
    *,
    workspace: str | Path | None = None,
    tools: Tools = (),
    on_event: OnEvent | None = None,
    approve: Approve | None = None,
    steering: Steering | None = None,
    **settings: object,
) -> Chat:
    """A conversation to use in a `with` block. Its `say(text)` returns the answer."""
    hooks = _hooks(tools, on_event, approve, steering, CustomStages())
    return Chat(sources.load(settings), hooks, Path(workspace) if workspace else None)


def _hooks(
    tools: Tools, on_event: OnEvent | None, approve: Approve | None, steering: Steering | None, stages: CustomStages
) -> Hooks:
    return Hooks(
        subscribers=[on_event] if on_event else [],
        tools=[given if isinstance(given, Tool) else tool(given) for given in tools],
        stages=stages,
        approver=(lambda question: approve(question.text)) if approve else None,
        steering=steering or Steering(),
    )


def _stages(planner: Planner | None, executor: Executor | None, reviewer: Reviewer | None) -> CustomStages:
    """A wrong stage is refused now, and not after the stages before it have been paid for."""
    given = [("planner", planner, "plan"), ("executor", executor, "execute"), ("reviewer", reviewer, "review")]
    for keyword, stage, method in given:
        if stage is not None and (isinstance(stage, type) or not callable(getattr(stage, method, None))):
            raise UsageError(f"`{keyword}` must be an instance of a class with a `{method}` method, not {stage!r}.")
    return CustomStages(planner, executor, reviewer)
