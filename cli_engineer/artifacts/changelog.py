"""Applies changes and keeps the record of them, file by file. That keeps manifest.json true."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import EventBus, Span
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.files import Change, FileStates, Origin
from cli_engineer.core.storage import write_atomically
from cli_engineer.events import (
    FORMAT_VERSION,
    ArtifactCreated,
    ArtifactDeleted,
    ArtifactEvent,
    ArtifactUpdated,
    EmptyFoldersFound,
)
from cli_engineer.toolchains.registry import gather
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import on_disk

_TYPES_BY_SUFFIX = {
    "": "text",
    ".txt": "text",
    ".md": "markdown",
    ".sh": "shell",
    ".yml": "yaml",
    **{language.suffixes[0]: language.name for language in gather(lambda t: t.languages)},
}


@dataclass(frozen=True)
class Author:
    """Who a change is put down to."""

    step: str
    """A step's id, or a label such as `checks`."""
    iteration: int = 0
    origin: Origin = Origin.STEP


class ChangeLog:
    """The artifact events of a run, by path. It says what the run did, and never looks at the disk.

    People go on working while a suite runs, so a file that changed only during checks is not among the run's. It is
    `unclaimed`: on record, but in no diff, manifest or commit.
    """

    def __init__(self, workspace: Workspace, manifest_path: Path, earlier: Iterable[ArtifactEvent] = ()) -> None:
        self._workspace = workspace
        self._manifest_path = manifest_path
        self._histories: dict[str, list[ArtifactEvent]] = defaultdict(list)
        self._unclaimed: dict[str, list[ArtifactEvent]] = defaultdict(list)
        self._is_in_the_runs_folder = workspace.root.is_relative_to(manifest_path.parent.resolve() / "files")
        self._lock = threading.RLock()
        for event in earlier:
            self._add(event)

    @property
    def net_changes(self) -> list[Change]:
        """For every file that was ever touched, its version before the run and its latest one."""
        with self._lock:
            return [_net_change(events) for events in self._histories.values()]

    @property
    def unclaimed(self) -> list[Change]:
        """The net changes to files that changed only while checks ran."""
        with self._lock:
            changes = [_net_change(events) for path, events in self._unclaimed.items() if path not in self._histories]
        return sorted((change for change in changes if change.before != change.after), key=lambda change: change.path)

    @property
    def changes(self) -> list[Change]:
        """The net changes in order of path, without the files that are back as they were."""
        real = [change for change in self.net_changes if change.before != change.after]
        return sorted(real, key=lambda change: change.path)

    @property
    def state(self) -> FileStates:
        """The latest version of each changed file."""
        return {change.path: change.after for change in self.changes}

    @property
    def created(self) -> list[str]:
        return [change.path for change in self.changes if change.before is None]

    def history_of(self, path: str) -> Sequence[ArtifactEvent]:
        return self._histories.get(path, [])

    def unclaimed_history_of(self, path: str) -> Sequence[ArtifactEvent]:
        """What happened to the file during checks, before the run first wrote it."""
        return self._unclaimed.get(path, [])

    def has(self, change: Change) -> bool:
        """Whether the file's latest event is this change already."""
        events = self.history_of(change.path) or self.unclaimed_history_of(change.path)
        return bool(events) and (events[-1].before, events[-1].after) == (change.before, change.after)

    def unrecorded_part(self, change: Change, since: float) -> Change:
        """What is left of a change that began at this time, after all that was recorded of the file since then."""
        events = self.history_of(change.path) or self.unclaimed_history_of(change.path)
        if self.has(change) or (events and events[-1].time > since):
            return change.but(before=events[-1].after)
        return change

    def is_the_runs(self, event: ArtifactEvent) -> bool:
        """In a new project, which nobody else is working on yet, that includes what checks change."""
        return event.origin is not Origin.CHECK or self._is_in_the_runs_folder

    def written_by(self, author: Author) -> list[str]:
        with self._lock:
            events = [event for history in self._histories.values() for event in history]
        return sorted({event.path for event in events if Author(event.step, event.iteration, event.origin) == author})

    def record(self, span: Span, changes: Sequence[Change], author: Author) -> None:
        """Emit an event for each of these changes, which are on disk already, and bring the manifest up to date."""
        for change in changes:
            self.emit(span, change, author)
        if changes:
            self.save_manifest()

    def emit(self, span: Span, change: Change, author: Author) -> None:
        """Record one change of many. The caller saves the manifest after the last."""
        event = _event_type(change)(**dict(change), step=author.step, iteration=author.iteration, origin=author.origin)
        with self._lock:
            self._add(span.child("file", change.path).emit(event))

    def was_recorded(self, span: Span, change: Change) -> bool:
        """Whether an earlier process got as far as recording this change in this span."""
        return span.child("file", change.path).recorded(_event_type(change)) is not None

    def save_manifest(self) -> None:
        with self._lock:
            manifest = ArtifactManifest.of({path: self.history_of(path) for path in self.state})
            write_atomically(self._manifest_path, manifest.model_dump_json(indent=2).encode())

    def _add(self, event: ArtifactEvent) -> None:
        makes_it_ours = self.is_the_runs(event) and event.origin is not Origin.UNDO
        if event.path not in self._histories and not makes_it_ours:
            self._unclaimed[event.path].append(event)
            return
        self._histories[event.path].append(event)
        own_content = self._workspace.own_content
        holds_only_our_work = event.before is None or own_content.get(event.path) == event.before.sha256
        if event.after and holds_only_our_work:
            own_content[event.path] = event.after.sha256


def _net_change(events: Sequence[ArtifactEvent]) -> Change:
    return Change(path=events[0].path, before=events[0].before, after=events[-1].after)


def _event_type(change: Change) -> type[ArtifactCreated | ArtifactUpdated | ArtifactDeleted]:
    if change.after is None:
        return ArtifactDeleted
    if change.before is None:
        return ArtifactCreated
    return ArtifactUpdated


class Artifact(Record):
    """A file that the run made or changed. `step` and `iteration` are those of the latest write."""

    path: str
    sha256: str
    type: str
    size: int
    step: str
    iteration: int
    is_new: bool
    created_at: datetime
    updated_at: datetime


class ArtifactManifest(Record):
    """The whole of manifest.json."""

    version: int = FORMAT_VERSION
    artifacts: tuple[Artifact, ...] = ()
    deleted: tuple[str, ...] = ()

    @classmethod
    def of(cls, histories: Mapping[str, Sequence[ArtifactEvent]]) -> "ArtifactManifest":
        """`histories` holds each changed file's events, oldest first."""
        artifacts = []
        deleted = []
        for path in sorted(histories):
            first = histories[path][0]
            last = histories[path][-1]
            if last.after is None:
                deleted.append(path)
                continue
            artifact = Artifact(
                path=path,
                sha256=last.after.sha256,
                type="link" if last.after.is_link else _type_of(path),
                size=last.after.size,
                step=last.step,
                iteration=last.iteration,
                is_new=first.before is None,
                created_at=datetime.fromtimestamp(first.time, UTC),
                updated_at=datetime.fromtimestamp(last.time, UTC),
            )
            artifacts.append(artifact)
        return cls(artifacts=tuple(artifacts), deleted=tuple(deleted))


def _type_of(path: str) -> str:
    suffix = PurePosixPath(path).suffix.lower()
    return _TYPES_BY_SUFFIX.get(suffix, suffix.lstrip("."))


def users_empty_folders(bus: EventBus) -> set[str]:
    events = bus.all(EmptyFoldersFound)
    return {folder for event in events for folder in event.folders} - {made for event in events for made in event.made}


class Applier:
    """Puts each change on disk and records it, but never over what someone else has saved meanwhile.

    Applying the same changes again after a crash is safe.
    """

    def __init__(self, workspace: Workspace, store: VersionStore, log: ChangeLog) -> None:
        self._workspace = workspace
        self._store = store
        self._log = log
        self._lock = threading.Lock()

    def apply(self, span: Span, changes: Sequence[Change], author: Author) -> list[str]:
        """Returns the paths that were left alone, because they no longer held the version that the change replaces."""
        due = [change for change in changes if change.before != change.after]
        due = [change for change in due if not self._log.was_recorded(span, change)]
        due.sort(key=lambda change: change.after is not None)  # a file and a folder may take each other's names
        if author.origin is Origin.STEP and (found := self._empty_folders_for(due)):
            span.emit(EmptyFoldersFound(folders=tuple(found)))
        spared = users_empty_folders(span.bus)
        try:
            return [change.path for change in due if not self._apply(span, change, author, spared)]
        finally:
            if due:
                self._log.save_manifest()

    def apply_reply(self, span: Span, changes: Sequence[Change], author: Author) -> list[str]:
        """The same, but no file is deleted unless all the others are applied, since one may hold its content."""
        conflicts = self.apply(span, [change for change in changes if change.after], author)
        deletions = [change for change in changes if not change.after]
        if conflicts:
            return [*conflicts, *(change.path for change in deletions)]
        return self.apply(span, deletions, author)

    def _empty_folders_for(self, changes: Sequence[Change]) -> list[str]:
        """Those that these changes are about to put something in."""
        new_files = [PurePosixPath(change.path) for change in changes if change.before is None]
        folders = {str(folder) for file in new_files for folder in file.parents[:-1]}
        places = {folder: self._workspace.root / on_disk(folder) for folder in sorted(folders)}
        return [folder for folder, place in places.items() if place.is_dir() and not any(place.iterdir())]

    def _apply(self, span: Span, change: Change, author: Author, spared: Collection[str]) -> bool:
        with self._lock:
            if self._workspace.holds(change.path, change.before):
                self._store.check_out(self._workspace.root, change.path, change.after, spared=spared)
            elif not self._workspace.holds(change.path, change.after):
                return False
            elif self._log.has(change):  # as recovery after a crash has just recorded it
                return True
            self._log.emit(span, change, author)
            return True
