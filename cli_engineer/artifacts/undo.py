"""Takes changes back. When it is unclear whose a change is, it is the user's, and is left alone or set aside."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path

from cli_engineer.artifacts.changelog import Applier, Author, ChangeLog, users_empty_folders
from cli_engineer.artifacts.kept_changes import KeptChanges
from cli_engineer.artifacts.versions import VersionStore, remove_empty_folders
from cli_engineer.core.bus import EventBus, Span
from cli_engineer.core.records.files import Change, FileStates, Origin, Version
from cli_engineer.core.storage import make_private_folder
from cli_engineer.core.text import listed
from cli_engineer.errors import Stopped
from cli_engineer.events import BlocksChecked, EmptyFoldersFound, FilesSetAside, UnkeptFilesChanged
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import on_disk

FOLDER_NAME = "set-aside"


class Ownership:
    """Compares the change log with the disk, and each write with the one before it."""

    def __init__(self, workspace: Workspace, log: ChangeLog, bus: EventBus) -> None:
        self._workspace = workspace
        self._log = log
        self._bus = bus

    def changed_since(self) -> list[str]:
        """The run's files that are no longer as it left them."""
        return self._workspace.differing_from(self._log.state)

    def shared_with_user(self) -> list[str]:
        """The run's files that someone else changed between two of its writes, or may have while a check ran."""
        return [path for path in self._log.state if self.is_shared(path)]

    def is_shared(self, path: str) -> bool:
        events = self._log.history_of(path)
        has_a_gap = any(earlier.after != later.before for earlier, later in pairwise(events))
        return has_a_gap or not all(map(self._log.is_the_runs, events))

    def is_by_checks_alone(self, path: str) -> bool:
        return all(event.origin is Origin.CHECK for event in self._log.history_of(path))

    def written_as_blocks(self) -> set[tuple[str, Version | None]]:
        """The versions that are the run's beyond doubt. What appears during a command could be anyone's."""
        return {(change.path, change.after) for checked in self._bus.all(BlocksChecked) for change in checked.changes}

    def paths_written_as_blocks(self) -> set[str]:
        return {path for path, _ in self.written_as_blocks()}


class SetAside:
    """A file goes to `set-aside/1/<path>`, another version of it to `set-aside/2/<path>`, and so on."""

    def __init__(self, workspace: Workspace, store: VersionStore, run_folder: Path) -> None:
        self.folder = run_folder / FOLDER_NAME
        self._workspace = workspace
        self._store = store

    def keep(self, span: Span, versions: Iterable[tuple[str, Version]]) -> list[str]:
        """Copy out these versions, and record that. Returns the paths of those that were not there already."""
        paths = sorted({path for path, version in versions if self._copy_out(path, version)})
        if paths:
            span.emit(FilesSetAside(files=tuple(paths)))
        return paths

    def keep_stranded(self, span: Span, old_versions: Mapping[str, Version]) -> None:
        """For old versions that `undo` cannot put back, because it is not known what became of the file."""
        gone = [(path, version) for path, version in old_versions.items() if not self._workspace.holds(path, version)]
        if paths := self.keep(span, gone):
            span.notice(f"The earlier content of {listed(paths)} is in {self.folder}.")

    def _copy_out(self, path: str, version: Version) -> bool:
        make_private_folder(self.folder)
        for number in count(1):
            shelf = self.folder / str(number)
            if _has_room(shelf, on_disk(path)):
                self._store.check_out(shelf, path, version, durably=False)
                return True
            if Workspace(shelf).holds(path, version):
                break
        return False


def _has_room(shelf: Path, path: str) -> bool:
    folders = [shelf / parent for parent in Path(path).parents]
    is_blocked = any(folder.is_symlink() or folder.is_file() for folder in folders)
    return not is_blocked and not os.path.lexists(shelf / path)


class Restorer:
    """Goes back by applying further changes, so that going back is recorded like any other write."""

    def __init__(self, log: ChangeLog, applier: Applier, ownership: Ownership, set_aside: SetAside) -> None:
        self._log = log
        self._applier = applier
        self._ownership = ownership
        self._set_aside = set_aside

    def restore(self, span: Span, state: FileStates, iteration: int = 0) -> None:
        """Return to a state that the run had before, except for files that someone else has changed."""
        changes = [
            Change(path=net.path, before=net.after, after=state.get(net.path, net.before))
            for net in self._log.net_changes
            if not self._ownership.is_shared(net.path)
        ]
        self.reverse(span, changes, Author("restore", iteration, Origin.RESTORE))

    def reverse(self, span: Span, reversals: Sequence[Change], author: Author) -> list[str]:
        """Apply changes that lead back. Returns the paths that could not be written."""
        reversals = [change for change in reversals if change.before != change.after]
        self._set_aside.keep(span, self._possibly_the_users(reversals))
        return self._applier.apply(span, reversals, author)

    def _possibly_the_users(self, reversals: Sequence[Change]) -> Iterator[tuple[str, Version]]:
        """The versions that these files have had since the run began, except those known to be the run's alone."""
        blocks = self._ownership.written_as_blocks()
        for reversal in reversals:
            path = reversal.path
            history = self._log.history_of(path)
            is_shared = self._ownership.is_shared(path)
            original = history[0].before if history else None
            replaced = [event.before for event in (*self._log.unclaimed_history_of(path), *history)]
            for version in dict.fromkeys([reversal.before, *replaced]):
                is_ours = (path, version) in blocks and not is_shared
                if version and version not in (original, reversal.after) and not is_ours:
                    yield path, version


@dataclass(frozen=True)
class Undone:
    """What an undo did, and what it did not."""

    put_back: list[str]
    left_alone: list[str]
    """Files that may hold someone's work, or all that remains of a lost file. Forcing takes them back too."""
    not_covered: list[str]
    """Files whose old content was never kept."""
    branch: str | None = None
    """The branch from which the run's commit was taken."""
    removed: frozenset[str] = frozenset()
    """Those of `put_back` that the run had made."""


class Undoer:
    """Decides which files go back, and has the Restorer put them back."""

    def __init__(
        self,
        workspace: Workspace,
        store: VersionStore,
        log: ChangeLog,
        ownership: Ownership,
        restorer: Restorer,
        kept: KeptChanges,
    ) -> None:
        self._kept = kept
        self._workspace = workspace
        self._store = store
        self._log = log
        self._ownership = ownership
        self._restorer = restorer

    def undo(self, span: Span, force: bool = False) -> Undone:
        """Raises Stopped, with nothing touched, if one of the run's files may hold someone else's work too."""
        unkept = span.bus.all(UnkeptFilesChanged)
        lost = sorted({path for event in unkept for path in event.lost})
        pending = self._not_yet_back(self._log.changes)
        doubtful = [*self._not_yet_back(self._log.unclaimed), *self._doubtful_new_files(pending, lost)]
        left_alone = set() if force else {change.path for change in doubtful}
        chosen = {change.path: change for change in (*pending, *doubtful) if change.path not in left_alone}
        if not force:
            self._stop_for_other_hands(chosen)

        reversals = [self._reversal(change) for change in chosen.values()]
        conflicts = self._restorer.reverse(span, reversals, Author("undo", origin=Origin.UNDO))
        if conflicts:
            raise Stopped(f"Could not put back {listed(conflicts)}: a link now stands in the way. The rest is undone.")
        restored, stuck = self._kept.undo(span, force)
        self._put_the_empty_folders_back(span.bus)
        left_alone.update(self._kept.pending())
        removed = frozenset(path for path, change in chosen.items() if change.before is None)
        return Undone(sorted({*chosen, *restored}), sorted(left_alone), lost + stuck, removed=removed)

    def _put_the_empty_folders_back(self, bus: EventBus) -> None:
        root = self._workspace.root
        users = users_empty_folders(bus)
        for made in (folder for event in bus.all(EmptyFoldersFound) for folder in event.made):
            remove_empty_folders(root, made, spared=users)
        for folder in (root / on_disk(name) for name in users):
            if folder.resolve() == folder:
                with suppress(OSError):
                    folder.mkdir(parents=True)

    def _not_yet_back(self, changes: list[Change]) -> list[Change]:
        return [change for change in changes if not self._workspace.holds(change.path, change.before)]

    def _doubtful_new_files(self, changes: list[Change], lost: list[str]) -> list[Change]:
        """Files that commands made, and that a check then wrote to or that may be all that is left of a lost file."""
        one_is_gone = not all(map(self._exists, lost))
        from_blocks = self._ownership.paths_written_as_blocks()
        made = [change for change in changes if change.before is None and change.path not in from_blocks]
        return [change for change in made if one_is_gone or self._ownership.is_shared(change.path)]

    def _stop_for_other_hands(self, chosen: dict[str, Change]) -> None:
        theirs = [path for path in chosen if self._ownership.is_shared(path) or not self._is_as_the_run_wrote_it(path)]
        if theirs:
            advice = "Nothing was undone. --force goes ahead, and sets a copy of them aside."
            raise Stopped(f"These may hold someone else's changes: {listed(sorted(theirs), 50)}. {advice}")

    def _is_as_the_run_wrote_it(self, path: str) -> bool:
        """Any of its versions will do, since a kill can come in the middle of going back to an earlier one."""
        return any(self._workspace.holds(path, event.after) for event in reversed(self._log.history_of(path)))

    def _reversal(self, change: Change) -> Change:
        self._store.content(change.before)  # raises for a damaged object, before anything is touched
        try:
            present = self._store.keep(change.path)
        except OSError as error:
            raise Stopped(f"Nothing was undone: {error}. Move that file away, then undo again.") from None
        return Change(path=change.path, before=present, after=change.before)

    def _exists(self, path: str) -> bool:
        return os.path.lexists(self._workspace.root / on_disk(path))
