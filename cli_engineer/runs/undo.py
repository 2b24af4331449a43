"""Takes a stored run back, and first brings its record up to date with what a killed process had done."""

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.undo import Undone
from cli_engineer.artifacts.watcher import Watcher
from cli_engineer.core.bus import EventBus, Span
from cli_engineer.core.storage import remove_scratch_files
from cli_engineer.events import BlocksChecked, SnapshotTaken, TaskResumed, TaskUndone
from cli_engineer.runs.delivery.branching import take_back_the_commit
from cli_engineer.runs.store import migrations
from cli_engineer.runs.store.folder import RunFolder, lock_workspace, require_trust
from cli_engineer.workspace.copies import remove_abandoned_folders
from cli_engineer.workspace.paths import on_disk


def undo(folder: RunFolder, force: bool = False) -> Undone:
    """Put back what the run changed, and nothing else."""
    require_trust(folder, only="workspace")
    with folder.lock():
        remove_abandoned_folders()
        bus = EventBus(folder.recorder(), folder.events())
        if folder.start.task.works_in_a_copy:
            undone = take_back_the_commit(folder)
        else:
            undone = _put_back_the_files(folder, bus, force)
        bus.span(f"undo:{len(bus.history)}").emit(TaskUndone())
        return undone


def _put_back_the_files(folder: RunFolder, bus: EventBus, force: bool) -> Undone:
    with lock_workspace(folder.workspace):
        artifacts = ArtifactManager(folder.workspace, folder.path, bus)
        recover(artifacts)
        return artifacts.undoer.undo(bus.span(f"undo:{len(bus.history)}"), force)


def recover(artifacts: ArtifactManager) -> None:
    """Call this with the workspace locked, before anything else looks at a stopped run's files."""
    watcher = Watcher(artifacts)
    for taken in artifacts.bus.all(SnapshotTaken):
        if snapshot := migrations.unfinished_snapshot(taken, artifacts, watcher.copies):
            watcher.catch_up_with(taken, snapshot, artifacts.store.objects.path(taken.sha256))
    watcher.catch_up()
    for checked in _since_the_last_recovery(artifacts):
        _record_what_was_applied(artifacts, checked)

    paths = [change.path for checked in artifacts.bus.all(BlocksChecked) for change in checked.changes]
    paths += [change.path for change in (*artifacts.log.net_changes, *artifacts.log.unclaimed)]
    for folder in {(artifacts.workspace.root / on_disk(path)).parent for path in paths}:
        remove_scratch_files(folder)


def restore_a_fresh_copy(artifacts: ArtifactManager) -> None:
    """Give a working copy that has been made again the run's changes. What a cut-off command did went with the old."""
    Watcher(artifacts).forget()
    artifacts.store.lay_out(artifacts.log.state)


def _since_the_last_recovery(artifacts: ArtifactManager) -> list[BlocksChecked]:
    found: list[BlocksChecked] = []
    for event in artifacts.bus.history:
        if isinstance(event, TaskResumed | TaskUndone):
            found.clear()
        elif isinstance(event, BlocksChecked):
            found.append(event)
    return found


def _record_what_was_applied(artifacts: ArtifactManager, checked: BlocksChecked) -> None:
    """A file is written before its event is, so a kill can come between the two."""
    span = Span(artifacts.bus, checked.span, checked.parent)
    holds = artifacts.workspace.holds
    for change in checked.changes:
        history = artifacts.log.history_of(change.path)
        was_recorded_or_overtaken = bool(history) and history[-1].time >= checked.time
        if was_recorded_or_overtaken or holds(change.path, change.before):
            continue
        if holds(change.path, change.after):
            artifacts.log.record(span, [change], Author(checked.step, checked.iteration))
        elif change.before:  # it may have been applied, and been edited since
            artifacts.set_aside.keep_stranded(span, {change.path: change.before})
