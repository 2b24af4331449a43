"""What a change is meant to do, as far as that decides how it is judged."""

from collections.abc import Sequence
from dataclasses import dataclass

from cli_engineer.core.records.checks import Check
from cli_engineer.core.records.plan import Expect, Plan, Requirement
from cli_engineer.core.records.running import Start


@dataclass(frozen=True, kw_only=True)
class Intent:
    """It comes from the plan and the settings, or from the flags of `verify`."""

    expect: Expect = Expect.NEW_BEHAVIOUR
    must_pass: tuple[str, ...] | None = None
    """The red tests that are the task. None if nobody has said which they are."""
    requirements: tuple[Requirement, ...] = ()
    checks: tuple[Check, ...] = ()
    """The user's, which replace the project's own, and the plan's and the request's, which run beside them."""
    start: Start | None = None
    allow_test_changes: bool = False
    request: str | None = None
    """None for a change that is judged without knowing what was asked for."""


def declared_in(plans: Sequence[Plan]) -> Intent:
    """The first plan that writes sets the bar. A later one, made in sight of the failures, can only raise it.

    It may correct the way to start the project, but not drop it. Only the user can have the bar set afresh.
    """
    plans = plans[max((index for index, plan in enumerate(plans) if plan.supersedes), default=0) :]
    writing = [plan for plan in plans if not plan.only_reads] or list(plans)
    must_pass = writing[0].must_pass
    if added := [name for plan in writing[1:] for name in plan.must_pass or ()]:
        must_pass = tuple(dict.fromkeys([*(must_pass or ()), *added]))
    requirements: dict[str, Requirement] = {}
    for plan in plans:
        for requirement in plan.requirements:
            requirements.setdefault(requirement.id, requirement)
    return Intent(
        expect=writing[0].expect or Expect.NEW_BEHAVIOUR,
        must_pass=must_pass,
        requirements=tuple(requirements.values()),
        start=next((plan.start for plan in reversed(plans) if plan.start), None),
    )
