"""How a working tree differs from a commit, read from git without writing to the repository."""

import stat
from contextlib import suppress

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.files import Change, Version
from cli_engineer.errors import UsageError
from cli_engineer.workspace.file_kinds import own_files_among
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import LINK, SUBMODULE, Git, IndexEntry, is_object_of
from cli_engineer.workspace.names import recordable


def changes_from(
    commit: str | None, git: Git, workspace: Workspace, store: VersionStore, filters_of: Git | None = None
) -> list[Change]:
    """With no commit at all, every file is new. A clone needs the `filters_of` its original to check files out."""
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
            before = _old_version(name, entry, after, filters_of or git, store) if entry else None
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
