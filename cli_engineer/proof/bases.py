"""Finds the change in a working tree: which commit holds the old code, and what differs from it."""

import re
from pathlib import Path
from typing import NamedTuple

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.artifacts.working_copy import changes_from, changes_out_of_sight
from cli_engineer.core.records.task import REPORT_FILES, Base
from cli_engineer.core.text import counted, one_line
from cli_engineer.errors import UsageError
from cli_engineer.proof.change import ChangeSet
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.copies import temporary_folder
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import Git, repository_top

_MAIN_LINE = re.compile(r"refs/(heads|remotes/[^/]+)/(HEAD|main|master|trunk|develop|development|dev)")
_FETCH_THE_HISTORY = (
    "This is a shallow clone. Fetch its history with `git fetch --unshallow`, or `fetch-depth: 0` on GitHub Actions."
)


class Found(NamedTuple):
    """A change, and what it is compared with."""

    change: ChangeSet
    base: str
    """In words, or as the name of a branch."""
    commit: str | None = None
    notice: str = ""
    """What the user might take to be part of the change, and is not."""


class _ForkPoint(NamedTuple):
    """Where HEAD has left a branch."""

    branch: str
    commit: str
    commits_since: int


def change_since(base: str | None, workspace: Workspace, store: VersionStore) -> Found:
    """Raises UsageError if there is nothing to judge. Commits that touch only other folders give an empty change."""
    git = _git_of(workspace)
    if base is None:
        fork = _nearest_fork_point(git)
        if uncommitted := _uncommitted_work(fork, git, workspace, store):
            return uncommitted
        if fork is None:
            raise _no_default_branch(git)
        base = fork.branch
    commit = _where_it_left(base, git)
    changes = changes_from(commit, git, workspace, store)
    if not changes and commit == git.commit_of("HEAD"):
        raise _nothing_differs_from(base, git)
    return Found(ChangeSet(changes, workspace, store, changes_out_of_sight(commit, git)), base, commit)


def _uncommitted_work(fork: _ForkPoint | None, git: Git, workspace: Workspace, store: VersionStore) -> Found | None:
    """A stray file, or a lock file that an install has touched, must not take the place of a branch's commits."""
    head = git.commit_of("HEAD")
    changes = changes_from(head, git, workspace, store)
    if not changes:
        return None
    found = Found(ChangeSet(changes, workspace, store), "HEAD", head)
    if fork is None or not fork.commits_since:
        return found
    untracked = set(git.paths("--others"))
    if not any(is_source_code(change.path) and change.path not in untracked for change in changes):
        return None
    commits = counted(fork.commits_since, "commit")
    return found._replace(notice=f"Only uncommitted work is judged. For the {commits} too, give --base {fork.branch}.")


def _nearest_fork_point(git: Git) -> _ForkPoint | None:
    """Any one of the likely bases may be stale, and would then add other people's commits to the change."""
    tips = git.branch_tips()
    current = git.current_branch()
    names = sorted(filter(_MAIN_LINE.fullmatch, tips), key=lambda name: (name.endswith("/HEAD"), "/heads/" in name))
    upstream = git.upstream()
    if upstream in tips and not upstream.endswith(f"/{current}"):  # which would only be where it is pushed
        names.insert(0, upstream)
    own = f"refs/heads/{current}"
    forks = []
    for name in [name for name in names if name != own] or names:
        if commit := git.merge_base(tips[name]):
            forks.append(_ForkPoint(name.split("/", 2)[2], commit, len(git.commits_since(commit))))
    return min(forks, key=lambda fork: fork.commits_since, default=None)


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
    return ChangeSet(changes, workspace, store, changes_out_of_sight(base.commit, git))


def _git_of(workspace: Workspace) -> Git:
    if workspace.git:
        return workspace.git
    if repository_top(workspace.root) and (objection := Git(workspace.root).objection()):
        raise UsageError(f"git will not work in {workspace.root}: {one_line(objection, 500)}")
    raise UsageError(f"{workspace.root} is not in a git repository. Run this inside one, or name one with -w.")


def _nothing_differs_from(base: str, git: Git) -> UsageError:
    advice = _FETCH_THE_HISTORY if git.is_shallow() else "To judge the last commit, give --base HEAD~1."
    return UsageError(f"There is nothing to judge: no file differs from {base}. {advice}")


def _no_default_branch(git: Git) -> UsageError:
    advice = _FETCH_THE_HISTORY if git.is_shallow() else "Name what to compare with, as in --base HEAD~1."
    return UsageError(f"There is nothing to judge: all is committed, and there is no default branch. {advice}")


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
