"""Reads TASKS.jsonl and gives its tasks their branches. A bad line is named before anything is spent."""

import json
import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from pydantic import ConfigDict, Field, ValidationError

from cli_engineer.core.documents import explain_json, read_document, refusing_deep_nesting
from cli_engineer.core.records.base import Names, Record, explain
from cli_engineer.errors import UsageError
from cli_engineer.runs.delivery.branching import start_of_a_new_branch
from cli_engineer.stages.interpreter import LONGEST_REQUEST
from cli_engineer.workspace.git import cannot_both_exist, repository_top
from cli_engineer.workspace.roots import project_root

_LARGEST_FILE = 100_000_000

_NOT_IN_A_NAME = re.compile(r"[^\w-]+")


class BatchTask(Record):
    """One line of the file."""

    model_config = ConfigDict(coerce_numbers_to_str=True, extra="forbid")

    id: str = Field(min_length=1)
    request: str = Field(pattern=r"\S", max_length=LONGEST_REQUEST)
    workspace: Path | None = None
    check: Names = ()
    branch: str | None = None


def read_tasks(path: Path) -> list[BatchTask]:
    tasks: dict[str, BatchTask] = {}
    for number, raw_line in enumerate(read_document(path, _LARGEST_FILE).split("\n"), 1):
        line = raw_line.strip().lstrip("\ufeff")  # files that were joined together may each have had a mark
        if not line:
            continue
        place = f"{path}, line {number}"
        task = _parse(line, place)
        if task.id in tasks:
            raise UsageError(f"{place}: the id {task.id!r} is used twice. Give each task its own.")
        if task.workspace:
            task = task.but(workspace=_find_workspace(task.workspace, path, place))
        tasks[task.id] = task
    if not tasks:
        raise UsageError(f'{path} holds no tasks. Each line is like {{"id": "a", "request": "build ..."}}.')
    return list(tasks.values())


def _parse(line: str, place: str) -> BatchTask:
    try:
        with refusing_deep_nesting(place):
            return BatchTask.model_validate(json.loads(line))
    except json.JSONDecodeError as error:
        raise UsageError(f"{place}: {explain_json(error)}; put one object on each line.") from None
    except ValidationError as error:
        raise UsageError(f"{place}: {explain(error)}.") from None


def _find_workspace(workspace: Path, tasks_file: Path, place: str) -> Path:
    """A relative path is looked for beside the file, and then in the current folder."""
    for base in (tasks_file.parent, Path.cwd()):
        folder = base / workspace.expanduser()
        if folder.is_dir():
            return folder.resolve()
    raise UsageError(f"{place}: the workspace {workspace} is not a folder.")


def with_branches(tasks: Sequence[BatchTask], prefix: str | None) -> list[BatchTask]:
    """With a prefix, a task that names no branch gets `prefix/id`.

    A task with a branch and no workspace is about the project in the current folder.
    """
    named = []
    for task in tasks:
        if task.branch is None and prefix is not None:
            task = task.but(branch=f"{prefix.rstrip('/')}/{_NOT_IN_A_NAME.sub('-', task.id).strip('-')}")
        if task.branch is not None and task.workspace is None:
            task = task.but(workspace=project_root(Path.cwd()))
        named.append(task)
    _refuse_clashes(named)
    return named


def start_commit_of(task: BatchTask) -> str | None:
    """Raises UsageError if the task's branch could not be made."""
    try:
        return None if task.branch is None else start_of_a_new_branch(task.branch, task.workspace)
    except UsageError as error:
        raise UsageError(f"Task {task.id!r}: {error}") from None


def _refuse_clashes(tasks: Sequence[BatchTask]) -> None:
    wanted = [
        (task.id, task.branch, repository_top(task.workspace)) for task in tasks if task.branch and task.workspace
    ]
    for (first, branch, repository), (second, other_branch, other_repository) in combinations(wanted, 2):
        if cannot_both_exist(branch, other_branch) and repository == other_repository:
            raise UsageError(f"Tasks {first!r} and {second!r} cannot both have their branches. Rename {other_branch}.")
