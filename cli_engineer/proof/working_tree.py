"""The change that a working tree holds, whoever made it, read from git without writing to the repository."""

import stat
from contextlib import suppress
from pathlib import Path

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.files import Change, Version
from cli_engineer.errors import UsageError
from cli_engineer.proof.change import ChangeSet
from cli_engineer.toolchains.registry import is_project_root
from cli_engineer.workspace.file_kinds import own_files_among
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import LINK, SUBMODULE, Git, IndexEntry, is_object_of, repository_top
from cli_engineer.workspace.names import recordable

_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_FETCH_THE_HISTORY = (
    "This is a shallow clone. Fetch its history with `git fetch --unshallow`, or `fetch-depth: 0` on GitHub Actions."
)


def project_around(folder: Path) -> Path:
    """The nearest folder, from this one up, that has a manifest or is the top of the repository."""
    top = repository_top(folder)
    if top is None:
        return folder
    return next(found for found in (folder, *folder.parents) if found == top or is_project_root(found))


def change_since(base: str | None, workspace: Workspace, store: VersionStore) -> tuple[ChangeSet, str]:
    """The change, and in words what it is compared with. Raises UsageError if there is nothing to judge."""
    git = workspace.git
    if git is None:
        raise UsageError(f"{workspace.root} is not in a git repository. Run `verify` inside one, or name one with -w.")
    if base is None:
        if uncommitted := _changes(git.commit_of("HEAD"), git, workspace, store):
            return ChangeSet(uncommitted, workspace, store), "HEAD"
        base = _default_branch(git)
    changes = _changes(_where_it_left(base, git), git, workspace, store)
    if not changes:
        advice = _FETCH_THE_HISTORY if git.is_shallow() else "To judge the last commit, give --base HEAD~1."
        raise UsageError(f"There is nothing to judge: no file differs from {base}. {advice}")
    return ChangeSet(changes, workspace, store), base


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


def _changes(commit: str | None, git: Git, workspace: Workspace, store: VersionStore) -> list[Change]:
    """With no commit at all, every file is new."""
    old_entries = git.differing_from(commit) if commit else dict.fromkeys(git.index())
    changes = []
    for name in own_files_among(workspace.root, {*old_entries, *git.paths("--others")}):
        entry = old_entries.get(name)
        if name.endswith("/") or (entry and entry.mode == SUBMODULE):
            continue
        with suppress(OSError):  # a file that is too large to keep, or unreadable, is no code
            after = store.keep(recordable(name))
            if entry and after and _is_only_touched(entry, after, store):
                continue
            before = _old_version(name, entry, after, git, store) if entry else None
            changes.append(Change(path=recordable(name), before=before, after=after))
    return [change for change in changes if change.before != change.after]


def _is_only_touched(entry: IndexEntry, now: Version, store: VersionStore) -> bool:
    """Git lists a file whose time has changed, as the time of every file has in a folder that was copied."""
    keeps_its_mode = now.is_link or bool(now.mode & stat.S_IXUSR) == entry.mode.endswith("755")
    return keeps_its_mode and is_object_of(entry.object_id, store.content(now))


def _old_version(name: str, entry: IndexEntry, now: Version | None, git: Git, store: VersionStore) -> Version:
    """Git knows only whether a file can be run, so the rest of its mode is taken to be as it is now."""
    content = (
        git.objects([entry.object_id]).get(entry.object_id)
        if entry.mode == LINK
        else git.content(entry.object_id, name)
    )
    if content is None:
        raise UsageError(f"This clone does not have the old content of {name}. Fetch it with `git fetch --refetch`.")
    mode = stat.S_IMODE(int(entry.mode, 8))
    if now and not now.is_link and now.mode & stat.S_IXUSR == mode & stat.S_IXUSR:
        mode = now.mode
    return store.add(content).but(mode=mode, is_link=entry.mode == LINK)
