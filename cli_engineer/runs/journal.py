"""events.jsonl: one event a line, appended before it is acted on."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from cli_engineer.core.records.base import explain
from cli_engineer.core.storage import replacing, writing
from cli_engineer.errors import UsageError
from cli_engineer.events import EVENT_TYPES, FORMAT_VERSION, ApiCallCompleted, BlocksChecked, Event, ToolStarted


def read(path: Path, only: Collection[type[Event]] = ()) -> list[Event]:
    """A last line that a crash tore is left out, as is a type of event that this release does not know."""
    tags = [f'"{tag}"'.encode() for tag, kind in EVENT_TYPES.items() if not only or kind in only]
    events, lines = [], path.read_bytes().split(b"\n")[:-1]
    for number, line in enumerate(lines, 1):
        if only and number > 1 and not any(tag in line[:40] for tag in tags):
            continue
        try:
            fields = json.loads(line)
            refuse_newer(path, fields.get("version", FORMAT_VERSION))
            if kind := EVENT_TYPES.get(fields["type"]):
                events.append(kind.model_validate(fields))
        except (ValueError, KeyError, AttributeError, TypeError) as error:
            reason = explain(error) if isinstance(error, ValidationError) else "not an event"
            raise UsageError(f"{path}, line {number}, is damaged ({reason}). Restore it from a copy.") from None
    return events


def refuse_newer(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UsageError(f"{path} has format version {version}, newer than our {FORMAT_VERSION}. Upgrade cli-engineer.")


class Journal:
    def __init__(self, path: Path) -> None:
        self._path, self._written = path, bytearray(path.read_bytes() if path.exists() else b"")
        del self._written[self._written.rfind(b"\n") + 1 :]
        self._stamp: tuple[int, int, int] | None = None

    def append(self, event: Event) -> None:
        line = event.model_dump_json().encode() + b"\n"
        with self._opened() as handle:
            rest = memoryview(line)
            while rest:
                rest = rest[os.write(handle, rest) :]
            if isinstance(event, ApiCallCompleted | BlocksChecked | ToolStarted):  # what a power cut must not lose
                os.fsync(handle)
        self._written += line

    @contextmanager
    def _opened(self) -> Iterator[int]:
        """A file that is not as we left it is first made so: a crash tore it, or an unconfined command got at it."""
        with writing(self._path):
            if self._look() != self._stamp or not self._path.exists():
                self._repair()
            handle = os.open(self._path, os.O_WRONLY | os.O_APPEND)
            try:
                yield handle
                self._stamp = self._look()
            finally:
                os.close(handle)

    def _repair(self) -> None:
        with suppress(FileNotFoundError):
            if self._path.read_bytes().startswith(self._written):
                return os.truncate(self._path, len(self._written))
        with replacing(self._path) as scratch:
            scratch.write_bytes(self._written)
        return None

    def _look(self) -> tuple[int, int, int] | None:
        with suppress(FileNotFoundError):
            facts = self._path.stat()
            return facts.st_ino, facts.st_size, facts.st_mtime_ns
        return None
