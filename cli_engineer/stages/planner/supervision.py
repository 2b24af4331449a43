"""The user's say in the plan: one that they gave beforehand, and their confirmation of each."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.text import one_line
from cli_engineer.errors import Stopped
from cli_engineer.events import Notice
from cli_engineer.loop import Planner

Confirm = Callable[[Plan], Plan | str]
"""Shows a person the plan. Returns it, edited or not, or a comment for the planner. Raises Stopped to refuse it."""


class NoUsablePlan(Stopped):
    """The model kept answering with something that is no valid plan."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"No usable plan: {one_line(reason, 300)} Resume with another --planner-model.")


class SupervisedPlanner:
    """Wraps a planner, and asks it only where no plan was given, and again after each of the user's comments."""

    def __init__(self, planner: Planner, given: Mapping[int, Plan], confirm: Confirm | None) -> None:
        """`given` holds the plans to use instead of making them, by iteration."""
        self._planner = planner
        self._given = given
        self._confirm = confirm

    def plan(self, context: IterationContext) -> Plan:
        span = context.span
        # The only notice in this span is the one below. Its replies would fail again, so a resume asks afresh.
        while span.recorded(Notice):
            span = span.child("again")
        try:
            return self._agreed_plan(context.at(span))
        except NoUsablePlan:
            span.notice("The planner gave no usable plan.")
            raise

    def _agreed_plan(self, context: IterationContext) -> Plan:
        plan = self._given.get(context.number) or self._planner.plan(context)
        if self._confirm is None or plan.blocked:
            return plan
        comments: list[str] = []
        while isinstance(answer := self._confirm(plan), str):
            comments.append(f"You proposed: {plan.model_dump_json()}\nThe user said: {answer}")
            draft = context.span.child("draft", len(comments))
            plan = self._planner.plan(replace(context, span=draft, comments=tuple(comments)))
        return answer
