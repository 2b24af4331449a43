"""What a small model writes again after a failed iteration: its code, its tests, or both."""

from collections.abc import Sequence

from cli_engineer.core.records.attempt import Attempt
from cli_engineer.core.records.checks import Source
from cli_engineer.core.records.plan import Category, Plan, Step


def retry_plan(attempts: Sequence[Attempt]) -> Plan:
    """The part that is likelier to have gone wrong, of the first plan or the first since the user last steered."""
    everything = next((attempt.plan for attempt in reversed(attempts) if attempt.plan.supersedes), attempts[0].plan)
    latest = attempts[-1]
    code_steps = [step for step in everything.steps if step.category is not Category.TESTING]
    test_steps = [step for step in everything.steps if step.category is Category.TESTING]
    if not code_steps or not test_steps or not all(result.is_done for result in latest.steps):
        return everything

    code_only = everything.but(steps=code_steps)
    tests_only = everything.but(steps=[on_its_own(step) for step in test_steps])

    failing = latest.evidence.failing
    if not failing or any(result.check.source is not Source.MODEL for result in failing):
        return code_only  # something other than the model's own tests finds fault with it
    if any(result.check.source is Source.REQUEST for result in latest.evidence.checks):
        return tests_only  # the code meets the user's own examples

    # There is no telling which is wrong, so they take turns. If some tests pass, the code is the likelier to be right.
    turns = [tests_only, code_only, everything] if failing[0].green else [code_only, tests_only, everything]
    return turns[(len(attempts) - 1) % len(turns)]


def on_its_own(tests_step: Step) -> Step:
    """For code that is there already, which the step is shown but does not wait for."""
    return tests_step.but(depends_on=(), files=(*tests_step.files, *tests_step.depends_on))
