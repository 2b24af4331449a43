"""The record of what a run has changed, file by file. It keeps manifest.json true."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.artifacts.manifest import ArtifactManifest
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Change, FileStates, Origin
from cli_engineer.core.storage import write_atomically
from cli_engineer.events import ArtifactCreated, ArtifactDeleted, ArtifactEvent, ArtifactUpdated
from cli_engineer.workspace.files import Workspace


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
