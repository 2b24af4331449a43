"""What the parts of an open chat share."""

from pathlib import Path

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.config.settings import Settings
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import BaseEvent, EventBus, Subscriber
from cli_engineer.core.records.usage import Usage
from cli_engineer.events import ChatRemembered
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs.chat.memory import ChatMemory
from cli_engineer.runs.export import home_of
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.hooks import Hooks
from cli_engineer.runs.trust import require_trust
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.roots import project_root
from cli_engineer.workspace.secret_files import guarded_workspace


class ChatState:
    """A chat's settings, models, events and memory, and the project and the runs that it is about."""

    def __init__(
        self,
        configuration: Configuration,
        hooks: Hooks,
        pool: ModelPool,
        folder: RunFolder,
        named_workspace: Path | None,
    ) -> None:
        self.configuration = configuration
        self.hooks = hooks
        self.pool = pool
        self.named_workspace = named_workspace
        self.spent_on_runs = Usage()

        here = guarded_workspace(named_workspace or Path.cwd(), configuration.credentials)
        self.store = VersionStore(here, folder.objects)
        """Holds the versions of the files that the latest edit or run has changed."""
        self._record = folder.recorder()
        self._copy: Subscriber | None = None
        self.bus = EventBus(self._journal, folder.events(ChatRemembered), here.secrets, hooks.steering.interrupted)
        for subscriber in hooks.subscribers:
            self.bus.subscribe(subscriber)
        self.memory = ChatMemory(self.bus)

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def project(self) -> Path:
        return self.followed_workspace() or project_root(Path.cwd())

    def workspace(self) -> Workspace:
        return guarded_workspace(self.project, self.configuration.credentials)

    def runs(self) -> list[RunFolder]:
        """The chat's runs and edits that have not been pruned, oldest first."""
        folders = [RunFolder(self.settings.artifacts / name) for name in self.memory.run_names]
        return [folder for folder in folders if folder.is_certainly_ours]

    def followed_workspace(self) -> Path | None:
        """The workspace that was named, or else the one of the latest run."""
        runs = self.runs()
        if self.named_workspace or not runs:
            return self.named_workspace
        require_trust(runs[-1], only="workspace")
        return home_of(runs[-1])

    def copy_events_to(self, journal: Subscriber | None, since: int | None = None) -> None:
        """Write them to a second journal too, beginning at this place in the history. None ends that."""
        self._copy = journal
        if journal and since is not None:
            for event in self.bus.history[since:]:
                journal(event)

    def _journal(self, event: BaseEvent) -> None:
        self._record(event)
        if self._copy:
            self._copy(event)
