"""Puts back what a run changed, and nothing else."""

from cli_engineer.artifacts.manager import ArtifactManager, Author
from cli_engineer.core.bus import EventBus
from cli_engineer.core.records.files import Change
from cli_engineer.core.text import listed
from cli_engineer.errors import Stopped
from cli_engineer.events import TaskUndone
from cli_engineer.runs.folder import RunFolder, lock_workspace
from cli_engineer.runs.trust import require_trust
from cli_engineer.workspace.files import Workspace


def artifacts_of(folder: RunFolder) -> ArtifactManager:
    """The run's files as it left them, whether or not it has been undone since."""
    history = [event for event in folder.events() if not event.span.startswith("undo")]
    return ArtifactManager(Workspace(folder.workspace), folder.path, history)


def undo(folder: RunFolder, force: bool = False) -> list[str]:
    """All or nothing. With `force`, files changed since go back too, and their content is kept in the run's objects."""
    require_trust(folder, "workspace")
    with folder.lock(), lock_workspace(folder.workspace):
        bus = EventBus(folder.recorder(), folder.events())
        artifacts = ArtifactManager(Workspace(folder.workspace), folder.path, bus.history)
        pending = [change for change in artifacts.changes if not artifacts.holds(change.path, change.before)]
        theirs = {*artifacts.changed_since(), *artifacts.shared_with_user()} & {change.path for change in pending}
        if theirs and not force:
            advice = "Nothing was undone. Keep what you need from them, then use --force."
            raise Stopped(f"These may hold someone else's changes: {listed(sorted(theirs), 50)}. {advice}")
        for change in pending:  # find a damaged object before anything is touched
            if change.before:
                artifacts.objects.get(change.before.sha256)
        span = bus.span(f"undo:{len(bus.history)}")
        back = [Change(path=c.path, before=artifacts.keep(c.path), after=c.before) for c in pending]
        left = artifacts.land(span, sorted(back, key=lambda change: change.after is not None), Author("undo"))
        if left:
            raise Stopped(f"Could not put back {listed(left)}: a link now stands in the way. The rest is undone.")
        span.emit(TaskUndone())
        return [change.path for change in pending]
