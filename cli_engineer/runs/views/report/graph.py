"""A plan as a picture: each step stands to the right of those it depends on."""

from collections import Counter
from collections.abc import Mapping
from graphlib import TopologicalSorter

from cli_engineer.core.records.plan import Plan
from cli_engineer.core.text import one_line
from cli_engineer.runs.views.report.markup import Html, tag

_WIDTH, _HEIGHT, _ACROSS, _DOWN = 250, 58, 300, 72


def plan_graph(plan: Plan, states: Mapping[str, str]) -> Html:
    needs, columns = {step.id: step.depends_on for step in plan.steps}, dict[str, int]()
    for name in TopologicalSorter(needs).static_order():
        columns[name] = max((columns[needed] + 1 for needed in needs[name]), default=0)
    filled, places = Counter[int](), {}
    for name in needs:
        places[name] = (2 + columns[name] * _ACROSS, 2 + filled[columns[name]] * _DOWN)
        filled[columns[name]] += 1

    edges, boxes = [], []
    for step in plan.steps:
        x, y = places[step.id]
        for left, top in (places[needed] for needed in step.depends_on):
            start, middle = f"{left + _WIDTH},{top + _HEIGHT // 2}", x - (_ACROSS - _WIDTH) // 2
            edges.append(
                tag(
                    "path",
                    d=f"M{start} C{middle},{top + _HEIGHT // 2} {middle},{y + _HEIGHT // 2} {x},{y + _HEIGHT // 2}",
                )
            )
        state = states.get(step.id, "planned")
        boxes.append(
            tag(
                f"g.{state}",
                tag("title", f"{step.description}\nWhy: {step.why}\nFiles: {', '.join(step.files)}"),
                tag("rect", x=x, y=y, width=_WIDTH, height=_HEIGHT, rx=8),
                tag(
                    "text.dim",
                    one_line(f"{step.id} · {step.category.replace('_', ' ')} · {state}", 38),
                    x=x + 12,
                    y=y + 22,
                ),
                tag("text", one_line(step.description, 34), x=x + 12, y=y + 43),
            )
        )
    width, height = len(filled) * _ACROSS - 46, max(filled.values()) * _DOWN - 10
    return tag("div.graph", tag("svg", edges, boxes, viewBox=f"0 0 {width} {height}", width=width, role="img"))
