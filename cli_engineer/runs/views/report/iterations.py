"""What the report shows of each iteration: its plan, its diffs, and the attempt before it, which was its cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cli_engineer.artifacts.diffs import readable_diff
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.attempt import Attempt
from cli_engineer.core.records.files import Change
from cli_engineer.core.text import clip
from cli_engineer.events import ArtifactEvent, IterationCompleted, IterationStarted, PlanCreated, StepCompleted
from cli_engineer.runs.views.report.graph import PlanGraph, plan_graph
from cli_engineer.runs.views.trace import SpanNode
from cli_engineer.workspace.file_kinds import is_machine_made

_MOST_DIFFS = 200
_LONGEST_DIFF = 60_000
_STYLES_BY_FIRST_CHARACTER = {"+": "added", "-": "removed", "@": "dim"}


class DiffLine(NamedTuple):
    """A line of a diff, and its CSS class."""

    text: str
    style: str


@dataclass(frozen=True)
class FileDiff:
    """What an iteration did to one file."""

    path: str
    lines: list[DiffLine]

    def count(self, style: str) -> int:
        return sum(line.style == style for line in self.lines)


@dataclass(frozen=True)
class IterationView:
    """One iteration's section of the page."""

    number: int
    outcome: str
    graph: PlanGraph | None
    previous: Attempt | None
    diffs: list[FileDiff]


def iterations(root: SpanNode, store: VersionStore) -> list[IterationView]:
    views: list[IterationView] = []
    previous = None
    for node in root.children:
        happened = sorted(node.all_events(), key=lambda event: event.time)
        if not any(isinstance(event, IterationStarted | PlanCreated) for event in happened):
            continue
        attempt = next((event.attempt for event in happened if isinstance(event, IterationCompleted)), None)
        diffs = [_diff(change, store) for change in _net_changes(happened)[:_MOST_DIFFS]]
        views.append(IterationView(len(views) + 1, _outcome(attempt), _graph(happened), previous, diffs))
        previous = attempt
    return views


def _outcome(attempt: Attempt | None) -> str:
    if attempt is None:
        return "unfinished"
    return "ready" if attempt.ready else "not ready"


def _graph(happened: Sequence[BaseEvent]) -> PlanGraph | None:
    plans = (event.plan for event in happened if isinstance(event, PlanCreated))
    plan = next((plan for plan in plans if not plan.blocked), None)
    if plan is None:
        return None
    results = [event.result for event in happened if isinstance(event, StepCompleted)]
    return plan_graph(plan, {result.step.id: result.state.value for result in results})


def _net_changes(happened: Sequence[BaseEvent]) -> list[Change]:
    changes: dict[str, Change] = {}
    for event in happened:
        if isinstance(event, ArtifactEvent):
            first = changes.get(event.path, event)
            changes[event.path] = Change(path=event.path, before=first.before, after=event.after)
    return list(changes.values())


def _diff(change: Change, store: VersionStore) -> FileDiff:
    if is_machine_made(change.path):
        return FileDiff(change.path, [DiffLine("(generated, and not shown)", "dim")])
    _old_name, _new_name, *lines = clip(readable_diff(change, store), _LONGEST_DIFF).split("\n")
    return FileDiff(change.path, [DiffLine(line, _STYLES_BY_FIRST_CHARACTER.get(line[:1], "same")) for line in lines])
