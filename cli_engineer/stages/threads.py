"""Which conversation a step carries on."""

from graphlib import TopologicalSorter

from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.plan import Plan

MAIN_THREAD = "main"
"""The planner's, and that of every step which runs alone."""


def thread_of(step_id: str, plan: Plan, context: IterationContext) -> str:
    """A step that may run beside another has a thread of its own, which its repairs carry on."""
    iteration = context.number
    if plan.repairs and plan.repairs <= len(context.attempts):
        iteration = plan.repairs
        plan = context.attempts[iteration - 1].plan
    before = _steps_before_each(plan)
    others = before.keys() - {step_id}
    if all(other in before.get(step_id, ()) or step_id in before[other] for other in others):
        return MAIN_THREAD
    return f"{iteration}/{step_id}"


def _steps_before_each(plan: Plan) -> dict[str, set[str]]:
    needs = {step.id: step.depends_on for step in plan.steps}
    before: dict[str, set[str]] = {}
    for step_id in TopologicalSorter(needs).static_order():
        before[step_id] = set(needs[step_id]).union(*(before[needed] for needed in needs[step_id]))
    return before
