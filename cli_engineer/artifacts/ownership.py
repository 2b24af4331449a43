"""Tells the run's work from anyone else's. When it is unclear whose a change is, it is the user's."""

from itertools import pairwise

from cli_engineer.artifacts.changelog import ChangeLog
from cli_engineer.core.bus import EventBus
from cli_engineer.core.records.files import Origin, Version
from cli_engineer.events import BlocksChecked
from cli_engineer.workspace.files import Workspace


class Ownership:
    """Compares the change log with the disk, and each write with the one before it."""

    def __init__(self, workspace: Workspace, log: ChangeLog, bus: EventBus) -> None:
        self._workspace = workspace
        self._log = log
        self._bus = bus

    def changed_since(self) -> list[str]:
        """The run's files that are no longer as it left them."""
        return self._workspace.differing_from(self._log.state)

    def shared_with_user(self) -> list[str]:
        """The run's files that someone else changed between two of its writes, or may have while a check ran."""
        return [path for path in self._log.state if self.is_shared(path)]

    def is_shared(self, path: str) -> bool:
        events = self._log.history_of(path)
        has_a_gap = any(earlier.after != later.before for earlier, later in pairwise(events))
        return has_a_gap or not all(map(self._log.is_the_runs, events))

    def is_by_checks_alone(self, path: str) -> bool:
        return all(event.origin is Origin.CHECK for event in self._log.history_of(path))

    def written_as_blocks(self) -> set[tuple[str, Version | None]]:
        """The versions that are the run's beyond doubt. What appears during a command could be anyone's."""
        return {(change.path, change.after) for checked in self._bus.all(BlocksChecked) for change in checked.changes}

    def paths_written_as_blocks(self) -> set[str]:
        return {path for path, _ in self.written_as_blocks()}
