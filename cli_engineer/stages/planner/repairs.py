"""Sends a failing check back to the step that caused it, with no new plan, for as long as that makes headway."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.attempt import Attempt
from cli_engineer.core.records.findings import Weight
from cli_engineer.core.records.plan import Plan, StepResult
from cli_engineer.core.text import fingerprint
from cli_engineer.loop import Planner
from cli_engineer.stages.threads import thread_of
from cli_engineer.workspace.file_kinds import is_test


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
    return repair.but(steps=steps) if steps else None


def _has_stalled(attempts: Sequence[Attempt]) -> bool:
    """Whether the latest attempt was a repair, and left the same failures or worse ones."""
    latest = attempts[-1]
    if latest.plan.repairs is None:
        return False
    if len(attempts) == 1:  # it was given as the first plan, and is about another run
        return True
    before = attempts[-2]
    is_worse = before.ready or latest.standing < before.standing
    return is_worse or _failures(latest) == _failures(before)


def _failures(attempt: Attempt) -> str:
    """A hash of what fails: the tests by name, and other checks by their output."""
    checks = [result.red or result.output for result in attempt.evidence.failing]
    return fingerprint(checks, [finding.message for finding in attempt.evidence.weighing(Weight.BLOCKS)])


def _suspects(writers: Sequence[StepResult], failed: Attempt) -> Sequence[StepResult]:
    """The steps whose code the failure mentions, or else those whose tests it does, or else the last."""
    outputs = [result.output for result in failed.evidence.failing]
    failure = "\n".join([*outputs, *map(str, failed.issues)])
    by_code = [
        done for done in writers if any(_is_mentioned(path, failure) for path in done.files if not is_test(path))
    ]
    by_tests = [done for done in writers if any(path in failure for path in done.files)]
    return by_code or by_tests or writers[-1:]


def _is_mentioned(path: str, failure: str) -> bool:
    """`calc.py` is also mentioned by `test_calc.py` and `calc.test.js`."""
    file = PurePosixPath(path)
    return any(name in failure for name in (file.name, f"{file.stem}_test", f"{file.stem}.test", f"{file.stem}.spec"))
