"""The diffs of the report: of an iteration, and of the whole change with what the tests say about each line."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from cli_engineer.artifacts.diffs import readable_diff, with_new_numbers
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.files import Change
from cli_engineer.core.records.lines import ChangedLine, LineStatus
from cli_engineer.events import ArtifactEvent
from cli_engineer.workspace.paths import is_machine_made

_MOST_DIFFS = 200
_MOST_LINES = 2000
_LONGEST_LINE = 500
_CONTEXT = 3
_STYLES_BY_FIRST_CHARACTER = {"+": "added", "-": "removed", "@": "dim"}


class DiffLine(NamedTuple):
    """A line of a diff, and its CSS class."""

    text: str
    style: str
    number: int | None = None
    judged: ChangedLine | None = None


@dataclass(frozen=True)
class FileDiff:
    """What was done to one file."""

    path: str
    all_lines: list[DiffLine]

    @property
    def lines(self) -> list[DiffLine]:
        left_out = len(self.all_lines) - _MOST_LINES
        ending = [DiffLine(f"({left_out:,} more lines)", "dim")] if left_out > 0 else []
        return [*self.all_lines[:_MOST_LINES], *ending]

    def count(self, style: str) -> int:
        return sum(line.style == style for line in self.all_lines)

    @property
    def tested(self) -> int:
        return sum(line.judged.status is LineStatus.TESTED for line in self.all_lines if line.judged)

    @property
    def passages_to_read(self) -> list[list[DiffLine]]:
        """Each line that the tests do not hold, with a few around it."""
        to_read = [index for index, line in enumerate(self.all_lines) if line.judged and line.judged.why]
        shown = {near for index in to_read for near in range(index - _CONTEXT, index + _CONTEXT + 1)}
        runs = groupby(enumerate(self.all_lines), lambda entry: entry[0] in shown and entry[1].style != "dim")
        passages = [[line for _, line in run] for is_shown, run in runs if is_shown]
        return [lines for lines in passages if any(line.judged and line.judged.why for line in lines)]


def diffs_of(happened: Sequence[BaseEvent], store: VersionStore, judged: Sequence[ChangedLine] = ()) -> list[FileDiff]:
    """Of all that these events have changed. Files with judged lines come first."""
    with_logic = {line.path for line in judged}
    changes = sorted(_net_changes(happened), key=lambda change: change.path not in with_logic)
    return [_diff(change, store, judged) for change in changes[:_MOST_DIFFS]]


def _net_changes(happened: Sequence[BaseEvent]) -> list[Change]:
    changes: dict[str, Change] = {}
    for event in sorted(happened, key=lambda event: event.time):
        if isinstance(event, ArtifactEvent):
            first = changes.get(event.path, event)
            changes[event.path] = Change(path=event.path, before=first.before, after=event.after)
    return [change for change in changes.values() if change.before != change.after]


def _diff(change: Change, store: VersionStore, judged: Sequence[ChangedLine]) -> FileDiff:
    if is_machine_made(change.path):
        return FileDiff(change.path, [DiffLine("(generated, and not shown)", "dim")])
    by_number: dict[int | None, ChangedLine] = {line.line: line for line in judged if line.path == change.path}
    _old_name, _new_name, *texts = readable_diff(change, store).split("\n")
    lines = [
        DiffLine(text[:_LONGEST_LINE], _STYLES_BY_FIRST_CHARACTER.get(text[:1], "same"), number, by_number.get(number))
        for text, number in with_new_numbers(texts)
    ]
    return FileDiff(change.path, lines)
