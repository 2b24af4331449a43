"""Takes a stored run back."""

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.undoing import Undone
from cli_engineer.core.bus import EventBus
from cli_engineer.events import TaskUndone
from cli_engineer.runs.branching import take_back_the_commit
from cli_engineer.runs.folder import RunFolder, lock_workspace
from cli_engineer.runs.recovery import recover
from cli_engineer.runs.trust import require_trust
from cli_engineer.workspace.temporary import remove_abandoned_folders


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
