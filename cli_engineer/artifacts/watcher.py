"""Records what a command changed, by comparing the workspace afterwards with a snapshot from before."""

import math
import os
import shutil
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.snapshots import Differences, Scanner, Snapshot, SnapshotComparison
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Origin, Version
from cli_engineer.core.storage import ObjectStore
from cli_engineer.core.text import listed
from cli_engineer.events import EmptyFoldersFound, SnapshotTaken, UnkeptFilesChanged
from cli_engineer.workspace.files import LARGEST_FILE, Workspace
from cli_engineer.workspace.kept import Keeper, is_build_output
from cli_engineer.workspace.survey import Stamp

_HEARTBEAT_SECONDS = 0.1
_MOST_SAVES_OF_A_FILE = 10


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

    def __init__(self, artifacts: ArtifactManager, keeper: Keeper | None = None) -> None:
        """The `keeper` sees to the files that a snapshot does not hold. A working copy's are not the user's."""
        self._artifacts = artifacts
        self._keeper = None if artifacts.workspace.is_a_copy else keeper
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
        if self._keeper:
            kept = self._artifacts.kept
            self._keeper.secure(self._still_to_keep(snapshot), kept.files, kept.new_names)
        sha256 = self._snapshots.put(snapshot.model_dump_json().encode())
        span.emit(SnapshotTaken(sha256=sha256, step=author.step, iteration=author.iteration, origin=author.origin))
        watch = Watch()
        show_that_we_live = partial(os.utime, self._snapshots.path(sha256))
        show_that_we_live()
        saves = Saves(self._artifacts.workspace, snapshot)
        try:
            with _repeating(show_that_we_live), _repeating(saves.look):
                yield watch
        finally:
            found = self._record_changes(span, author, snapshot)
            self._set_aside_the_overwritten(span, saves)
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
        self._artifacts.kept.drop_the_unchanged()

    def close(self) -> None:
        """Drop the copies of files that never changed, unless a snapshot still waits to be compared."""
        if not any(map(Path.is_file, self._folder.glob("*"))):
            self.forget()

    def _set_aside_the_overwritten(self, span: Span, saves: "Saves") -> None:
        """Not the run's own versions, which it goes on writing beside a command in the background."""
        artifacts = self._artifacts
        for path, version in saves.overwritten(artifacts.store):
            recorded = {event.after.sha256 for event in artifacts.log.history_of(path) if event.after}
            if version.sha256 not in recorded:
                artifacts.set_aside.keep_stranded(span, {path: version})

    def _still_to_keep(self, snapshot: Snapshot) -> dict[str, Stamp]:
        """Not what the run has made, nor a file whose original is kept and that only the run has changed since."""
        paths = snapshot.not_held - self._by_products - self._artifacts.kept.as_they_were_left()
        return {path: snapshot.stamps[path] for path in paths}

    def _record_changes(self, span: Span, author: Author, snapshot: Snapshot, ended: float = math.inf) -> Differences:
        artifacts = self._artifacts
        found = SnapshotComparison(self._scanner, artifacts.store, snapshot, ended).differences()
        rest = [artifacts.log.unrecorded_part(change, since=snapshot.time) for change in found.changes]
        artifacts.log.record(span, [change for change in rest if change.before != change.after], author)
        artifacts.set_aside.keep_stranded(span, found.stranded)
        self._record_empty_folders(span, snapshot)

        changed = [path for path in found.unkept if path not in self._by_products]
        kept = artifacts.kept.among({path: snapshot.stamps[path] for path in changed if path in snapshot.stamps})
        lost = [path for path in changed if path not in kept and self._is_worth_naming(path, author, snapshot)]
        moved = {old: new for old, new in found.moved.items() if old not in self._by_products}
        self._by_products.update(found.new_ignored)
        is_a_copy = artifacts.workspace.is_a_copy
        made = found.new_ignored if is_a_copy and author.origin is Origin.STEP else []
        if lost or kept or moved or made:
            span.emit(
                UnkeptFilesChanged(lost=tuple(lost), kept=kept, moved=moved, made=tuple(made), origin=author.origin)
            )
        if lost and not is_a_copy:
            span.notice(f"No copy could be kept, so `undo` does not cover the change to {listed(lost)}.")
        return found

    def _record_empty_folders(self, span: Span, snapshot: Snapshot) -> None:
        workspace = self._artifacts.workspace
        empty_now = set(workspace.latest_survey.empty_folders)
        if empty_now != snapshot.empty_folders:
            held_files = {path.rpartition("/")[0] for path in snapshot.stamps}
            made = sorted(empty_now - snapshot.empty_folders - held_files)
            span.emit(EmptyFoldersFound(folders=tuple(sorted(snapshot.empty_folders - empty_now)), made=tuple(made)))

    def _is_worth_naming(self, path: str, author: Author, snapshot: Snapshot) -> bool:
        """Suites rewrite their logs and their build's output all the time."""
        if path not in snapshot.ignored:
            return True
        is_gone = Stamp.of(self._artifacts.workspace.root, path) is None
        return not is_build_output(path) and (is_gone or author.origin is not Origin.CHECK)


class Saves:
    """Catches the versions that a project's files have in the middle of a command, as the user may have saved one."""

    def __init__(self, workspace: Workspace, snapshot: Snapshot) -> None:
        self._workspace = workspace
        self._stamps: dict[str, Stamp | None] = {
            path: snapshot.stamps[path] for path in (*snapshot.copies, *snapshot.in_git)
        }
        self._unsettled: set[str] = set()
        self._contents: dict[str, deque[bytes]] = defaultdict(lambda: deque(maxlen=_MOST_SAVES_OF_A_FILE))

    def look(self) -> None:
        """A version counts once it has lasted from one look to the next, which the steps of a write do not."""
        for path, earlier in self._stamps.items():
            stamp = Stamp.of(self._workspace.root, path)
            if stamp != earlier:
                self._stamps[path] = stamp
                self._unsettled.add(path)
            elif path in self._unsettled:
                self._unsettled.remove(path)
                self._contents[path].append(self._content_of(path))

    def overwritten(self, store: VersionStore) -> Iterator[tuple[str, Version]]:
        """Those that are gone again, and not just added to."""
        for path, contents in self._contents.items():
            for content, following in pairwise([*contents, self._content_of(path)]):
                if not following.startswith(content):
                    yield path, store.add(content)

    def _content_of(self, path: str) -> bytes:
        with suppress(OSError):
            if snapshot := self._workspace.snapshot(path, LARGEST_FILE):
                return snapshot[1]
        return b""


@contextmanager
def _repeating(action: Callable[[], None]) -> Iterator[None]:
    """In a thread of its own, and with pauses long enough that it takes a tenth of the time at most."""
    finished = threading.Event()

    def repeat() -> None:
        pause = _HEARTBEAT_SECONDS
        with suppress(OSError):
            while not finished.wait(pause):
                began = time.thread_time()
                action()
                pause = max(_HEARTBEAT_SECONDS, 9 * (time.thread_time() - began))

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
