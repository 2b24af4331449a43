"""Records what a command changed, by comparing the workspace afterwards with a snapshot from before."""

import math
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.snapshots import Differences, Scanner, Snapshot, SnapshotComparison
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Origin
from cli_engineer.core.storage import ObjectStore
from cli_engineer.core.text import listed
from cli_engineer.events import SnapshotTaken, UnkeptFilesChanged
from cli_engineer.workspace.survey import Stamp

_HEARTBEAT_SECONDS = 0.1


@dataclass
class Watch:
    """What happened to the files during a block of code. It is filled in when the block ends."""

    changed: tuple[str, ...] = ()
    touched: tuple[str, ...] = ()
    """The changed files, and those that were written but ended up as they were."""


class Watcher:
    """Puts the changes that happen during a block of code into the change log, so that they can be undone.

    A snapshot is on disk for as long as it has not been compared, so one that is found there tells of a crash.
    """

    def __init__(self, artifacts: ArtifactManager) -> None:
        self._artifacts = artifacts
        self._folder = artifacts.folder / "snapshots"
        self._snapshots = ObjectStore(self._folder)
        self.copies = ObjectStore(self._folder / "copies")
        """Holds what the files of a snapshot held, unless git has that."""
        self._scanner = Scanner(artifacts, self.copies)
        self._by_products: set[str] = set()
        """The ignored files that came into being while we watched, whose loss is not worth a word."""

    @contextmanager
    def watching(self, span: Span, author: Author) -> Iterator[Watch]:
        snapshot = self._scanner.snapshot()
        sha256 = self._snapshots.put(snapshot.model_dump_json().encode())
        span.emit(SnapshotTaken(sha256=sha256, step=author.step, iteration=author.iteration, origin=author.origin))
        watch = Watch()
        try:
            with _heartbeat(self._snapshots.path(sha256)):
                yield watch
        finally:
            found = self._record_changes(span, author, snapshot)
            self._snapshots.path(sha256).unlink(missing_ok=True)
            watch.changed = tuple(change.path for change in found.changes)
            watch.touched = tuple(found.touched)

    def catch_up(self) -> None:
        """Record what was changed while an earlier process watched, if it died before it could."""
        for taken in self._artifacts.bus.all(SnapshotTaken):
            file = self._snapshots.path(taken.sha256)
            if file.exists():
                self.catch_up_with(taken, Snapshot.model_validate_json(self._snapshots.get(taken.sha256)), file)
        self.forget()

    def catch_up_with(self, taken: SnapshotTaken, snapshot: Snapshot, file: Path) -> None:
        """The time of the snapshot's `file` says when that process was last alive."""
        ended = file.stat().st_mtime + 2 * _HEARTBEAT_SECONDS
        span = Span(self._artifacts.bus, taken.span, taken.parent)
        self._record_changes(span, Author(taken.step, taken.iteration, taken.origin), snapshot, ended)

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def close(self) -> None:
        """Drop the copies of files that never changed, unless a snapshot still waits to be compared."""
        if not any(map(Path.is_file, self._folder.glob("*"))):
            self.forget()

    def _record_changes(self, span: Span, author: Author, snapshot: Snapshot, ended: float = math.inf) -> Differences:
        artifacts = self._artifacts
        found = SnapshotComparison(self._scanner, artifacts.store, snapshot, ended).differences()
        rest = [artifacts.log.unrecorded_part(change, since=snapshot.time) for change in found.changes]
        artifacts.log.record(span, [change for change in rest if change.before != change.after], author)
        artifacts.set_aside.keep_stranded(span, found.stranded)

        lost = [path for path in found.unkept if self._is_worth_naming(path, author, snapshot)]
        moved = {old: new for old, new in found.moved.items() if old not in self._by_products}
        self._by_products.update(found.new_ignored)
        is_a_copy = artifacts.workspace.is_a_copy
        made = found.new_ignored if is_a_copy and author.origin is Origin.STEP else []
        if lost or moved or made:
            span.emit(UnkeptFilesChanged(lost=tuple(lost), moved=moved, made=tuple(made), origin=author.origin))
        if lost and not is_a_copy:
            span.notice(f"Too large to keep, ignored or secret, so `undo` does not cover the change to {listed(lost)}.")
        return found

    def _is_worth_naming(self, path: str, author: Author, snapshot: Snapshot) -> bool:
        """Suites rewrite their logs and their build's output all the time."""
        if path not in snapshot.ignored:
            return True
        is_gone = Stamp.of(self._artifacts.workspace.root, path) is None
        return path not in self._by_products and (is_gone or author.origin is not Origin.CHECK)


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
