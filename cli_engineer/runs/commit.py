"""`--commit`: commits a ready run's files, but never the user's own uncommitted work with them."""

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import listed, one_line
from cli_engineer.errors import Refusal
from cli_engineer.workspace.git import Git

_LONGEST_SUBJECT = 72


def commit_changes(task: Task, artifacts: ArtifactManager) -> str:
    """Returns a note for the summary, whether or not there is a commit."""
    git = artifacts.workspace.git
    if git is None:
        return "Not committed: the workspace is not in a git repository."
    if mixed := _files_with_the_users_work(artifacts, git):
        return f"Not committed, because your own uncommitted work is in {listed(mixed)}."
    subject = task.goal[:1].upper() + task.goal[1:].rstrip(".:")
    try:
        git.commit(list(artifacts.log.state), one_line(subject, _LONGEST_SUBJECT))
    except Refusal as refusal:
        return f"Not committed: {refusal}"
    return "Committed the run's files."


def _files_with_the_users_work(artifacts: ArtifactManager, git: Git) -> list[str]:
    mixed = {*artifacts.ownership.shared_with_user(), *artifacts.ownership.changed_since()}
    for change in artifacts.log.changes:
        if change.before and artifacts.store.content(change.before) != git.content(
            f"HEAD:./{change.path}", change.path
        ):
            mixed.add(change.path)
    return sorted(mixed)
