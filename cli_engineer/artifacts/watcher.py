"""Notices what a command changed, having first kept whatever git could not give back."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cli_engineer.artifacts.manager import ArtifactManager, Author
from cli_engineer.core.bus import Span
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.files import Change, FileStates, Version
from cli_engineer.core.text import listed
from cli_engineer.events import SnapshotTaken

LARGEST_KEPT = 10_000_000
MOST_KEPT = 200_000_000
_CLOCK_SLACK = 0.05  # file times come from a coarser clock than ours
_BEAT = 0.1
_Stamp = tuple[int, int, int] | None


class _Snapshot(Record):
    files: FileStates
    unkept: dict[str, _Stamp]
    index: dict[str, str]


@contextmanager
def _heartbeat(file: Path) -> Iterator[None]:
    """Keeps the file's time fresh, so that it tells later when this process was last alive."""
    over = threading.Event()

    def beat() -> None:
        with suppress(OSError):
            os.utime(file)
            while not over.wait(_BEAT):
                os.utime(file)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        over.set()


class Watcher:
    def __init__(self, artifacts: ArtifactManager) -> None:
        self._artifacts, self._workspace = artifacts, artifacts.workspace
        self._known: dict[str, tuple[_Stamp, Version | None]] = {}

    @contextmanager
    def watching(self, span: Span, author: Author) -> Iterator[None]:
        snapshot = self._take()
        taken = span.emit(SnapshotTaken(sha256=self._artifacts.objects.put(snapshot.model_dump_json().encode())))
        try:
            with _heartbeat(self._artifacts.objects.path(taken.sha256)):
                yield
        finally:
            self._compare(span, snapshot, taken.time, float("inf"), author)

    def catch_up(self, span: Span, author: Author) -> bool:
        """Whether a crash cut off a command here. If so, records what it changed while we were still alive."""
        if taken := span.recorded(SnapshotTaken):
            objects = self._artifacts.objects
            died = objects.path(taken.sha256).stat().st_mtime + 2 * _BEAT
            self._compare(span, _Snapshot.model_validate_json(objects.get(taken.sha256)), taken.time, died, author)
        return taken is not None

    def _candidates(self) -> set[str]:
        return {*self._workspace.uncommitted(), *self._artifacts.state}

    def _take(self) -> _Snapshot:
        files, unkept, room = FileStates(), dict[str, _Stamp](), MOST_KEPT
        for path, stamp in sorted(((p, self._stamp(p)) for p in self._candidates()), key=lambda pair: pair[1] or (0,)):
            room -= stamp[0] if stamp else 0
            with suppress(OSError):
                if stamp is None or (stamp[0] <= LARGEST_KEPT and room >= 0):
                    files[path] = self._version(path)
                    continue
            unkept[path] = stamp
        return _Snapshot(files=files, unkept=unkept, index=self._workspace.git.index() if self._workspace.git else {})

    def _compare(self, span: Span, before: _Snapshot, began: float, ended: float, author: Author) -> None:
        index = self._workspace.git.index() if self._workspace.git else {}
        restaged = {path for path, _ in index.items() ^ before.index.items()}
        lost = [path for path, stamp in before.unkept.items() if self._stamp(path) != stamp]
        changes, unexplained, ours = [], {}, self._artifacts.state
        for path in sorted((self._candidates() | restaged | before.files.keys()) - before.unkept.keys()):
            stamp = self._stamp(path)
            touched = stamp[1] / 1e9 if stamp else began
            if stamp and path not in before.files and touched < began - _CLOCK_SLACK:
                unexplained[path] = stamp[0]
            if path in unexplained or touched > ended:
                continue
            try:
                now = self._version(path)
                was = before.files[path] if path in before.files else self._from_git(path, before.index, now)
            except OSError:
                lost.append(path)
                continue
            if was != now and (path not in ours or ours[path] != now):
                changes.append(Change(path=path, before=was, after=now))
        self._artifacts.record(span, [*changes, *self._moved(unexplained, changes)], author)
        if lost:
            span.notice(f"A command changed {listed(lost)}, too large to keep. `undo` does not cover that.")

    def _moved(self, sizes: dict[str, int], changes: list[Change]) -> Iterator[Change]:
        """An old file that turns up came with a renamed folder, or else only stopped being ignored and is not ours."""
        vanished = {c.before.sha256: c.before.size for c in changes if c.before and not c.after}
        likely = set(vanished.values())
        for path in (path for path, size in sizes.items() if size in likely):
            with suppress(OSError):
                if (now := self._version(path)) and now.sha256 in vanished:
                    yield Change(path=path, before=None, after=now)

    def _from_git(self, path: str, index: dict[str, str], now: Version | None) -> Version | None:
        mode, _, name = index.get(path, "").partition(" ")
        if not self._workspace.git or mode in ("", "160000"):
            return None
        if (data := self._workspace.git.content(name, path)) is None:
            raise OSError(f"git no longer has {path}")
        # Git knows only whether a file can be run, so the other bits are taken to be as they are now.
        same_bits = now is not None and not now.is_link and bool(now.mode & 0o100) == (mode == "100755")
        bits = 0o777 if mode == "120000" else now.mode if now and same_bits else int(mode[-3:], 8)
        return self._artifacts.version_for(data).but(mode=bits, is_link=mode == "120000")

    def _stamp(self, path: str) -> _Stamp:
        try:
            facts = os.lstat(f"{self._workspace.root}/{path}")
        except OSError:
            return None
        return facts.st_size, facts.st_ctime_ns, facts.st_ino

    def _version(self, path: str) -> Version | None:
        """Reads a file again only if it has changed, or is too fresh for its time to tell."""
        stamp = self._stamp(path)
        if path in self._known and self._known[path][0] == stamp:
            return self._known[path][1]
        version = self._artifacts.keep(path)
        if stamp and stamp[1] / 1e9 < time.time() - _CLOCK_SLACK:
            self._known[path] = stamp, version
        return version
