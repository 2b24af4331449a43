"""The change that a working tree holds, whoever made it, and the commit that it is to be compared with."""

from pathlib import Path

from cli_engineer.artifacts.uncommitted import changes_from
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.task import REPORT_FILES, Base
from cli_engineer.errors import UsageError
from cli_engineer.proof.change import ChangeSet
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import Git
from cli_engineer.workspace.temporary import temporary_folder

_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_FETCH_THE_HISTORY = (
    "This is a shallow clone. Fetch its history with `git fetch --unshallow`, or `fetch-depth: 0` on GitHub Actions."
)


def change_since(base: str | None, workspace: Workspace, store: VersionStore) -> tuple[ChangeSet, str]:
    """The change, and in words what it is compared with. Raises UsageError if there is nothing to judge."""
    git = _git_of(workspace)
    if base is None:
        if uncommitted := changes_from(git.commit_of("HEAD"), git, workspace, store):
            return ChangeSet(uncommitted, workspace, store), "HEAD"
        base = _default_branch(git)
    changes = changes_from(_where_it_left(base, git), git, workspace, store)
    if not changes:
        raise _nothing_differs_from(base, git)
    return ChangeSet(changes, workspace, store), base


def base_to_audit(name: str, root: Path) -> Base:
    """Raises UsageError if there is no such commit, or nothing to judge."""
    workspace = Workspace(root)
    base = Base(name=name, commit=_where_it_left(name, _git_of(workspace)))
    with temporary_folder() as temp:
        change_to_audit(base, workspace, VersionStore(workspace, temp / "objects"))
    return base


def change_to_audit(base: Base, workspace: Workspace, store: VersionStore) -> ChangeSet:
    """The report of an audit is no part of the change."""
    git = _git_of(workspace)
    changes = changes_from(base.commit, git, workspace, store)
    changes = [change for change in changes if change.path not in REPORT_FILES.values()]
    if not changes:
        raise _nothing_differs_from(base.name, git)
    return ChangeSet(changes, workspace, store)


def _git_of(workspace: Workspace) -> Git:
    if workspace.git is None:
        raise UsageError(f"{workspace.root} is not in a git repository. Run this inside one, or name one with -w.")
    return workspace.git


def _nothing_differs_from(base: str, git: Git) -> UsageError:
    advice = _FETCH_THE_HISTORY if git.is_shallow() else "To judge the last commit, give --base HEAD~1."
    return UsageError(f"There is nothing to judge: no file differs from {base}. {advice}")


def _default_branch(git: Git) -> str:
    if branch := next(filter(git.commit_of, _DEFAULT_BRANCHES), None):
        return branch
    advice = _FETCH_THE_HISTORY if git.is_shallow() else "Name what to compare with, as in --base HEAD~1."
    raise UsageError(f"There is nothing to judge: all is committed, and there is no default branch. {advice}")


def _where_it_left(base: str, git: Git) -> str:
    """What has happened on `base` since the branch left it is not the branch's doing."""
    commit = git.commit_of(base)
    if commit is None:
        advice = _FETCH_THE_HISTORY if git.is_shallow() else "Give a branch, a tag or a commit that it has."
        raise UsageError(f"This repository does not know `{base}`. {advice}")
    fork_point = git.merge_base(commit)
    if fork_point is None:
        advice = _FETCH_THE_HISTORY if git.is_shallow() else "Give a commit that this branch comes from."
        raise UsageError(f"`{base}` and HEAD have no history in common. {advice}")
    return fork_point
