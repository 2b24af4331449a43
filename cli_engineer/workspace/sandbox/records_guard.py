"""For a back end that cannot make a run's folder read-only: puts back what a command has removed from it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cli_engineer.core.bus import Span
from cli_engineer.core.storage import make_private_folder, writing


@contextmanager
def restoring_records(records: Path, spare: Path, span: Span) -> Iterator[None]:
    """`spare` is a folder that commands cannot write. Only what is new since the last command is copied there."""
    names = [path.relative_to(records) for path in records.rglob("*") if path.is_file()]
    for name in names:
        if not _is_same(records / name, spare / name):
            _copy(records / name, spare / name)
    try:
        yield
    finally:
        removed = [name for name in names if not os.path.lexists(records / name)]
        if removed:
            make_private_folder(records)
            make_private_folder(records / "objects")
            for name in removed:
                _copy(spare / name, records / name)
            span.notice(f"A command removed records from {records}; they have been put back.")


def _is_same(file: Path, copy: Path) -> bool:
    return copy.exists() and copy.stat().st_mtime_ns == file.stat().st_mtime_ns


def _copy(file: Path, copy: Path) -> None:
    with writing(copy):
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, copy)
