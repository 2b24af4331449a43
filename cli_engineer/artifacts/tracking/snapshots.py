"""Takes a snapshot of the workspace before a command runs, keeping whatever git could not give back afterwards."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.files import FileStates, Version

CLOCK_SLACK = 0.05
"""In seconds. File times come from a coarser clock than ours."""
_LARGEST_FILE_KEPT = 10_000_000
_MOST_BYTES_KEPT = 200_000_000


class Stamp(NamedTuple):
    """What shows that a file has changed, without reading it."""

    size: int
    changed_ns: int
    inode: int

    @property
    def changed_at(self) -> float:
        return self.changed_ns / 1e9


class Snapshot(Record):
    """The workspace at one moment. A file that is in neither `files` nor `unkept` was as git's index has it."""

    files: FileStates
    unkept: dict[str, Stamp | None]
    """The files that were too large to store."""
    index: dict[str, str]
    """By path, the mode and the object id in git's index."""


class Scanner:
    """Reads the state of a workspace's files. It reads a file's content again only if its stamp has changed."""

    def __init__(self, artifacts: ArtifactManager) -> None:
        self._artifacts = artifacts
        self._workspace = artifacts.workspace
        self._known: dict[str, tuple[Stamp, Version | None]] = {}

    def snapshot(self) -> Snapshot:
        """The smallest files are kept first, until the limit is reached."""
        stamps = {path: self.stamp(path) for path in self.paths_of_interest()}
        sizes = {path: stamp.size if stamp else 0 for path, stamp in stamps.items()}
        files: FileStates = {}
        total = 0
        for path in sorted(sizes, key=sizes.__getitem__):
            total += sizes[path]
            if sizes[path] <= _LARGEST_FILE_KEPT and total <= _MOST_BYTES_KEPT:
                with suppress(OSError):
                    files[path] = self.version(path)
        unkept = {path: stamp for path, stamp in stamps.items() if path not in files}
        return Snapshot(files=files, unkept=unkept, index=self.git_index())

    def paths_of_interest(self) -> set[str]:
        """The files that differ from git's index, and those that the run has changed."""
        return {*self._workspace.uncommitted(), *self._artifacts.log.state}

    def git_index(self) -> dict[str, str]:
        return self._workspace.git.index() if self._workspace.git else {}

    def stamp(self, path: str) -> Stamp | None:
        try:
            status = os.lstat(f"{self._workspace.root}/{path}")
        except OSError:
            return None
        return Stamp(status.st_size, status.st_ctime_ns, status.st_ino)

    def version(self, path: str) -> Version | None:
        """Store the file as it is now. Raises OSError if that cannot be done."""
        stamp = self.stamp(path)
        known_stamp, known_version = self._known.get(path, (None, None))
        if stamp and stamp == known_stamp:
            return known_version
        version = self._artifacts.store.keep(path)
        # A file that was written just now could be written again without its time moving.
        if stamp and stamp.changed_at < time.time() - CLOCK_SLACK:
            self._known[path] = (stamp, version)
        return version
