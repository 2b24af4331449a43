"""The commands that drive a run."""

import sys
from dataclasses import replace
from pathlib import Path

from cli_engineer.core.documents import decode_document
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Status
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.errors import UsageError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.commands import history
from cli_engineer.frontends.cli.formatting import plan_text
from cli_engineer.frontends.cli.options import RunOptions
from cli_engineer.frontends.cli.progress import finish, watching
from cli_engineer.runs import driver
from cli_engineer.runs.followup import history_after
from cli_engineer.runs.planfile import read_plan
from cli_engineer.stages.interpreter import LONGEST_REQUEST, Interpreter


def run(
    options: RunOptions,
    request: str | None,
    workspace: Path | None,
    new: bool,
    confirm: bool,
    kind: str | None = None,
    only_plan: bool = False,
) -> None:
    fixed, hints = Kind(kind) if kind else None, list[str]()

    def in_doubt(root: Path) -> bool:
        if terminal.is_interactive():
            return terminal.agrees(f"Change the project in {root} in place, rather than build a new one?")
        hints.append(f"This became a new project. To change {root} in place, add: -w {root}")
        return False

    task = Interpreter(Path.cwd(), in_doubt).interpret(_text(request), kind=fixed, workspace=workspace, new=new)
    if fixed and fixed is not Kind.CREATE and not task.workspace and not new:
        raise UsageError(f"There is no project here for `{kind}`. Change to its folder, or name it with --workspace.")
    _start(options, task, confirm, only_plan=only_plan, hints=hints)


def run_plan(
    options: RunOptions, path: Path, request: str | None, workspace: Path | None, new: bool, confirm: bool
) -> None:
    plan, saved = read_plan(path)
    if isinstance(saved, Task):
        words, kind = _text(request or saved.description), saved.kind if saved.kind_is_fixed else None
        place = workspace or (None if new else saved.workspace)
        task = Interpreter(Path.cwd()).interpret(
            words, kind=kind, workspace=place, new=new or not place, history=saved.history
        )
    else:
        words = _text(request or saved or "\n".join(step.description for step in plan.steps))
        task = Interpreter(Path.cwd()).interpret(words, workspace=workspace, new=new)
    _start(options, task, confirm, plan=plan)


def follow_up(options: RunOptions, name: str | None, request: str | None, confirm: bool) -> None:
    earlier = history.find(options, name)
    task = Interpreter(Path.cwd()).interpret(
        _text(request), workspace=earlier.workspace, history=history_after(earlier)
    )
    _start(options, task, confirm)


def resume(options: RunOptions, name: str | None) -> None:
    folder = history.find(options, name)
    configuration = driver.configuration_of(folder, options.flags, options.config)
    with watching(options, configuration) as hooks:
        result = driver.resume(folder, configuration, hooks)
    finish(result, options.json)


def replay_run(options: RunOptions, name: str | None) -> None:
    from cli_engineer.runs.replay import replay

    folder = history.find(options, name)
    configuration = driver.configuration_of(folder, options.flags, options.config)
    with watching(options, configuration) as hooks:
        result = replay(folder, configuration, hooks)
    finish(result, options.json)


def _start(
    options: RunOptions,
    task: Task,
    confirm: bool,
    plan: Plan | None = None,
    only_plan: bool = False,
    hints: list[str] | None = None,
) -> None:
    configuration = options.configuration()
    configuration = replace(configuration, warnings=(*configuration.warnings, *(hints or ())))
    with watching(options, configuration, confirm) as hooks:
        result = driver.start(task, configuration, hooks, plans={1: plan} if plan else None, only_plan=only_plan)
    if result.status is Status.PLANNED and not options.json:
        terminal.say("\n" + plan_text(read_plan(result.run_dir / "plan.json")[0]))
    finish(result, options.json)


def _text(request: str | None) -> str:
    return decode_document(sys.stdin.buffer.read(4 * LONGEST_REQUEST + 8)).strip() if request == "-" else request or ""
