"""Atomic writes, locks, content stored by its hash, and the user's own folders."""

import fcntl
import hashlib
import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from cli_engineer.errors import Busy, StorageError

_SCRATCH_NAME = ".cli-engineer-{}.tmp"
_FICLONE = 0x40049409  # from Linux's headers
_MOST_BYTES_COPIED = 10_000_000_000


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def user_folder(kind: Literal["config", "cache", "state"]) -> Path:
    """Our folder under the XDG directory of this kind."""
    usual = ".local/state" if kind == "state" else f".{kind}"
    base = os.environ.get(f"XDG_{kind.upper()}_HOME") or Path.home() / usual
    return Path(base) / "cli-engineer"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn an OSError in the block into a StorageError that names the path."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}. Free some space or fix the permissions.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block finishes."""
    scratch = path.with_name(_SCRATCH_NAME.format(uuid.uuid4().hex[:8]))
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def remove_scratch_files(folder: Path) -> None:
    """Remove what `replacing` left in the folder when its process was killed."""
    for scratch in folder.glob(_SCRATCH_NAME.format("*")):
        with suppress(OSError):
            scratch.unlink()


def make_private_folder(folder: Path) -> None:
    """For copies of files, which must not be easier to read than their originals."""
    with writing(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def write_atomically(path: Path, data: bytes, mode: int | None = None, durably: bool = True) -> None:
    """With `durably`, the data reaches the disk before it takes the old content's place."""
    with replacing(path) as scratch, scratch.open("xb") as file:
        if mode is not None:
            os.fchmod(file.fileno(), mode)
        if os.geteuid() == 0 and path.exists():  # root must not take a file from its owner
            replaced = path.stat()
            os.fchown(file.fileno(), replaced.st_uid, replaced.st_gid)
        file.write(data)
        if durably:
            file.flush()
            os.fsync(file.fileno())


def clone(file: Path, copy: Path) -> int:
    """Copy a file or a link, as a reflink where the file system has those. Returns the bytes that it takes up."""
    if not file.is_symlink():
        with suppress(OSError), file.open("rb") as source, copy.open("xb") as target:
            fcntl.ioctl(target, _FICLONE, source.fileno())
            shutil.copystat(file, copy)
            return 0
    shutil.copy2(file, copy, follow_symlinks=False)
    return copy.lstat().st_size


def room_for_copies(folder: Path) -> int:
    """In bytes, how much of the user's data one run may copy there."""
    return min(_MOST_BYTES_COPIED, shutil.disk_usage(folder).free // 4)


@contextmanager
def exclusive(folder: Path, busy_message: str) -> Iterator[None]:
    """Lock the folder itself, so that nothing is left in it and the lock dies with the process."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Busy(busy_message) from None
        yield
    finally:
        os.close(handle)


class ObjectStore:
    """A folder of file contents, each named by its SHA-256. Only their owner can read them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, sha256: str) -> Path:
        return self.folder / sha256

    def put(self, data: bytes) -> str:
        """Store the data and return its hash."""
        sha256 = digest(data)
        if not self.path(sha256).exists():
            make_private_folder(self.folder)
            write_atomically(self.path(sha256), data, mode=0o600, durably=False)
        return sha256

    def get(self, sha256: str) -> bytes:
        path = self.path(sha256)
        if path.is_file():
            data = path.read_bytes()
            if digest(data) == sha256:
                return data
        raise StorageError(f"{path} is missing or damaged. Restore the run folder from a copy.")

    def keep_only(self, hashes: Collection[str]) -> None:
        for path in self.folder.glob("*"):
            if path.name not in hashes:
                path.unlink(missing_ok=True)
