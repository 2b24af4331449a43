"""events.jsonl: one event a line, appended before it is acted on."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.base import explain, json_bytes
from cli_engineer.core.storage import replacing, writing
from cli_engineer.errors import UsageError
from cli_engineer.events import EVENT_TYPES, FORMAT_VERSION, ApiCallCompleted, BlocksChecked, ToolStarted
from cli_engineer.runs.store.migrations import JournalUpgrade

_MUST_SURVIVE_A_POWER_CUT = (ApiCallCompleted, BlocksChecked, ToolStarted)


def read(path: Path, only: Sequence[type[BaseEvent]] = ()) -> list[BaseEvent]:
    """The events, or only those of some types. A type that this release does not know is passed over."""
    wanted = {name: kind for name, kind in EVENT_TYPES.items() if not only or issubclass(kind, tuple(only))}
    quoted_names = [f'"{name}"'.encode() for name in wanted]
    *lines, _torn_by_a_crash = path.read_bytes().split(b"\n")
    upgrade = JournalUpgrade()
    events: list[BaseEvent] = []
    for number, line in enumerate(lines, 1):
        holds_the_version = number == 1
        if only and not holds_the_version and not any(name in line for name in quoted_names):
            continue  # searching a line is much quicker than parsing it
        try:
            fields = json.loads(line)
            refuse_newer(path, fields.get("version", FORMAT_VERSION))
            if kind := wanted.get(fields["type"]):
                upgrade.apply_to(fields)
                events.append(kind.model_validate(fields, extra="ignore"))  # a later release may add fields
        except (ValueError, KeyError, AttributeError, TypeError, RecursionError) as error:
            reason = explain(error) if isinstance(error, ValidationError) else "not an event"
            raise UsageError(f"{path}, line {number}, is damaged ({reason}). Restore it from a copy.") from None
    return events


def start_time(path: Path) -> float | None:
    """None unless the file begins as the journal of a run does."""
    try:
        with path.open("rb") as file:
            first = json.loads(file.readline())
        is_ours = first["type"] == "task_started" and {"task", "run_dir", "span"} <= first.keys()
        return float(first["time"]) if is_ours else None
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None


def refuse_newer(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UsageError(f"{path} has format version {version}, newer than our {FORMAT_VERSION}. Upgrade cli-engineer.")


class _FileState(NamedTuple):
    """Enough about a file to tell that something has touched it."""

    inode: int
    size: int
    modified_ns: int


class Journal:
    """Appends to a journal. It keeps a copy in memory, to repair the file if a crash or a command has damaged it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        content = path.read_bytes() if path.exists() else b""
        end_of_last_whole_line = content.rfind(b"\n") + 1
        self._content = bytearray(content[:end_of_last_whole_line])
        self._as_we_left_it: _FileState | None = None

    def append(self, event: BaseEvent) -> None:
        line = json_bytes(event.model_dump(mode="json")) + b"\n"
        with writing(self._path):
            if self._as_we_left_it is None or self._state() != self._as_we_left_it:
                self._repair()
            with self._path.open("ab") as file:
                file.write(line)
                file.flush()
                if isinstance(event, _MUST_SURVIVE_A_POWER_CUT):
                    os.fsync(file.fileno())
            self._as_we_left_it = self._state()
        self._content += line

    def _repair(self) -> None:
        """Cutting off a torn line needs no free space, so it works on a full disk too."""
        if self._path.exists() and self._path.read_bytes().startswith(self._content):
            os.truncate(self._path, len(self._content))
            return
        with replacing(self._path) as scratch:
            scratch.write_bytes(self._content)

    def _state(self) -> _FileState | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return _FileState(status.st_ino, status.st_size, status.st_mtime_ns)
