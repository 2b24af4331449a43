"""Runs a check that was settled at the start, the user's or the project's own, and compares it with its baseline.

A result's `red` tests are those that failed, and it `blocks` if it keeps the work from being ready.
"""

from dataclasses import dataclass

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Phase, Source
from cli_engineer.core.text import listed
from cli_engineer.proof import old_failures
from cli_engineer.proof.names_of_tests import subject_of
from cli_engineer.proof.runner import CheckRunner
from cli_engineer.toolchains.registry import toolchains
from cli_engineer.workspace.file_kinds import is_test

SLOW_SUITE_SECONDS = 30


@dataclass(frozen=True)
class Judged:
    """A check's result as it is to count, and what the user and the reviewer should know about it."""

    result: CheckResult
    notes: tuple[str, ...] = ()


class SettledChecks:
    """Gives a failure the benefit of the doubt where it is due: it may be flaky, or older than the run."""

    def __init__(self, runner: CheckRunner, artifacts: ArtifactManager) -> None:
        self._runner = runner
        self._artifacts = artifacts

    def judge(self, context: IterationContext, number: int, check: Check, before: CheckResult | None) -> Judged:
        """`number` is the check's place among the iteration's checks, and `before` its baseline if it has one."""
        nearest = self._nearest_tests(before) if before else None
        if before and nearest:
            return self._judge_slow_suite(context, number, before, nearest)
        return self._judge_whole(context, number, check, before)

    def _judge_slow_suite(self, context: IterationContext, number: int, before: CheckResult, nearest: Check) -> Judged:
        """Run the nearest tests first, and the whole suite only if they give no reason to stop."""
        quick = self._runner.run(context.span, Phase.NEAREST, number, nearest, context.number)
        if _fails_clearly(quick, before):
            return Judged(quick)
        whole = self._judge_whole(context, number, before.check, before)
        if before.outcome is Outcome.TIMED_OUT and whole.result.outcome is Outcome.TIMED_OUT:
            note = f"The nearest tests pass, but `{before.check}` does not finish within `check_timeout`."
            return Judged(whole.result.but(outcome=Outcome.ALREADY_FAILING), (note,))
        return whole

    def _judge_whole(self, context: IterationContext, number: int, check: Check, before: CheckResult | None) -> Judged:
        now = self._runner.run(context.span, Phase.CHECK, number, check, context.number)
        notes: tuple[str, ...] = ()
        if now.outcome is Outcome.FAILED and not _has_failed_so_before(now, before, context):
            first = now
            now = self._runner.run(context.span, Phase.RERUN, number, check, context.number)
            notes = _flakiness(first, now)
        if before is None or check.source is not Source.PROJECT:
            return Judged(now, notes)
        compared = self._against_baseline(context, before, now)
        return Judged(compared.result, notes + compared.notes)

    def _nearest_tests(self, before: CheckResult) -> Check | None:
        """For a slow suite of the project's, a check that runs only the tests named after the changed files."""
        is_slow = before.seconds > SLOW_SUITE_SECONDS or before.outcome is Outcome.TIMED_OUT
        if not is_slow or before.check.source is not Source.PROJECT:
            return None
        subjects = {subject_of(path) for path in self._artifacts.log.state}
        files = [path for path in self._artifacts.workspace.listing() if is_test(path) and subject_of(path) in subjects]
        for toolchain in toolchains():
            if command := toolchain.tests.narrow(before.check.command, files):
                return before.check.but(command=command)
        return None

    def _against_baseline(self, context: IterationContext, before: CheckResult, now: CheckResult) -> Judged:
        task = context.task
        if now.outcome is Outcome.CANNOT_START and before.outcome is not Outcome.CANNOT_START:
            return Judged(now.but(outcome=Outcome.FAILED))  # the run has broken it
        if now.blocks and old_failures.lacks_a_dependency(task, before, now, self._artifacts.workspace.listing()):
            return Judged(now.but(outcome=Outcome.CANNOT_START))
        if not old_failures.fails_as_before(before, now):
            return Judged(now)
        if old_failures.unfixed_tests(task, before, now, changed=self._artifacts.log.state):
            return Judged(now)
        note = f"Failing before the run, and still failing: {listed(now.red, 20)}."
        return Judged(now.but(outcome=Outcome.ALREADY_FAILING), (note,))


def _fails_clearly(nearest: CheckResult, before: CheckResult) -> bool:
    """Whether the nearest tests fail in a way that makes it pointless to run the whole suite."""
    has_new_failures = not set(nearest.red) <= set(before.red)
    cannot_be_compared = Outcome.TIMED_OUT in (before.outcome, nearest.outcome)
    return has_new_failures or (nearest.blocks and cannot_be_compared)


def _has_failed_so_before(now: CheckResult, before: CheckResult | None, context: IterationContext) -> bool:
    """Whether all that fails now also failed at the start, or in the previous iteration."""
    earlier = list(context.previous.evidence.checks) if context.previous else []
    if before:
        earlier.append(before)
    return any(result.check == now.check and result.blocks and set(now.red) <= set(result.red) for result in earlier)


def _flakiness(first: CheckResult, second: CheckResult) -> tuple[str, ...]:
    if second.outcome is not Outcome.PASSED and not set(second.red) < set(first.red):
        return ()
    flaky = listed(sorted(set(first.red) - set(second.red))) or f"`{first.check}`"
    return (f"Flaky: {flaky} failed once and then passed.",)
