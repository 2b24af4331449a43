"""The ArtifactManager: the one way in which a run's files are written, recorded and put back."""

from pathlib import Path

from cli_engineer.artifacts.changelog import Applier, Author, ChangeLog
from cli_engineer.artifacts.diffs import readable_diff
from cli_engineer.artifacts.edits import blocks
from cli_engineer.artifacts.edits.validation import BlockValidator
from cli_engineer.artifacts.kept_changes import KeptChanges
from cli_engineer.artifacts.scenarios import Scenarios
from cli_engineer.artifacts.undo import Ownership, Restorer, SetAside, Undoer
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import EventBus
from cli_engineer.core.records.files import Rejection
from cli_engineer.events import ArtifactEvent
from cli_engineer.workspace.files import Workspace


class ArtifactManager:
    """Wires up the parts that handle one workspace's files. Its three methods are public API; the parts are not."""

    def __init__(self, workspace: str | Path | Workspace, folder: str | Path, bus: EventBus | None = None) -> None:
        """`folder` gets manifest.json and the stored versions. Changes that `bus` has on record count as made."""
        self.workspace = workspace if isinstance(workspace, Workspace) else Workspace(Path(workspace))
        self.bus = bus or EventBus()
        self.folder = Path(folder).absolute()
        self.store = VersionStore(self.workspace, self.folder / "objects")
        self.log = ChangeLog(self.workspace, self.folder / "manifest.json", self.bus.all(ArtifactEvent))
        self.applier = Applier(self.workspace, self.store, self.log)
        self.ownership = Ownership(self.workspace, self.log, self.bus)
        self.set_aside = SetAside(self.workspace, self.store, self.folder)
        self.restorer = Restorer(self.log, self.applier, self.ownership, self.set_aside)
        self.scenarios = Scenarios(self.workspace, self.folder, self.bus)
        self.kept = KeptChanges(self.workspace, self.bus, self.folder)
        self.undoer = Undoer(self.workspace, self.store, self.log, self.ownership, self.restorer, self.kept)

    def apply(self, text: str) -> list[Rejection]:
        """Validate and apply the `<artifact>` blocks in the text. Returns the files that were not written, and why."""
        span = self.bus.span().child("apply", len(self.bus.history))
        validator = BlockValidator(self.workspace, self.store, notice=span.notice)
        checked = span.emit(validator.validate(blocks.parse(text).blocks))
        conflicts = self.applier.apply_reply(span, checked.changes, Author("apply"))
        changed_meanwhile = [Rejection(path=path, reason="Someone else has just changed it.") for path in conflicts]
        return [*checked.rejections, *changed_meanwhile]

    def diff(self) -> str:
        """All that has changed so far, as a unified diff for reading."""
        return "\n".join(readable_diff(change, self.store) for change in self.log.changes)

    def undo(self, force: bool = False) -> list[str]:
        """Put back every changed file, and return their paths. Without `force`, raises if one was edited since."""
        return self.undoer.undo(self.bus.span(f"undo:{len(self.bus.history)}"), force).put_back
