"""Goes back to earlier versions of files, and first sets aside whatever that would wipe out."""

from collections.abc import Iterator, Sequence

from cli_engineer.artifacts.changelog import Author, ChangeLog
from cli_engineer.artifacts.landing import Applier
from cli_engineer.artifacts.ownership import Ownership
from cli_engineer.artifacts.set_aside import SetAside
from cli_engineer.core.bus import Span
from cli_engineer.core.records.files import Change, FileStates, Origin, Version


class Restorer:
    """Goes back by applying further changes, so that going back is recorded like any other write."""

    def __init__(self, log: ChangeLog, applier: Applier, ownership: Ownership, set_aside: SetAside) -> None:
        self._log = log
        self._applier = applier
        self._ownership = ownership
        self._set_aside = set_aside

    def restore(self, span: Span, state: FileStates, iteration: int = 0) -> None:
        """Return to a state that the run had before, except for files that someone else has changed."""
        changes = [
            Change(path=net.path, before=net.after, after=state.get(net.path, net.before))
            for net in self._log.net_changes
            if not self._ownership.is_shared(net.path)
        ]
        self.reverse(span, changes, Author("restore", iteration, Origin.RESTORE))

    def reverse(self, span: Span, reversals: Sequence[Change], author: Author) -> list[str]:
        """Apply changes that lead back. Returns the paths that could not be written."""
        reversals = [change for change in reversals if change.before != change.after]
        self._set_aside.keep(span, self._possibly_the_users(reversals))
        return self._applier.apply(span, reversals, author)

    def _possibly_the_users(self, reversals: Sequence[Change]) -> Iterator[tuple[str, Version]]:
        """The versions that these files have had since the run began, except those known to be the run's alone."""
        blocks = self._ownership.written_as_blocks()
        for reversal in reversals:
            path = reversal.path
            history = self._log.history_of(path)
            is_shared = self._ownership.is_shared(path)
            original = history[0].before if history else None
            replaced = [event.before for event in (*self._log.unclaimed_history_of(path), *history)]
            for version in dict.fromkeys([reversal.before, *replaced]):
                is_ours = (path, version) in blocks and not is_shared
                if version and version not in (original, reversal.after) and not is_ours:
                    yield path, version
