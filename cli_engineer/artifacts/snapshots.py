"""Snapshots of a workspace: taking one before a command runs, and comparing the workspace with it afterwards."""

import math
import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.files import Change, Version
from cli_engineer.core.storage import ObjectStore
from cli_engineer.workspace.files import LARGEST_SNAPSHOT
from cli_engineer.workspace.git import Git, is_object_of
from cli_engineer.workspace.index import ContentIndex
from cli_engineer.workspace.paths import on_disk
from cli_engineer.workspace.survey import Blob, Stamp

_LARGEST_COPY = 10_000_000
_MOST_BYTES_COPIED = 200_000_000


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
    empty_folders: frozenset[str] = frozenset()

    @property
    def not_held(self) -> set[str]:
        return self.stamps.keys() - self.copies.keys() - self.in_git.keys()


class Scanner:
    """Believes the disk and not git's index: a file goes uncopied only if its bytes hash to an object that git has.

    A file is read again only if its stamp has changed, in this run or since an earlier one.
    """

    def __init__(self, artifacts: ArtifactManager, copies: ObjectStore) -> None:
        self._artifacts = artifacts
        self._workspace = artifacts.workspace
        self._copies = copies
        self._known: dict[tuple[str, Stamp], Version | InGit] = {}

    @cached_property
    def _index(self) -> ContentIndex:
        return ContentIndex(self._workspace.root)

    def snapshot(self) -> Snapshot:
        """The smallest files are copied first, until the limit is reached."""
        began = time.time()
        own, stamps = self.look()
        copies: dict[str, Version] = {}
        in_git: dict[str, InGit] = {}
        allowance = _MOST_BYTES_COPIED
        for path in sorted(own.keys() & stamps.keys(), key=lambda path: stamps[path].size):
            stamp = stamps[path]
            known = self._known.get((path, stamp))
            source = known or self._secure(path, stamp, own[path], allowance)
            if isinstance(source, InGit):
                in_git[path] = source
            elif source:
                copies[path] = source
                allowance -= source.size
            if source and not known and stamp.is_older_than(began):  # a newer one could change within the same tick
                self._remember(path, stamp, source)
        if not self._workspace.is_a_copy:
            self._index.save()
        ignored = frozenset(stamps.keys() - own.keys())
        empty = frozenset(self._workspace.latest_survey.empty_folders)
        return Snapshot.model_construct(
            time=began, stamps=stamps, copies=copies, in_git=in_git, ignored=ignored, empty_folders=empty
        )

    def look(self, also: Iterable[str] = ()) -> tuple[dict[str, Blob | None], dict[str, Stamp]]:
        """The project's own files, which include any that the run has written, and the stamps of all files."""
        survey = self._workspace.survey()
        own = dict.fromkeys(self._artifacts.log.state) | survey.own
        paths = {*own, *survey.others, *also}
        return own, {path: stamp for path in paths if (stamp := Stamp.of(self._workspace.root, path))}

    def old_versions(self, snapshot: Snapshot, paths: Iterable[str]) -> dict[str, Version]:
        """Put what these files held into the run's lasting store. Those that cannot be had are left out."""
        versions = {}
        for path, data in self._old_contents(snapshot, list(paths)):
            mode = snapshot.stamps[path].mode
            version = self._artifacts.store.add(data)
            versions[path] = version.but(mode=stat.S_IMODE(mode), is_link=stat.S_ISLNK(mode))
        return versions

    def _remember(self, path: str, stamp: Stamp, source: Version | InGit) -> None:
        self._known[path, stamp] = source
        if isinstance(source, InGit):
            self._index.keep(stamp, source.object_id, source.has_crlf)

    def _secure(self, path: str, stamp: Stamp, blob: Blob | None, allowance: int) -> Version | InGit | None:
        """Make sure that the file's bytes can be had later. None if that would cost too much."""
        if blob and (in_git := self._in_git(path, stamp, blob)):
            return in_git
        try:
            found = self._workspace.snapshot(path, largest=min(_LARGEST_COPY, allowance))
        except OSError:
            return None
        if found is None:
            return None
        version, data = found
        self._copies.put(data)
        return version

    def _in_git(self, path: str, stamp: Stamp, blob: Blob) -> InGit | None:
        if (has_crlf := self._index.has_crlf(stamp, blob.object_id)) is not None:
            return InGit(*blob, has_crlf)
        data = self._bytes_of(path, stamp)
        if data is None:
            return None
        if is_object_of(blob.object_id, data):
            return InGit(*blob, has_crlf=False)
        is_converted = data.count(b"\n") == data.count(b"\r\n") and is_object_of(blob.object_id, _with_lf(data))
        return InGit(*blob, has_crlf=True) if is_converted else None

    def _bytes_of(self, path: str, stamp: Stamp) -> bytes | None:
        place = f"{self._workspace.root}/{on_disk(path)}"  # a Path for each of many thousand files would be slow
        with suppress(OSError):
            if stat.S_ISLNK(stamp.mode):
                return os.fsencode(os.readlink(place))
            if stamp.size <= LARGEST_SNAPSHOT:
                with open(place, "rb", buffering=0) as file:
                    return file.read()
        return None

    def _old_contents(self, snapshot: Snapshot, paths: list[str]) -> Iterator[tuple[str, bytes]]:
        by_repository: dict[str, dict[str, InGit]] = defaultdict(dict)
        for path in paths:
            if source := snapshot.in_git.get(path):
                by_repository[source.repository][path] = source
            elif (copy := snapshot.copies.get(path)) and self._copies.path(copy.sha256).exists():
                yield path, self._copies.get(copy.sha256)

        for repository, sources in by_repository.items():
            git = Git(self._workspace.root / on_disk(repository))
            with suppress(FileNotFoundError, NotADirectoryError):  # the command took the repository away
                objects = git.objects({source.object_id for source in sources.values()})
                for path, source in sources.items():
                    if (data := objects.get(source.object_id)) is not None:
                        yield path, data.replace(b"\n", b"\r\n") if source.has_crlf else data


def _with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


@dataclass
class Differences:
    """How the workspace differs from a snapshot."""

    changes: list[Change] = field(default_factory=list)
    """With both versions stored."""
    touched: list[str] = field(default_factory=list)
    """The files that were written, even if they ended up as they were."""
    moved: dict[str, str] = field(default_factory=dict)
    """The old and the new name of each renamed file whose bytes are not kept."""
    unkept: list[str] = field(default_factory=list)
    """The files that changed, and that the snapshot does not hold."""
    stranded: dict[str, Version] = field(default_factory=dict)
    """The old versions that are stored although no change refers to them, and that git does not have."""
    new_ignored: list[str] = field(default_factory=list)


class SnapshotComparison:
    """One comparison. What was written after `ended` is not the command's doing."""

    def __init__(self, scanner: Scanner, store: VersionStore, snapshot: Snapshot, ended: float = math.inf) -> None:
        self._scanner = scanner
        self._store = store
        self._snapshot = snapshot
        self._ended = ended
        self._own, self._stamps = scanner.look(also=snapshot.stamps)
        self._new_by_identity = {
            stamp.identity: path for path, stamp in self._stamps.items() if path not in snapshot.stamps
        }
        self._found = Differences()

    def differences(self) -> Differences:
        suspects = sorted(filter(self._may_have_changed, self._snapshot.stamps))
        old_versions = self._scanner.old_versions(self._snapshot, suspects)
        for path in suspects:
            if path in old_versions:
                self._compare_kept(path, old_versions[path])
            else:
                self._compare_unkept(path)

        vanished = {self._snapshot.stamps[path].identity for path in suspects if path not in self._stamps}
        for path in sorted(self._stamps.keys() - self._snapshot.stamps.keys() - set(self._found.moved.values())):
            stamp = self._stamps[path]
            # An old file that turns up came with a renamed folder, or else has only stopped being ignored.
            is_new = not stamp.is_older_than(self._snapshot.time) or stamp.identity in vanished
            if is_new and path in self._own:
                self._compare_kept(path, before=None)
            elif is_new:
                self._found.new_ignored.append(path)
        return self._found

    def _may_have_changed(self, path: str) -> bool:
        """A file that was written just before the snapshot could have been written again with no new stamp."""
        old = self._snapshot.stamps[path]
        return self._stamps.get(path) != old or not old.is_older_than(self._snapshot.time)

    def _compare_kept(self, path: str, before: Version | None) -> None:
        stamp = self._stamps.get(path)
        if stamp and stamp.changed_at > self._ended:
            if before and path in self._snapshot.copies:
                self._found.stranded[path] = before
            return
        try:
            after = self._store.keep(path)
        except OSError:
            self._found.unkept.append(path)
            if before:
                self._found.stranded[path] = before
            return
        if before != after:
            self._found.changes.append(Change(path=path, before=before, after=after))
        if before != after or self._was_written(path):
            self._found.touched.append(path)

    def _compare_unkept(self, path: str) -> None:
        stamp = self._stamps.get(path)
        new_name = self._new_by_identity.get(self._snapshot.stamps[path].identity)
        has_changed = self._was_written(path) or (stamp and stamp.mode != self._snapshot.stamps[path].mode)
        if stamp is None and new_name:
            self._found.moved[path] = new_name
        elif stamp is None or (has_changed and stamp.changed_at <= self._ended):
            self._found.unkept.append(path)

    def _was_written(self, path: str) -> bool:
        old = self._snapshot.stamps.get(path)
        new = self._stamps.get(path)
        return old is not None and new is not None and old.identity != new.identity
