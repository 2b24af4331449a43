"""Writes changes to the workspace, but never over what someone else has saved meanwhile."""

import threading
from collections.abc import Sequence

from cli_engineer.artifacts.changelog import Author, ChangeLog
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Change
from cli_engineer.workspace.files import Workspace


class Lander:
    """Lands changes: puts each on disk and records it. Landing the same changes again after a crash is safe."""

    def __init__(self, workspace: Workspace, store: VersionStore, log: ChangeLog) -> None:
        self._workspace = workspace
        self._store = store
        self._log = log
        self._lock = threading.Lock()

    def land(self, span: Span, changes: Sequence[Change], author: Author) -> list[str]:
        """Returns the paths that were left alone, because they no longer held the version that the change replaces."""
        conflicts = []
        for change in changes:
            if change.before == change.after or self._log.was_recorded(span, change):
                continue
            with self._lock:
                if self._workspace.holds(change.path, change.before):
                    self._store.check_out(self._workspace.root, change.path, change.after)
                if self._workspace.holds(change.path, change.after):
                    self._log.record(span, [change], author)
                else:
                    conflicts.append(change.path)
        return conflicts
