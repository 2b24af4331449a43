"""Writes changes to the workspace, but never over what someone else has saved meanwhile."""

import threading
from collections.abc import Sequence

from cli_engineer.artifacts.changelog import Author, ChangeLog
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Change
from cli_engineer.workspace.files import Workspace


class Applier:
    """Applies changes: puts each on disk and records it. Applying the same changes again after a crash is safe."""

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
        try:
            return [change.path for change in due if not self._apply(span, change, author)]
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

    def _apply(self, span: Span, change: Change, author: Author) -> bool:
        with self._lock:
            if self._workspace.holds(change.path, change.before):
                self._store.check_out(self._workspace.root, change.path, change.after)
            elif not self._workspace.holds(change.path, change.after):
                return False
            elif self._log.has(change):  # as recovery after a crash has just recorded it
                return True
            self._log.emit(span, change, author)
            return True
