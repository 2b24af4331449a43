"""What commands have done to the files that are in no diff, as they are ignored, secret or large, and undoing that."""

import os
import shutil
import uuid
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath

from cli_engineer.artifacts.changelog import users_empty_folders
from cli_engineer.artifacts.versions import remove_empty_folders
from cli_engineer.core.bus import EventBus, Span
from cli_engineer.core.records.files import KeptFile, Origin
from cli_engineer.core.storage import make_private_folder, writing
from cli_engineer.events import TaskUndone, UnkeptFilesChanged
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.kept import KeptFiles
from cli_engineer.workspace.paths import on_disk
from cli_engineer.workspace.survey import Stamp


class KeptChanges:
    """Reads them from the events. A file that only the run has changed needs no copy but that of its original."""

    def __init__(self, workspace: Workspace, bus: EventBus, run_folder: Path) -> None:
        self._root = workspace.root
        self._bus = bus
        self._run_name = run_folder.name

    @cached_property
    def files(self) -> KeptFiles:
        return KeptFiles(self._run_name, self._bus.history[0].time if self._bus.history else 0)

    @property
    def new_names(self) -> set[str]:
        """Of the files that have been renamed."""
        return {new for event in self._events() for new in event.moved.values()}

    def among(self, changed: Mapping[str, Stamp]) -> dict[str, KeptFile]:
        """Given the stamps that these files had before a command, the records of those that have a copy."""
        latest = self._latest()
        found = {}
        for path, stamp in changed.items():
            is_ours_alone = path in latest and latest[path].left_as == stamp.state
            name = latest[path].copy_name if is_ours_alone else self.files.name_for(path, stamp)
            if self.files.has(name):
                found[path] = KeptFile(copy_name=name, left_as=self._state_of(path))
        return found

    def as_they_were_left(self) -> set[str]:
        return {path for path, kept in self._latest().items() if kept.left_as == self._state_of(path)}

    def pending(self) -> set[str]:
        """Those that are not as their copy is."""
        new_names = self.new_names
        return {path for path, kept in self._latest().items() if path not in new_names and self._differs(path, kept)}

    def drop_the_unchanged(self) -> None:
        events = self._bus.all(UnkeptFilesChanged)
        self.files.keep_only([kept.copy_name for event in events for kept in event.kept.values()])

    def undo(self, span: Span, force: bool) -> tuple[list[str], list[str]]:
        """Goes through the commands backwards. Returns the paths that are back, and the old names that could not be.

        Unless forced, it takes back only what a step did or a check deleted, and what nobody has written since.
        """
        by_steps = {path for event in self._events() if event.origin is Origin.STEP for path in event.kept}
        undone_at = max((event.time for event in self._bus.all(TaskUndone)), default=0)
        latest = self._latest()
        new_names = self.new_names
        back = []
        stuck = []
        for event in reversed(self._events()):
            for path, kept in event.kept.items():
                is_ours = kept.left_as == self._state_of(path) and (path in by_steps or kept.left_as is None)
                is_moved_back = event.time < undone_at and path in new_names
                is_due = (force or is_ours) and kept is latest[path] and not is_moved_back
                if is_due and self._differs(path, kept) and self._clear_the_way(span, path, force):
                    self.files.put_back(kept.copy_name, self._root / on_disk(path))
                    back.append(path)
            for old, new in event.moved.items() if force or event.origin is not Origin.CHECK else ():
                if event.time < undone_at and self._state_of(old):
                    continue
                if self._state_of(new) and self._clear_the_way(span, old, force):
                    self._rename(new, old)
                    back.append(old)
                elif self._state_of(new) or not self._state_of(old):
                    stuck.append(old)
        return list(filter(self._state_of, back)), stuck

    def _clear_the_way(self, span: Span, path: str, force: bool) -> bool:
        """Whatever has this name, or is no folder on the way to it, joins the copies. Not if it may be the user's."""
        folders = map(str, reversed(PurePosixPath(path).parents[:-1]))
        name = next(filter(self._state_of, folders), path)
        obstacle = self._root / on_disk(name)
        if not os.path.lexists(obstacle):
            return True
        is_the_users = obstacle.lstat().st_mtime > self._last_worked_at
        if is_the_users and not force:
            return False
        moved = KeptFile(copy_name=f"replaced-{uuid.uuid4().hex[:6]}/{name}", left_as=None, is_the_users=is_the_users)
        span.emit(UnkeptFilesChanged(lost=(), kept={name: moved}, moved={}, origin=Origin.UNDO))
        target = self.files.folder / on_disk(moved.copy_name)
        make_private_folder(self.files.folder.parent)
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(obstacle, target)
        return True

    def _rename(self, path: str, new_path: str) -> None:
        target = self._root / on_disk(new_path)
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            (self._root / on_disk(path)).rename(target)
        remove_empty_folders(self._root, os.path.dirname(path), users_empty_folders(self._bus))

    @cached_property
    def _last_worked_at(self) -> float:
        return max(event.time for event in self._bus.history if not event.span.startswith("undo"))

    def _differs(self, path: str, kept: KeptFile) -> bool:
        copy = Stamp.of(self.files.folder, kept.copy_name)
        return copy is not None and copy.state != self._state_of(path)

    def _events(self) -> list[UnkeptFilesChanged]:
        return [event for event in self._bus.all(UnkeptFilesChanged) if event.origin is not Origin.UNDO]

    def _latest(self) -> dict[str, KeptFile]:
        return {path: kept for event in self._events() for path, kept in event.kept.items()}

    def _state_of(self, path: str) -> tuple[int, int, int] | None:
        """None unless there is a file or a link, to which no other link leads."""
        folder = (self._root / on_disk(path)).parent
        stamp = Stamp.of(self._root, path)
        return stamp.state if stamp and os.path.realpath(folder) == str(folder) else None
