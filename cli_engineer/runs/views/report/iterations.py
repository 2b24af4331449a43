"""What the report shows of each iteration: its plan, its diffs, and the attempt before it, which was its cause."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.iteration import Attempt
from cli_engineer.core.records.plan import Plan, Step
from cli_engineer.core.text import one_line
from cli_engineer.events import IterationCompleted, IterationStarted, PlanCreated, StepCompleted
from cli_engineer.runs.views.report.diffs import FileDiff, diffs_of
from cli_engineer.runs.views.trace import SpanNode

# In pixels.
_BOX_WIDTH = 250
_BOX_HEIGHT = 58
_COLUMN_GAP = 50
_ROW_GAP = 14
_MARGIN = 2


@dataclass(frozen=True)
class Box:
    """One step, with the position of its top left corner."""

    step: Step
    state: str
    x: int
    y: int
    width: int = _BOX_WIDTH
    height: int = _BOX_HEIGHT

    @property
    def heading(self) -> str:
        return one_line(f"{self.step.id} · {self.step.category.replace('_', ' ')} · {self.state}", 38)

    @property
    def caption(self) -> str:
        return one_line(self.step.description, 34)


@dataclass(frozen=True)
class PlanGraph:
    """The boxes, and the SVG paths of the lines between them."""

    boxes: list[Box]
    edges: list[str]
    width: int
    height: int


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
        attempt = next((event.attempt for event in happened[::-1] if isinstance(event, IterationCompleted)), None)
        diffs = diffs_of(happened, store)
        views.append(IterationView(len(views) + 1, _outcome(attempt), _graph(happened), previous, diffs))
        previous = attempt
    return views


def _outcome(attempt: Attempt | None) -> str:
    if attempt is None:
        return "unfinished"
    if attempt.wants_tests:
        return "sent back for tests"
    if attempt.is_approved and not attempt.ready:
        return attempt.evidence.verdict
    return "ready" if attempt.ready else "not ready"


def _graph(happened: Sequence[BaseEvent]) -> PlanGraph | None:
    plans = (event.plan for event in happened if isinstance(event, PlanCreated))
    plan = next((plan for plan in plans if not plan.blocked), None)
    if plan is None:
        return None
    results = [event.result for event in happened if isinstance(event, StepCompleted)]
    return _plan_graph(plan, {result.step.id: result.state.value for result in results})


def _plan_graph(plan: Plan, states: Mapping[str, str]) -> PlanGraph:
    """`states` says how each step ended, by its id."""
    columns = _columns(plan)
    rows_filled = Counter[int]()
    boxes = {}
    for step in plan.steps:
        column = columns[step.id]
        x = _MARGIN + column * (_BOX_WIDTH + _COLUMN_GAP)
        y = _MARGIN + rows_filled[column] * (_BOX_HEIGHT + _ROW_GAP)
        boxes[step.id] = Box(step, states.get(step.id, "planned"), x, y)
        rows_filled[column] += 1
    return PlanGraph(
        boxes=list(boxes.values()),
        edges=[_edge(boxes[needed], boxes[step.id]) for step in plan.steps for needed in step.depends_on],
        width=max((box.x for box in boxes.values()), default=0) + _BOX_WIDTH + _MARGIN,
        height=max((box.y for box in boxes.values()), default=0) + _BOX_HEIGHT + _MARGIN,
    )


def _columns(plan: Plan) -> dict[str, int]:
    dependencies = {step.id: step.depends_on for step in plan.steps}
    columns: dict[str, int] = {}
    for step_id in TopologicalSorter(dependencies).static_order():
        columns[step_id] = max((columns[needed] + 1 for needed in dependencies[step_id]), default=0)
    return columns


def _edge(source: Box, target: Box) -> str:
    """A curve from the right side of one box to the left side of the other."""
    start_y = source.y + _BOX_HEIGHT // 2
    end_y = target.y + _BOX_HEIGHT // 2
    bend_x = target.x - _COLUMN_GAP // 2
    return f"M{source.x + _BOX_WIDTH},{start_y} C{bend_x},{start_y} {bend_x},{end_y} {target.x},{end_y}"
