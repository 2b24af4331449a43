"""Whole-or-nothing writes, files stored by hash, locks, and the user's own folders."""

import codecs
import fcntl
import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cli_engineer.errors import Busy, StorageError, UsageError

BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def user_folder(kind: str) -> Path:
    """Our folder under the XDG `config` or `cache` directory."""
    return Path(os.environ.get(f"XDG_{kind.upper()}_HOME") or Path.home() / f".{kind}") / "cli-engineer"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror}. Free some space or mend the permissions."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path that takes the place of `path` only if the block finishes."""
    scratch = path.with_name(f".cli-engineer-{uuid.uuid4().hex[:8]}.tmp")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes, mode: int | None = None) -> None:
    with replacing(path) as scratch, scratch.open("xb") as file:
        if mode is not None:
            os.fchmod(file.fileno(), mode)
        if os.geteuid() == 0 and path.exists():
            os.fchown(file.fileno(), path.stat().st_uid, path.stat().st_gid)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def decode_document(data: bytes) -> str:
    """Text as editors and Windows save it: any BOM, any line ends, UTF-8 or else the Western code page."""
    bom, encoding = next((pair for pair in BOMS if data.startswith(pair[0])), (b"", "utf-8"))
    try:
        text = data[len(bom) :].decode(encoding)
    except UnicodeDecodeError:
        text = data[len(bom) :].decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_document(path: Path, limit: int = 1_000_000) -> str:
    """A file that a person wrote for us: settings, a plan, a list of tasks."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    if len(data) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit // 1_000_000} MB. Is it the right file?")
    return decode_document(data)


@contextmanager
def exclusive(folder: Path, busy: str) -> Iterator[None]:
    """Lock the folder itself, so that nothing is left in it and the lock dies with the process."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Busy(busy) from None
        yield
    finally:
        os.close(handle)


class ObjectStore:
    """File contents by SHA-256."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, name: str) -> Path:
        return self._folder / name

    def put(self, data: bytes) -> str:
        if not (path := self.path(digest(data))).exists():
            with replacing(path) as scratch:
                scratch.write_bytes(data)
        return path.name

    def get(self, name: str) -> bytes:
        path = self.path(name)
        if not path.is_file() or digest(data := path.read_bytes()) != name:
            raise StorageError(f"{path} is missing or damaged. Restore the run folder from a copy.")
        return data
