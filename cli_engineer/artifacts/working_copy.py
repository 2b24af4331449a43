"""A working tree beside its commit: how the two differ, and a copy of either in which a whole run can work."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.files import Change, Version
from cli_engineer.core.storage import write_atomically
from cli_engineer.errors import Refusal, StorageError, UsageError
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.context.readable import top_above
from cli_engineer.workspace.copies import ProjectCopy, Purpose
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import LINK, SUBMODULE, Git, IndexEntry, is_object_of, repository_top
from cli_engineer.workspace.paths import own_files_among, recordable

_SPECIAL_IN_A_PATTERN = re.compile(r"[\\*?\[ ]")


def changes_from(
    commit: str | None, git: Git, workspace: Workspace, store: VersionStore, filters_of: Git | None = None
) -> list[Change]:
    """With no commit at all, every file is new. A clone needs the `filters_of` its original to check files out."""
    return _changes_under("", commit, git, filters_of or git, workspace, store)


def _changes_under(
    prefix: str, commit: str | None, git: Git, filters_of: Git, workspace: Workspace, store: VersionStore
) -> list[Change]:
    """`prefix` is the path of a submodule with a final slash, or empty."""
    old_entries = _entries_that_may_differ(commit, git)
    changes = []
    for name in own_files_among(git.root, {*old_entries, *git.paths("--others")}):
        entry = old_entries.get(name)
        path = recordable(prefix + name)
        if entry and entry.mode == SUBMODULE:
            if submodule := _submodule_with(entry, git.root / name):
                changes += _changes_under(f"{prefix}{name}/", entry.object_id, submodule, submodule, workspace, store)
        elif not name.endswith("/"):
            with suppress(OSError):  # a file that is too large to keep, or unreadable, is no code
                after = store.keep(path)
                if not (entry and after and _is_only_touched(entry, after, store)):
                    before = _old_version(name, entry, after, filters_of, store) if entry else None
                    changes.append(Change(path=path, before=before, after=after))
    return [change for change in changes if change.before != change.after]


def _entries_that_may_differ(commit: str | None, git: Git) -> dict[str, IndexEntry | None]:
    """Code that git has been told to overlook is run all the same. What is not checked out has not been deleted."""
    if commit is None:
        return dict.fromkeys(git.index())
    entries = git.differing_from(commit)
    if overlooked := git.overlooked():
        index = git.index()
        entries = {path: index[path] for path in overlooked if is_source_code(path)} | entries
        for path in git.not_checked_out():
            entries.pop(path, None)
    return entries


def _submodule_with(entry: IndexEntry, folder: Path) -> Git | None:
    """None unless it is checked out, and has that commit."""
    git = Git(folder)
    return git if (folder / ".git").exists() and git.commit_of(entry.object_id) else None


def changes_out_of_sight(commit: str, git: Git) -> list[str]:
    """The paths that differ from the commit, and that `changes_from` cannot give."""
    not_checked_out = git.not_checked_out()
    return [
        recordable(path)
        for path, entry in git.differing_from(commit).items()
        if path in not_checked_out
        or (entry and entry.mode == SUBMODULE and _cannot_be_compared(entry, git.root / path))
    ]


def _cannot_be_compared(submodule: IndexEntry, folder: Path) -> bool:
    return folder.exists() and _submodule_with(submodule, folder) is None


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


def make_working_copy(project: Workspace, commit: str | None, folder: Path, purpose: Purpose = Purpose.WORKING) -> Path:
    """Copy the project into an empty folder, as `commit` has it or else as it stands. Returns its place there.

    The rest of its repository comes along. What git ignores, such as installed packages, is copied or linked.
    """
    top = repository_top(project.root) if commit else top_above(project)
    original = Workspace(top or project.root)
    copy = folder / "copy" / original.root.name
    git = original.git if (original.root / ".git").exists() else None
    try:
        if git:
            _clone_without_files(git, copy)
        tree = ProjectCopy(original, copy, purpose)
        if git and (start := commit or git.commit_of("HEAD")):
            _start_from(start, Git(copy))
        if git and commit:
            _leave_out_uncommitted_work(tree, commit, git, folder / "objects")
    except Refusal as refusal:
        raise StorageError(f"git could not copy {original.root}: {refusal}") from None
    place = copy / project.root.relative_to(original.root)
    place.mkdir(parents=True, exist_ok=True)
    return place


def _clone_without_files(git: Git, copy: Path) -> None:
    """The clone borrows the repository's objects, so it costs little, and it cannot push back."""
    options = ["--quiet", "--shared", "--no-checkout", "--template=", "--origin=origin"]
    git.require("clone", *options, f"--config=remote.origin.pushurl={os.devnull}", "--", ".", str(copy))

    # A link to an ignored folder does not match a pattern that ends with a slash.
    ignored = [path.rstrip("/") for path in git.paths("--others", "--ignored", "--directory") if "\n" not in path]
    patterns = ["/" + _SPECIAL_IN_A_PATTERN.sub(r"\\\g<0>", path) for path in ignored]
    write_atomically(copy / ".git/info/exclude", os.fsencode("\n".join(patterns)), durably=False)


def _start_from(commit: str, git: Git) -> None:
    git.require("update-ref", "--no-deref", "HEAD", commit)
    git.require("read-tree", commit)
    git.run("update-index", "-q", "--refresh")


def _leave_out_uncommitted_work(tree: ProjectCopy, commit: str, original: Git, objects: Path) -> None:
    """It is the copy that is compared with the commit, since the original may be changing all the while."""
    copy = Workspace(tree.root)
    store = VersionStore(copy, objects)
    changes = changes_from(commit, Git(tree.root), copy, store, filters_of=original)
    store.replace_in(tree, {change.path: change.before for change in changes})
