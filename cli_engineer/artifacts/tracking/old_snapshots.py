"""Reads the snapshots of release 0.1.0, which kept them among a run's objects and had no stamps for most files."""

import stat

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.tracking.snapshots import Snapshot, Stamp
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.files import FileStates, Version
from cli_engineer.core.storage import ObjectStore
from cli_engineer.events import CheckCompleted, SnapshotTaken, TaskCompleted, TaskResumed, TaskUndone, ToolCompleted
from cli_engineer.workspace.git import SUBMODULE


class _OldSnapshot(Record):
    """A file that is in neither `files` nor `unkept` was as git's index has it."""

    files: FileStates
    unkept: dict[str, object]
    index: dict[str, str]
    """By path, the mode and the object id, with a space between them."""


def unfinished_old_snapshot(taken: SnapshotTaken, artifacts: ArtifactManager, copies: ObjectStore) -> Snapshot | None:
    """The snapshot in today's form, if that release took it and died before comparing it."""
    objects = artifacts.store.objects
    if not objects.path(taken.sha256).exists() or _was_dealt_with(taken, artifacts):
        return None
    old = _OldSnapshot.model_validate_json(objects.get(taken.sha256))
    stamps = {}
    versions = {}
    for path in {*old.files, *old.index, *old.unkept}:
        now = Stamp.of(artifacts.workspace.root, path)
        if now and (now.is_older_than(taken.time) or path in old.unkept):
            stamps[path] = now
        elif version := _version_then(path, old, artifacts):
            copies.put(artifacts.store.content(version))
            versions[path] = version
            mode = version.mode | (stat.S_IFLNK if version.is_link else stat.S_IFREG)
            stamps[path] = Stamp(size=version.size, modified_ns=0, changed_ns=0, inode=0, mode=mode)
    return Snapshot(time=taken.time, stamps=stamps, copies=versions)


def _was_dealt_with(taken: SnapshotTaken, artifacts: ArtifactManager) -> bool:
    for event in artifacts.bus.history:
        ends_the_command = isinstance(event, ToolCompleted | CheckCompleted) and event.span == taken.span
        if event.time > taken.time and (
            ends_the_command or isinstance(event, TaskCompleted | TaskResumed | TaskUndone)
        ):
            return True
    return False


def _version_then(path: str, old: _OldSnapshot, artifacts: ArtifactManager) -> Version | None:
    git = artifacts.workspace.git
    if path in old.files or path in old.unkept or git is None:
        return old.files.get(path)
    git_mode, object_id = old.index[path].split(" ")
    data = None if git_mode == SUBMODULE else git.content(object_id, path)
    if data is None:
        return None
    mode = int(git_mode, 8)
    return artifacts.store.add(data).but(mode=stat.S_IMODE(mode) or 0o777, is_link=stat.S_ISLNK(mode))
