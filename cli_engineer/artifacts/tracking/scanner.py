"""Takes snapshots, and later gives back the bytes that files had then."""

import stat
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.tracking.snapshots import InGit, Snapshot
from cli_engineer.core.records.files import Version
from cli_engineer.core.storage import ObjectStore
from cli_engineer.workspace.git import Git, is_object_of
from cli_engineer.workspace.names import on_disk
from cli_engineer.workspace.survey import Blob, Stamp

_LARGEST_COPY = 10_000_000
_MOST_BYTES_COPIED = 200_000_000


class Scanner:
    """Believes the disk and not git's index: a file goes uncopied only if its bytes hash to an object that git has.

    A file is read again only if its stamp has changed.
    """

    def __init__(self, artifacts: ArtifactManager, copies: ObjectStore) -> None:
        self._artifacts = artifacts
        self._workspace = artifacts.workspace
        self._copies = copies
        self._known: dict[tuple[str, Stamp], Version | InGit] = {}

    def snapshot(self) -> Snapshot:
        """The smallest files are copied first, until the limit is reached."""
        began = time.time()
        own, stamps = self.look()
        copies: dict[str, Version] = {}
        in_git: dict[str, InGit] = {}
        allowance = _MOST_BYTES_COPIED
        for path in sorted(own.keys() & stamps.keys(), key=lambda path: stamps[path].size):
            stamp = stamps[path]
            source = self._known.get((path, stamp)) or self._secure(path, stamp, own[path], allowance)
            if isinstance(source, InGit):
                in_git[path] = source
            elif source:
                copies[path] = source
                allowance -= source.size
            if source and stamp.is_older_than(began):  # a newer file could be written again within the same tick
                self._known[path, stamp] = source
        ignored = frozenset(stamps.keys() - own.keys())
        return Snapshot.model_construct(time=began, stamps=stamps, copies=copies, in_git=in_git, ignored=ignored)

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

    def _secure(self, path: str, stamp: Stamp, blob: Blob | None, allowance: int) -> Version | InGit | None:
        """Make sure that the file's bytes can be had later. None if that would cost too much."""
        may_be_copied = stamp.size <= min(_LARGEST_COPY, allowance)
        if blob is None and not may_be_copied:
            return None
        try:
            found = self._workspace.snapshot(path)
        except OSError:
            return None
        if found is None:
            return None
        version, data = found
        if blob and is_object_of(blob.object_id, data):
            return InGit(*blob, has_crlf=False)
        if blob and data.count(b"\n") == data.count(b"\r\n") and is_object_of(blob.object_id, _with_lf(data)):
            return InGit(*blob, has_crlf=True)
        if not may_be_copied:
            return None
        self._copies.put(data)
        return version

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
