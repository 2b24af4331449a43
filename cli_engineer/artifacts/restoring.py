"""Takes a run's changes back: to an earlier iteration, or altogether."""

from collections.abc import Iterable

from cli_engineer.artifacts.changelog import Author, ChangeLog
from cli_engineer.artifacts.landing import Lander
from cli_engineer.artifacts.ownership import Ownership
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Change, FileStates, Origin
from cli_engineer.core.text import listed
from cli_engineer.errors import Stopped
from cli_engineer.workspace.files import Workspace


class Restorer:
    """Goes back by landing further changes, so that going back is recorded like any other write."""

    def __init__(
        self, workspace: Workspace, store: VersionStore, log: ChangeLog, lander: Lander, ownership: Ownership
    ) -> None:
        self._workspace = workspace
        self._store = store
        self._log = log
        self._lander = lander
        self._ownership = ownership

    def restore(self, span: Span, state: FileStates, iteration: int = 0) -> None:
        """Return to a state that the run had before, except for files that someone else has changed."""
        shared = self._ownership.shared_with_user()
        changes = [
            Change(path=net.path, before=net.after, after=state.get(net.path, net.before))
            for net in self._log.net_changes
            if net.path not in shared
        ]
        self._lander.land(span, _deletions_first(changes), Author("restore", iteration, Origin.RESTORE))

    def undo(self, span: Span, force: bool = False) -> list[str]:
        """Put every file back as it was before the run, or none. Returns their paths.

        Raises Stopped if one may hold someone else's work. With `force` it goes back too, and that work is stored.
        """
        pending = [change for change in self._log.changes if not self._workspace.holds(change.path, change.before)]
        paths = [change.path for change in pending]
        theirs = {*self._ownership.changed_since(), *self._ownership.shared_with_user()}.intersection(paths)
        if theirs and not force:
            advice = "Nothing was undone. Keep what you need from them, then use --force."
            raise Stopped(f"These may hold someone else's changes: {listed(sorted(theirs), 50)}. {advice}")
        for change in pending:
            self._store.content(change.before)  # raises for a damaged object, before anything is touched

        reversals = [
            Change(path=change.path, before=self._store.keep(change.path), after=change.before) for change in pending
        ]
        conflicts = self._lander.land(span, _deletions_first(reversals), Author("undo", origin=Origin.UNDO))
        if conflicts:
            raise Stopped(f"Could not put back {listed(conflicts)}: a link now stands in the way. The rest is undone.")
        return paths


def _deletions_first(changes: Iterable[Change]) -> list[Change]:
    """A file may have to make way for a folder of the same name, or a folder for a file."""
    return sorted(changes, key=lambda change: change.after is not None)
