"""One check, tried in the scratch copy on instrumented and on old code."""

import re
from dataclasses import dataclass
from functools import cached_property

from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Phase, Source
from cli_engineer.core.records.files import FileStates
from cli_engineer.proof.bearing import Bearing
from cli_engineer.proof.checks.comparison import Comparison, nearest_tests
from cli_engineer.proof.checks.names import file_of, is_within, owner_of
from cli_engineer.proof.checks.scenarios import PATIENCE_FOR_OTHER_CODE

# Old or mutated code may never end. It gets this many times what the right code took, and some seconds more.
_PATIENCE = 2
_NEVER_A_HELPER = re.compile(r"\.(test|spec)\.\w+$")  # unlike `test_utils.py`, even if none of its tests ran
_GRACE_FOR_OLD_CODE = 10


@dataclass(frozen=True)
class Control:
    """The check on the new code in the copy. Only what passes here can count when it fails there on other code."""

    result: CheckResult
    is_instrumented: bool

    def time_limit(self, grace: float) -> float:
        """For the same tests on other code."""
        return _PATIENCE * self.result.seconds + grace


@dataclass(frozen=True)
class FailToPassTests:
    """The tests that fail without the change. A check that names no tests stands as one, under its own name."""

    failing: tuple[str, ...] = ()
    unloadable: tuple[str, ...] = ()
    """These cannot even start without it, which shows no more than that the new code exists."""
    ran_out_of_time: bool = False
    """Whether those did start, but did not finish."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.failing or self.unloadable


class Experiment:
    """Every trial is made when it is first asked for, and with only the tests that can matter."""

    def __init__(self, comparison: Comparison, instrumented_files: FileStates) -> None:
        self.comparison = comparison
        self._executor = comparison.executor
        self._change = comparison.executor.change
        self._instrumented_files = instrumented_files

    @property
    def is_of_scenarios(self) -> bool:
        return self.comparison.check.source is Source.SCENARIO

    @property
    def passing(self) -> list[str]:
        """What passes in the control."""
        return passing_in(self.control.result) if self.control else []

    @cached_property
    def control(self) -> Control | None:
        """None if nothing that passes in the project passes in the copy."""
        narrowed = self._narrowed()
        control = self._control_of(narrowed)
        is_beside_the_point = control and control.is_instrumented and not control.result.marks and not self._candidates
        if narrowed.files and (control is None or is_beside_the_point):
            return self._control_of(self.comparison.check)
        return control

    @cached_property
    def control_of_all_its_tests(self) -> CheckResult:
        is_instrumented = self.control is None or self.control.is_instrumented
        files = self._instrumented_files if is_instrumented else {}
        return self._executor.trial(self.comparison.check, Phase.CONTROL, files)

    @cached_property
    def on_old_code(self) -> CheckResult | None:
        """With the new tests."""
        if self.control is None:
            return None
        change = self._change
        # Scenarios need nothing of a new project's, and would wait for a service that its manifest alone can start.
        needs_no_files = self.is_of_scenarios and change.workspace.from_scratch
        files = change.old_files if needs_no_files else change.old_code_with_new_tests
        waits_in_vain = PATIENCE_FOR_OTHER_CODE * len(self.comparison.now.scenarios)
        limit = self.control.time_limit(_GRACE_FOR_OLD_CODE + waits_in_vain)
        return self._executor.trial(self.control.result.check, Phase.WITHOUT_THE_CODE, files, limit)

    @cached_property
    def fail_to_pass(self) -> FailToPassTests:
        if not self._candidates or not self._change.old_code_with_new_tests:
            return FailToPassTests()
        if self.control is None or self.on_old_code is None:
            return self._fail_to_pass_in_place()
        old = self.on_old_code
        passing = set(self.passing)
        sound = [test for test in self._candidates if test in passing]
        if not self.comparison.now.tests:
            return FailToPassTests() if old.outcome is Outcome.PASSED else FailToPassTests(failing=tuple(sound))
        unloadable = [test for test in sound if could_not_start(test, old)]
        failing = tuple(test for test in sound if old.tests.get(test) is False)
        was_running = old.unreached[:1] if old.outcome is Outcome.TIMED_OUT and not failing else ()
        if hung := [test for test in was_running if test in sound and Bearing(self._change, {}).is_new_or_edited(test)]:
            return FailToPassTests(unloadable=tuple(hung), ran_out_of_time=True)
        return FailToPassTests(
            failing=failing,
            unloadable=tuple([test for test in unloadable if not self.passed_before(test)] or unloadable),
        )

    @property
    def only_reads_the_code(self) -> bool:
        """Whether this is a check of the user's that looks at the text, as a search or a type checker does."""
        now = self.comparison.now
        runs_nothing = self.control is not None and not self.control.result.marks
        return now.check.source is Source.USER and not now.tests and runs_nothing

    @cached_property
    def _candidates(self) -> list[str]:
        """The passing tests that may need the change. One that passed before, and is as it was, cannot."""
        now = self.comparison.now
        if self.touches_more_than_test_files or not now.tests:
            return passing_in(now)
        changed = set(map(owner_of, self._change.new_files))
        return [test for test in now.green if file_of(test) in changed or not self.passed_before(test)]

    @cached_property
    def touches_more_than_test_files(self) -> bool:
        """A fixture or a helper can matter to any test."""
        test_files = {file_of(test) for test in self.comparison.now.tests}
        helpers = [edit for edit in self._change.edits if edit.changes_tests or edit.is_test_hook]
        helpers = [edit for edit in helpers if not _NEVER_A_HELPER.search(edit.path)]
        return any(edit.change.after and owner_of(edit.path) not in test_files for edit in helpers)

    def passed_before(self, test: str) -> bool:
        """Only the project's own suite is sure to have a baseline, and another is not worth one."""
        return self.comparison.check.source is Source.PROJECT and self.comparison.before.tests.get(test, False)

    def _narrowed(self) -> Check:
        now = self.comparison.now
        files = {file_of(test) for test in self._candidates}
        can_be_narrowed = now.check.source is Source.PROJECT and now.tests and files.issubset(self._change.listing)
        if not can_be_narrowed or self.touches_more_than_test_files:
            return now.check
        nearest = nearest_tests(self._change, now.check, now, also=files)
        is_all_of_them = len(nearest) >= len({file_of(test) for test in now.tests})
        return now.check if is_all_of_them else now.check.but(files=nearest)

    def _control_of(self, check: Check) -> Control | None:
        """Instrumented if that does no harm. It does if the check includes a linter, for example."""
        instrumented = self._executor.trial(check, Phase.CONTROL, self._instrumented_files)
        passing = set(passing_in(instrumented))
        if passing and passing.issuperset(self._candidates):
            return Control(instrumented, is_instrumented=True)
        plain = self._executor.trial(check, Phase.CONTROL, {})
        if not passing_in(plain):
            return None
        if passing.issuperset(passing_in(plain)):
            return Control(instrumented, is_instrumented=True)
        return Control(plain, is_instrumented=False)

    def _fail_to_pass_in_place(self) -> FailToPassTests:
        """Where the copy is of no use, an untouched test that was red in the project itself still counts."""
        before = self._executor.before_in_place(self.comparison.check)
        if before is None or self._change.old_code_with_new_tests != self._change.old_files:
            return FailToPassTests()
        if not self.comparison.now.tests:
            return FailToPassTests(failing=tuple(self._candidates) if before.outcome is Outcome.FAILED else ())
        return FailToPassTests(failing=tuple(test for test in self._candidates if before.tests.get(test) is False))


def passing_in(result: CheckResult) -> list[str]:
    if result.tests:
        return result.green
    return [f"`{result.check}`"] if result.outcome is Outcome.PASSED else []


def could_not_start(test: str, result: CheckResult) -> bool:
    if test in result.tests or test in result.skipped:
        return False
    if not result.tests:
        return result.outcome in (Outcome.FAILED, Outcome.CANNOT_START, Outcome.TIMED_OUT)
    return any(is_within(test, whole) for whole in result.unloaded)
