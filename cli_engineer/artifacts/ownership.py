"""Tells which of a run's files also hold someone else's work."""

from itertools import pairwise

from cli_engineer.artifacts.changelog import ChangeLog
from cli_engineer.core.records.files import Origin
from cli_engineer.core.records.task import is_documentation
from cli_engineer.events import ArtifactEvent
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.file_kinds import is_machine_made
from cli_engineer.workspace.files import Workspace

_LEFT_BY_TESTS = (".log", ".db", ".sqlite", ".sqlite3", ".xml")


class Ownership:
    """Compares the change log with the disk, and each write with the one before it."""

    def __init__(self, workspace: Workspace, log: ChangeLog) -> None:
        self._workspace = workspace
        self._log = log

    def changed_since(self) -> list[str]:
        """The run's files that are no longer as it left them."""
        return [path for path, version in self._log.state.items() if not self._workspace.holds(path, version)]

    def shared_with_user(self) -> list[str]:
        """The run's files that someone else changed between two of its writes, or may have while a check ran."""
        shared = []
        for path in self._log.state:
            events = self._log.history_of(path)
            has_a_gap = any(earlier.after != later.before for earlier, later in pairwise(events))
            if has_a_gap or _may_be_the_users(events[0]):
                shared.append(path)
        return shared

    def is_by_checks_alone(self, path: str) -> bool:
        return all(event.origin is Origin.CHECK for event in self._log.history_of(path))


def _may_be_the_users(event: ArtifactEvent) -> bool:
    """People go on working while a suite runs, and suites seldom write source files or change what was there."""
    if event.origin is not Origin.CHECK or is_machine_made(event.path) or event.path.endswith(_LEFT_BY_TESTS):
        return False
    return event.before is not None or is_source_code(event.path) or is_documentation(event.path)
