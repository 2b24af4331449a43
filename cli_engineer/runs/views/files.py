"""A stored run's files, to look at."""

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import EventBus
from cli_engineer.core.records.files import Origin
from cli_engineer.core.secrets import Secrets
from cli_engineer.events import ArtifactEvent
from cli_engineer.runs.folder import RunFolder
from cli_engineer.workspace.files import Workspace


def artifacts_of(folder: RunFolder, secrets: Secrets | None = None) -> ArtifactManager:
    """The run's files as it left them, whether or not it has been undone since. This is for reading only."""
    history = [event for event in folder.events_of(ArtifactEvent) if event.origin is not Origin.UNDO]
    return ArtifactManager(Workspace(folder.workspace, secrets), folder.path, EventBus(history=history))
