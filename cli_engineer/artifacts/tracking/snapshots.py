"""What is known about a workspace from just before a command ran."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.files import Version
from cli_engineer.workspace.names import on_disk

CLOCK_SLACK = 0.05
"""In seconds. File times come from a coarser clock than ours."""


class Stamp(NamedTuple):
    """What shows that a file has changed, without reading it."""

    size: int
    modified_ns: int
    changed_ns: int
    inode: int
    mode: int

    @classmethod
    def of(cls, root: Path, path: str) -> "Stamp | None":
        """None unless there is a file or a link."""
        try:
            status = os.lstat(f"{root}/{on_disk(path)}")
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
            return None
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, status.st_mode)

    @property
    def identity(self) -> tuple[int, int, int]:
        """What stays the same when a file is renamed, and changes when it is written."""
        return self.inode, self.size, self.modified_ns

    @property
    def changed_at(self) -> float:
        return self.changed_ns / 1e9

    def is_older_than(self, moment: float) -> bool:
        return self.changed_at < moment - CLOCK_SLACK


class InGit(NamedTuple):
    """A file whose bytes on disk were found to be those of an object in a repository, so that it needs no copy."""

    repository: str
    object_id: str
    has_crlf: bool
    """Each line feed of the object has a carriage return before it on disk."""


class Snapshot(Record):
    """The workspace at one moment. Of a file that is in neither `copies` nor `in_git`, only the stamp is known."""

    time: float
    stamps: dict[str, Stamp]
    copies: dict[str, Version]
    in_git: dict[str, InGit] = {}
    ignored: frozenset[str] = frozenset()
