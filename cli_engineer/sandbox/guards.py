"""For a back end that cannot make part of the workspace read-only: puts back what a command must not change."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cli_engineer.core.bus import Span
from cli_engineer.core.storage import make_private_folder, write_atomically, writing
from cli_engineer.sandbox.policy import Access, Policy


class _Saved(NamedTuple):
    """A file's content and permissions."""

    data: bytes
    mode: int


@contextmanager
def restoring_git_settings(policy: Policy, span: Span) -> Iterator[None]:
    """Git's settings and hooks start programs, so through them a command could act later, outside the sandbox."""
    repositories = [path for path in policy.paths_with(Access.READ) if path.name == ".git" and path.is_dir()]
    before = _settings_and_hooks(repositories)
    try:
        yield
    finally:
        after = _settings_and_hooks(repositories)
        for path in before.keys() | after.keys():
            if before.get(path) == after.get(path):
                continue
            if path in before:
                write_atomically(path, before[path].data, before[path].mode)
            else:
                path.unlink()
            span.notice(f"A command changed {path}; it has been put back.")


def _settings_and_hooks(repositories: Sequence[Path]) -> dict[Path, _Saved]:
    saved = {}
    for repository in repositories:
        for path in (repository / "config", *repository.glob("hooks/*")):
            if path.is_file():
                saved[path] = _Saved(path.read_bytes(), path.stat().st_mode & 0o777)
    return saved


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
