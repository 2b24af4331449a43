"""Compares the workspace with an earlier snapshot of it."""

import math
from dataclasses import dataclass, field

from cli_engineer.artifacts.tracking.scanner import Scanner
from cli_engineer.artifacts.tracking.snapshots import Snapshot
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.files import Change, Version


@dataclass
class Differences:
    """How the workspace differs from a snapshot."""

    changes: list[Change] = field(default_factory=list)
    """With both versions stored."""
    touched: list[str] = field(default_factory=list)
    """The files that were written, even if they ended up as they were."""
    moved: dict[str, str] = field(default_factory=dict)
    """The old and the new name of each renamed file whose bytes are not kept."""
    unkept: list[str] = field(default_factory=list)
    """The files that changed in a way that cannot be taken back."""
    stranded: dict[str, Version] = field(default_factory=dict)
    """The old versions that are stored although no change refers to them, and that git does not have."""
    new_ignored: list[str] = field(default_factory=list)


class SnapshotComparison:
    """One comparison. What was written after `ended` is not the command's doing."""

    def __init__(self, scanner: Scanner, store: VersionStore, snapshot: Snapshot, ended: float = math.inf) -> None:
        self._scanner = scanner
        self._store = store
        self._snapshot = snapshot
        self._ended = ended
        self._own, self._stamps = scanner.look(also=snapshot.stamps)
        self._new_by_identity = {
            stamp.identity: path for path, stamp in self._stamps.items() if path not in snapshot.stamps
        }
        self._found = Differences()

    def differences(self) -> Differences:
        suspects = sorted(filter(self._may_have_changed, self._snapshot.stamps))
        old_versions = self._scanner.old_versions(self._snapshot, suspects)
        for path in suspects:
            if path in old_versions:
                self._compare_kept(path, old_versions[path])
            else:
                self._compare_unkept(path)

        vanished = {self._snapshot.stamps[path].identity for path in suspects if path not in self._stamps}
        for path in sorted(self._stamps.keys() - self._snapshot.stamps.keys() - set(self._found.moved.values())):
            stamp = self._stamps[path]
            # An old file that turns up came with a renamed folder, or else has only stopped being ignored.
            is_new = not stamp.is_older_than(self._snapshot.time) or stamp.identity in vanished
            if path not in self._own:
                self._found.new_ignored.append(path)
            elif is_new:
                self._compare_kept(path, before=None)
        return self._found

    def _may_have_changed(self, path: str) -> bool:
        """A file that was written just before the snapshot could have been written again with no new stamp."""
        old = self._snapshot.stamps[path]
        return self._stamps.get(path) != old or not old.is_older_than(self._snapshot.time)

    def _compare_kept(self, path: str, before: Version | None) -> None:
        stamp = self._stamps.get(path)
        if stamp and stamp.changed_at > self._ended:
            if before and path in self._snapshot.copies:
                self._found.stranded[path] = before
            return
        try:
            after = self._store.keep(path)
        except OSError:
            self._found.unkept.append(path)
            if before:
                self._found.stranded[path] = before
            return
        if before != after:
            self._found.changes.append(Change(path=path, before=before, after=after))
        if before != after or self._was_written(path):
            self._found.touched.append(path)

    def _compare_unkept(self, path: str) -> None:
        stamp = self._stamps.get(path)
        new_name = self._new_by_identity.get(self._snapshot.stamps[path].identity)
        if stamp is None and new_name:
            self._found.moved[path] = new_name
        elif stamp is None or (self._was_written(path) and stamp.changed_at <= self._ended):
            self._found.unkept.append(path)

    def _was_written(self, path: str) -> bool:
        old = self._snapshot.stamps.get(path)
        new = self._stamps.get(path)
        return old is not None and new is not None and old.identity != new.identity
