"""Takes a whole run back, and leaves alone what may be someone else's."""

import os
from dataclasses import dataclass

from cli_engineer.artifacts.changelog import Author, ChangeLog
from cli_engineer.artifacts.ownership import Ownership
from cli_engineer.artifacts.restoring import Restorer
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Change, Origin
from cli_engineer.core.text import listed
from cli_engineer.errors import Stopped
from cli_engineer.events import TaskUndone, UnkeptFilesChanged
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.names import on_disk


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
        self, workspace: Workspace, store: VersionStore, log: ChangeLog, ownership: Ownership, restorer: Restorer
    ) -> None:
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
        moved_back, stuck = self._move_back(span, force)
        removed = frozenset(path for path, change in chosen.items() if change.before is None)
        return Undone(sorted({*chosen, *moved_back}), sorted(left_alone), lost + stuck, removed=removed)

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

    def _move_back(self, span: Span, force: bool) -> tuple[list[str], list[str]]:
        """Give renamed files their old names. Returns the names that are back, and those that could not be."""
        moves: list[tuple[str, str]] = []
        for event in span.bus.history:
            if isinstance(event, TaskUndone):
                moves.clear()
            elif isinstance(event, UnkeptFilesChanged) and (force or event.origin is not Origin.CHECK):
                moves += event.moved.items()

        moved_back = []
        stuck = []
        for old, new in reversed(moves):
            if self._exists(new) and not self._exists(old):
                self._store.rename(new, old)
                moved_back.append(old)
            elif self._exists(new) or not self._exists(old):
                stuck.append(old)
        return list(filter(self._exists, moved_back)), stuck

    def _exists(self, path: str) -> bool:
        return os.path.lexists(self._workspace.root / on_disk(path))
