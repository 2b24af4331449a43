"""Records what a command changed, by comparing the workspace afterwards with a snapshot from before."""

import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.tracking.snapshots import CLOCK_SLACK, Scanner, Snapshot
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Change, Version
from cli_engineer.core.text import listed
from cli_engineer.events import SnapshotTaken

_HEARTBEAT_SECONDS = 0.1
_GIT_SUBMODULE = "160000"
_GIT_LINK = "120000"
_GIT_EXECUTABLE = "100755"


class Watcher:
    """Puts the changes that happen during a block of code into the change log, so that they can be undone."""

    def __init__(self, artifacts: ArtifactManager) -> None:
        self._artifacts = artifacts
        self._objects = artifacts.store.objects
        self._scanner = Scanner(artifacts)

    @contextmanager
    def watching(self, span: Span, author: Author) -> Iterator[None]:
        snapshot = self._scanner.snapshot()
        taken = span.emit(SnapshotTaken(sha256=self._objects.put(snapshot.model_dump_json().encode())))
        try:
            with _heartbeat(self._objects.path(taken.sha256)):
                yield
        finally:
            self._record_changes(span, author, snapshot, began=taken.time, ended=math.inf)

    def catch_up(self, span: Span, author: Author) -> bool:
        """Whether an earlier process died while it watched here. If so, record what changed while it was alive."""
        taken = span.recorded(SnapshotTaken)
        if taken is None:
            return False
        snapshot = Snapshot.model_validate_json(self._objects.get(taken.sha256))
        last_heartbeat = self._objects.path(taken.sha256).stat().st_mtime
        self._record_changes(span, author, snapshot, began=taken.time, ended=last_heartbeat + 2 * _HEARTBEAT_SECONDS)
        return True

    def _record_changes(self, span: Span, author: Author, snapshot: Snapshot, began: float, ended: float) -> None:
        recorded = self._artifacts.log.state
        changes = []
        lost = [path for path, stamp in snapshot.unkept.items() if self._scanner.stamp(path) != stamp]
        old_but_newly_listed = []
        for path in self._paths_to_compare(snapshot):
            stamp = self._scanner.stamp(path)
            if stamp and path not in snapshot.files and stamp.changed_at < began - CLOCK_SLACK:
                old_but_newly_listed.append(path)
                continue
            if stamp and stamp.changed_at > ended:
                continue
            try:
                after = self._scanner.version(path)
                before = self._version_before(path, snapshot, after)
            except OSError:
                lost.append(path)
                continue
            is_recorded = path in recorded and recorded[path] == after
            if before != after and not is_recorded:
                changes.append(Change(path=path, before=before, after=after))

        changes += self._moved_here(old_but_newly_listed, changes)
        self._artifacts.log.record(span, changes, author)
        if lost:
            span.notice(f"A command changed {listed(lost)}, too large to keep. `undo` does not cover that.")

    def _paths_to_compare(self, snapshot: Snapshot) -> list[str]:
        restaged = {path for path, _ in self._scanner.git_index().items() ^ snapshot.index.items()}
        paths = self._scanner.paths_of_interest() | restaged | snapshot.files.keys()
        return sorted(paths - snapshot.unkept.keys())

    def _moved_here(self, paths: Sequence[str], changes: Sequence[Change]) -> list[Change]:
        """An old file that turns up came with a renamed folder, or else only stopped being ignored and is not ours."""
        vanished = [change.before for change in changes if change.before and not change.after]
        sizes = {version.size for version in vanished}
        hashes = {version.sha256 for version in vanished}
        moved = []
        for path in paths:
            stamp = self._scanner.stamp(path)
            if stamp and stamp.size in sizes:  # only these are worth reading
                with suppress(OSError):
                    version = self._scanner.version(path)
                    if version and version.sha256 in hashes:
                        moved.append(Change(path=path, before=None, after=version))
        return moved

    def _version_before(self, path: str, snapshot: Snapshot, now: Version | None) -> Version | None:
        """From the snapshot or else from git. Raises OSError if git no longer has it."""
        if path in snapshot.files:
            return snapshot.files[path]
        git = self._artifacts.workspace.git
        if git is None or path not in snapshot.index:
            return None
        git_mode, object_id = snapshot.index[path].split(" ")
        if git_mode == _GIT_SUBMODULE:
            return None
        data = git.content(object_id, path)
        if data is None:
            raise OSError(f"git no longer has {path}")
        return self._artifacts.store.add(data).but(mode=_permissions(git_mode, now), is_link=git_mode == _GIT_LINK)


def _permissions(git_mode: str, now: Version | None) -> int:
    """Git knows only whether a file can be run, so the other bits are taken to have been as they are now."""
    if git_mode == _GIT_LINK:
        return 0o777
    was_executable = git_mode == _GIT_EXECUTABLE
    if now and not now.is_link and bool(now.mode & 0o100) == was_executable:
        return now.mode
    return int(git_mode[-3:], 8)


@contextmanager
def _heartbeat(file: Path) -> Iterator[None]:
    """Keep touching the file, so that its time tells later when this process was last alive."""
    finished = threading.Event()

    def beat() -> None:
        with suppress(OSError):
            os.utime(file)
            while not finished.wait(_HEARTBEAT_SECONDS):
                os.utime(file)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
