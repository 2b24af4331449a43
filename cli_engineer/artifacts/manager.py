"""The ArtifactManager: lands changes atomically, keeps the bytes that they replace, and keeps the manifest true."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from cli_engineer.artifacts.manifest import ArtifactManifest
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Change, FileStates, Version
from cli_engineer.core.records.task import is_documentation
from cli_engineer.core.storage import ObjectStore, replacing, write_atomically, writing
from cli_engineer.errors import Refusal
from cli_engineer.events import ArtifactCreated, ArtifactDeleted, ArtifactEvent, ArtifactUpdated
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.file_kinds import is_machine_made
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.textfile import TextFile

os.umask(_UMASK := os.umask(0o022))  # reading it means setting it, which is safe only before threads start

CHECKS = "checks"
"""The author of what changed while a check ran."""
_LEFT_BY_TESTS = (".log", ".db", ".sqlite", ".sqlite3", ".xml")


@dataclass(frozen=True)
class Author:
    """Who a change is put down to in the manifest."""

    step: str
    iteration: int = 0


class ArtifactManager:
    def __init__(self, workspace: Workspace, run_dir: Path, history: Iterable[object] = ()) -> None:
        self.workspace, self.objects = workspace, ObjectStore(run_dir / "objects")
        self._manifest_path = run_dir / "manifest.json"
        self._lock = threading.RLock()
        self._histories: dict[str, list[ArtifactEvent]] = defaultdict(list)
        for event in history:
            if isinstance(event, ArtifactEvent):
                self._note(event)

    def _note(self, event: ArtifactEvent) -> None:
        self._histories[event.path].append(event)
        own = self.workspace.own_content
        if event.after and (not event.before or own.get(event.path) == event.before.sha256):
            own[event.path] = event.after.sha256

    @property
    def changes(self) -> list[Change]:
        """From the start of the run to now, by path. A file that is back as it was is no change."""
        with self._lock:
            ends = sorted((path, events[0].before, events[-1].after) for path, events in self._histories.items())
        return [Change(path=path, before=before, after=after) for path, before, after in ends if before != after]

    @property
    def state(self) -> FileStates:
        return {change.path: change.after for change in self.changes}

    @property
    def created(self) -> list[str]:
        return [change.path for change in self.changes if change.before is None]

    @property
    def manifest(self) -> ArtifactManifest:
        return ArtifactManifest.of({path: self._histories[path] for path in self.state})

    def written_by(self, author: Author) -> list[str]:
        with self._lock:
            events = [event for history in self._histories.values() for event in history]
        return sorted({event.path for event in events if Author(event.step, event.iteration) == author})

    def holds(self, path: str, version: Version | None) -> bool:
        """Whether the file is this version now, and is not reached through a link that has appeared since."""
        folder = (self.workspace.root / path).parent
        with suppress(OSError):
            found = self.workspace.snapshot(path)
            return os.path.realpath(folder) == str(folder) and (found[0] if found else None) == version
        return False

    def changed_since(self) -> list[str]:
        """The run's files that are no longer as it left them."""
        return [path for path, version in self.state.items() if not self.holds(path, version)]

    def outside_edits(self) -> FileStates:
        """What others have made of the run's files since it last wrote them."""
        return {path: self.keep(path) for path in self.changed_since()}

    def shared_with_user(self) -> list[str]:
        """The run's files that someone else changed between two of its writes, or may have while a check ran."""
        histories = ((path, self._histories[path]) for path in self.state)
        return [p for p, h in histories if _may_be_the_users(h[0]) or any(a.after != b.before for a, b in pairwise(h))]

    def is_by_checks_alone(self, path: str) -> bool:
        return all(map(_is_by_checks, self._histories[path]))

    def text_of(self, version: Version | None) -> str | None:
        """None for a binary file."""
        file = TextFile.decode(self.objects.get(version.sha256)) if version else TextFile()
        return self.workspace.secrets.mask(file.text) if file else None

    def keep(self, path: str) -> Version | None:
        """Store the file as it is now."""
        if found := self.workspace.snapshot(path):
            self.objects.put(found[1])
        return found[0] if found else None

    def keep_writable(self, path: str) -> Version | None:
        full = self.workspace.root / path
        folder = next(parent for parent in full.parents if parent.exists())
        if (full.exists() and not full.is_file() and not full.is_symlink()) or not folder.is_dir():
            raise Refusal("A folder is in the way of this file, or a file in the way of its folder.")
        if not os.access(folder, os.W_OK) or (full.exists() and not os.access(full, os.W_OK)):
            raise Refusal("The file or its folder is read-only.")
        try:
            return self.keep(path)
        except OSError as error:
            raise Refusal(f"The old content cannot be kept for undo: {error}.") from None

    def version_for(self, data: bytes, replaced: Version | None = None) -> Version:
        """New content, stored and ready to land. A new script with a `#!` line can be run."""
        mode = replaced.mode if replaced else (0o777 if data.startswith(b"#!/") else 0o666) & ~_UMASK
        return Version(sha256=self.objects.put(data), size=len(data), mode=mode)

    def land(self, span: Span, changes: Sequence[Change], author: Author) -> list[str]:
        """Safe to repeat after a crash. Returns the paths that someone else changed first, which are left alone."""
        overtaken = []
        for change in changes:
            if change.before == change.after or span.child("file", change.path).recorded(_kind(change)):
                continue
            with self._lock:
                if self.holds(change.path, change.before):
                    self.put(self.workspace.root, change.path, change.after)
                if self.holds(change.path, change.after):
                    self.record(span, [change], author)
                else:
                    overtaken.append(change.path)
        return overtaken

    def record(self, span: Span, changes: Sequence[Change], author: Author) -> None:
        """Take note of changes that are on disk already."""
        with self._lock:
            for change in changes:
                event = _kind(change)(**dict(change), step=author.step, iteration=author.iteration)
                self._note(span.child("file", change.path).emit(event))
            if changes:
                self.save_manifest()

    def restore(self, span: Span, wanted: FileStates, author: Author) -> None:
        """Back to an earlier state of the run, except where someone else has changed a file."""
        theirs, changes = set(self.shared_with_user()), []
        for path, history in self._histories.items():
            changes.append(Change(path=path, before=history[-1].after, after=wanted.get(path, history[0].before)))
        changes = sorted((c for c in changes if c.before != c.after), key=lambda change: change.after is not None)
        self.land(span, [change for change in changes if change.path not in theirs], author)

    def put(self, root: Path, path: str, version: Version | None) -> None:
        """Make the file under `root` this version. Folders that a removal empties go too."""
        full = root / path
        with writing(full):
            if version is None:
                full.unlink(missing_ok=True)
            elif version.is_link:
                with replacing(full) as scratch:
                    scratch.symlink_to(os.fsdecode(self.objects.get(version.sha256)))
            else:
                write_atomically(full, self.objects.get(version.sha256), version.mode)
        with suppress(OSError):
            # Python trusts bytecode whose source has the same size and second, which a quick edit can have.
            for stale in (full.parent / "__pycache__").glob("*.pyc") if full.suffix == ".py" else ():
                if stale.name.startswith(f"{full.stem}."):
                    stale.unlink()
            for folder in Path(path).parents[:-1] if version is None else ():
                (root / folder).rmdir()

    def save_manifest(self) -> None:
        write_atomically(self._manifest_path, self.manifest.model_dump_json(indent=2).encode())


def _is_by_checks(event: ArtifactEvent) -> bool:
    return event.step == CHECKS and "/step:" not in event.span


def _may_be_the_users(event: ArtifactEvent) -> bool:
    """People go on working while a suite runs, and suites seldom write source files or change what was there."""
    is_handwork = event.before is not None or is_source_code(event.path) or is_documentation(event.path)
    return (
        _is_by_checks(event)
        and is_handwork
        and not is_machine_made(event.path)
        and not event.path.endswith(_LEFT_BY_TESTS)
    )


def _kind(change: Change) -> type[ArtifactCreated | ArtifactUpdated | ArtifactDeleted]:
    return ArtifactDeleted if change.after is None else ArtifactUpdated if change.before else ArtifactCreated
