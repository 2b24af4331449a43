"""Gives a batch's tasks their branches."""

import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from cli_engineer.errors import UsageError
from cli_engineer.runs.batch.tasks import BatchTask
from cli_engineer.runs.branching import start_of_a_new_branch
from cli_engineer.workspace.branches import cannot_both_exist
from cli_engineer.workspace.git import repository_top
from cli_engineer.workspace.roots import project_root

_NOT_IN_A_NAME = re.compile(r"[^\w-]+")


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
