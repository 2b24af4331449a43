"""Our cache of environments. Each has a folder, which is locked while it is made, and shared while it is used.

It counts as whole only once it has its record, which is written last and where the install itself cannot write.
"""

import fcntl
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from cli_engineer.core.bus import Span
from cli_engineer.core.storage import digest, make_private_folder, user_folder, write_atomically, writing
from cli_engineer.toolchains.preparing import Prepared

_RECORD = "whole.json"
_MOST_FOR_A_PROJECT = 6
_SECONDS_KEPT_UNUSED = 30 * 24 * 3600
_POLL_SECONDS = 0.2


class Store:
    """One project's environments. Those that it hands out cannot be pruned until `cleanup` closes."""

    def __init__(self, origin: Path, cleanup: ExitStack) -> None:
        self.folder = (user_folder("cache") / "environments" / digest(os.fsencode(origin))[:16]).resolve()
        self._cleanup = cleanup

    def whole_ones(self, prefix: str) -> Iterator[Prepared]:
        for folder in sorted(self.folder.glob(f"{prefix}*")):
            if prepared := self._take(folder):
                yield prepared

    def obtain(self, span: Span, name: str, make: Callable[[Path], Prepared]) -> Prepared:
        """If another process is making it, this waits for that. Whatever `make` raises leaves nothing behind."""
        folder = self.folder / name
        while not (prepared := self._take(folder)):
            make_private_folder(folder)
            with ExitStack() as lock:
                if _lock(folder, fcntl.LOCK_EX, lock) and not _record_in(folder):
                    self._prune()
                    _fill(folder, make)
                    continue
            span.sleep(_POLL_SECONDS)
        return prepared

    def discard(self, prepared: Prepared) -> None:
        _remove(prepared.folder)

    def _take(self, folder: Path) -> Prepared | None:
        with ExitStack() as lock:
            prepared = _record_in(folder) if _lock(folder, fcntl.LOCK_SH, lock) else None
            if prepared:
                self._cleanup.enter_context(lock.pop_all())
                with suppress(OSError):
                    os.utime(folder)
            return prepared

    def _prune(self) -> None:
        """Of all projects, since one that has been deleted never comes back to do so."""
        for project in self.folder.parent.iterdir():
            latest_first = sorted(project.glob("*"), key=_last_used, reverse=True)
            for rank, folder in enumerate(latest_first):
                is_stale = rank >= _MOST_FOR_A_PROJECT or time.time() - _last_used(folder) > _SECONDS_KEPT_UNUSED
                with ExitStack() as lock:
                    if _lock(folder, fcntl.LOCK_EX, lock) and (is_stale or not _record_in(folder)):
                        _remove(folder)


def _fill(folder: Path, make: Callable[[Path], Prepared]) -> None:
    try:
        with writing(folder):
            for left_by_a_killed_install in filter(Path.is_dir, folder.iterdir()):
                shutil.rmtree(left_by_a_killed_install)
        write_atomically(folder / _RECORD, TypeAdapter(Prepared).dump_json(make(folder)))
    except BaseException:
        _remove(folder)
        raise


def _lock(folder: Path, kind: int, until: ExitStack) -> bool:
    """False if it is taken, or if the folder has been removed meanwhile."""
    try:
        handle = os.open(folder, os.O_RDONLY)
        until.callback(os.close, handle)
        fcntl.flock(handle, kind | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(handle), folder.stat())
    except (FileNotFoundError, BlockingIOError):
        return False


def _record_in(folder: Path) -> Prepared | None:
    """An environment cannot be moved, as its scripts hold its path."""
    try:
        prepared = TypeAdapter(Prepared).validate_json((folder / _RECORD).read_bytes())
    except (OSError, ValidationError):
        return None
    return prepared if prepared.folder == folder and prepared.content.is_dir() else None


def _last_used(folder: Path) -> float:
    with suppress(FileNotFoundError):
        return folder.stat().st_mtime
    return 0


def _remove(folder: Path) -> None:
    with suppress(OSError):
        (folder / _RECORD).unlink()
    shutil.rmtree(folder, ignore_errors=True)
