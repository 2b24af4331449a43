"""What a chat has changed, over all its edits and runs."""

from collections.abc import Sequence
from functools import cache

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.files import Change, FileStates
from cli_engineer.events import UnkeptFilesChanged
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.views.files import artifacts_of
from cli_engineer.runs.views.overview import Overview, RunState
from cli_engineer.workspace.files import Workspace


def latest_to_undo(runs: Sequence[RunFolder]) -> RunFolder | None:
    return next(filter(_has_changes_in_force, reversed(runs)), None)


def uncommitted_changes(runs: Sequence[RunFolder], workspace: Workspace, store: VersionStore) -> list[Change]:
    """From each file as the chat found it, to the file as it is now. `store` is given both versions.

    What has been committed is settled, so a change counts only if no commit has touched its file since.
    """

    @cache
    def committed_at(path: str) -> int:
        return workspace.git.last_committed(path) if workspace.git else 0

    as_found: FileStates = {}
    for run in filter(_has_changes_in_force, runs):
        theirs = artifacts_of(run)
        for change in theirs.log.changes if theirs.workspace.root == workspace.root else ():
            written_at = theirs.log.history_of(change.path)[-1].time
            if change.path not in as_found and written_at >= committed_at(change.path):
                as_found[change.path] = change.before
                store.objects.put(theirs.store.content(change.before))

    return store.changes_since(as_found)


def _has_changes_in_force(run: RunFolder) -> bool:
    """One that was killed may have changed more than it has recorded, which an undo finds out."""
    overview = Overview.of(run)
    if overview.status is RunState.UNDONE:
        return False
    has_renamed = any(event.moved for event in run.events_of(UnkeptFilesChanged))
    return overview.status is RunState.UNFINISHED or bool(overview.files) or has_renamed
