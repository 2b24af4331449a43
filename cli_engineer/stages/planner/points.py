"""The points of a request that is written as a list. In a new project, each has to become a requirement."""

import re

from cli_engineer.core.records.plan import Plan, Requirement
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import CODE_BLOCK

_POINT = re.compile(r"^( {0,3})(?:\d{1,3}[.)]|[-*•]) +(?:\[[ x]\] +)?(\S.*(?:\n {2,}(?!\d+[.)] |[-*•] )\S.*)*)", re.M)
_FEWEST_POINTS = 3


def points_of(task: Task) -> list[str]:
    """Only the outermost, since those under them are their details."""
    found = _POINT.findall(CODE_BLOCK.sub("", task.description)) if task.from_scratch else []
    outermost = min((indent for indent, _ in found), default="")
    points = [" ".join(text.split()) for indent, text in found if indent == outermost]
    return points if len(points) >= _FEWEST_POINTS else []


def with_the_points(plan: Plan, points: list[str]) -> Plan:
    """For a plan that has no requirements. Nobody has said which of these a test could show, so none needs one."""
    if plan.requirements or plan.blocked:
        return plan
    requirements = [Requirement(id=f"R{number}", text=text, testable=False) for number, text in enumerate(points, 1)]
    return plan.but(requirements=requirements)
