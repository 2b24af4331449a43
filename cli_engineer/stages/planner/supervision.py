"""The user's say in a plan, and the repairs that need none, which send a failure or a gap back to its step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from cli_engineer.core.iteration import Attempt, IterationContext
from cli_engineer.core.records.findings import Weight
from cli_engineer.core.records.plan import Plan, StepResult
from cli_engineer.core.text import fingerprint, one_line
from cli_engineer.errors import Stopped
from cli_engineer.events import Notice
from cli_engineer.loop import Planner
from cli_engineer.stages.kit import thread_of
from cli_engineer.workspace.paths import is_test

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


class RepairsFirst:
    """Wraps a planner, and asks it only when there is more to decide than who fixes a failure."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner

    def plan(self, context: IterationContext) -> Plan:
        return _repair(context) or self._planner.plan(context)


def _repair(context: IterationContext) -> Plan | None:
    previous = context.previous
    if previous is None or context.comments or context.is_steered or context.was_blocked or context.repeats:
        return None
    only_the_checks_object = previous.review is None and all(result.is_done for result in previous.steps)
    if not only_the_checks_object or _has_stalled(context.attempts):
        return None

    planned_in = previous.plan.repairs or previous.number
    repair = previous.plan.but(repairs=planned_in)
    writers = [result for result in context.attempts[planned_in - 1].steps if result.files]
    # Of two steps in one conversation, the later knows all that the earlier did.
    by_thread = {thread_of(result.step.id, repair, context): result for result in _suspects(writers, previous)}
    steps = [result.step.but(files=result.files, depends_on=()) for result in by_thread.values()]
    if previous.wants_tests:  # one writer is told of all the gaps, and two would write the same test
        steps = steps[-1:]
    return repair.but(steps=steps) if steps else None


def _has_stalled(attempts: Sequence[Attempt]) -> bool:
    """Whether the latest attempt was a repair, and left the same failures or worse ones."""
    latest = attempts[-1]
    if latest.plan.repairs is None or latest.wants_tests:
        return False
    if len(attempts) == 1:  # it was given as the first plan, and is about another run
        return True
    before = attempts[-2]
    if before.wants_tests:  # a new test fails, and its writer has not seen that yet
        return False
    return latest.standing < before.standing or _failures(latest) == _failures(before)


def _failures(attempt: Attempt) -> str:
    """A hash of what fails: the tests by name, and other checks by their output."""
    checks = [result.red or result.output for result in attempt.evidence.failing]
    return fingerprint(checks, [finding.message for finding in attempt.evidence.weighing(Weight.BLOCKS)])


def _suspects(writers: Sequence[StepResult], failed: Attempt) -> Sequence[StepResult]:
    """The steps whose code the failure mentions, or else those whose tests it does, or else the last."""
    outputs = [result.output for result in failed.evidence.failing]
    gaps = [finding.message for finding in failed.evidence.missing_evidence] if failed.wants_tests else []
    failure = "\n".join([*outputs, *map(str, failed.issues), *gaps])
    by_code = [
        done for done in writers if any(_is_mentioned(path, failure) for path in done.files if not is_test(path))
    ]
    by_tests = [done for done in writers if any(path in failure for path in done.files)]
    return by_code or by_tests or writers[-1:]


def _is_mentioned(path: str, failure: str) -> bool:
    """`calc.py` is also mentioned by `test_calc.py` and `calc.test.js`."""
    file = PurePosixPath(path)
    return any(name in failure for name in (file.name, f"{file.stem}_test", f"{file.stem}.test", f"{file.stem}.spec"))
