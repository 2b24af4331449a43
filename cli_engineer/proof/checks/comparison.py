"""Runs the checks that a change has to pass, and sets each result beside the one from before the change."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from cli_engineer.core.records.checks import Check, CheckResult, Failure, Outcome, Phase, Source
from cli_engineer.core.text import fingerprint
from cli_engineer.proof.bearing import Bearing
from cli_engineer.proof.change import ChangeSet
from cli_engineer.proof.checks import pace
from cli_engineer.proof.checks.executor import CheckExecutor
from cli_engineer.proof.checks.names import file_of, is_within, own_name_of, owner_of, subject_of
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.paths import is_named_as_a_test

SLOW_SUITE_SECONDS = 30
_FILES_OF_A_VAST_SUITE = 10


@dataclass(eq=False)
class Comparison:
    """One check, now and before. How it stood before is worked out only if somebody asks."""

    now: CheckResult
    executor: CheckExecutor
    first_try: CheckResult | None = None
    """The failure that made it run a second time."""
    stands_for: Check | None = None
    """The whole suite, if this is only the part of it that is nearest to the change."""

    @property
    def check(self) -> Check:
        return self.now.check

    @property
    def whole_would_take(self) -> float:
        """In seconds, if this stands for a suite that is known to be too slow."""
        return self.executor.before(self.stands_for).would_take if self.stands_for else 0

    @cached_property
    def before(self) -> CheckResult:
        return self.executor.before(self.check)

    @cached_property
    def new_failures(self) -> list[str]:
        return [test for test in self.now.red if not self._fails_as_before(test)]

    @cached_property
    def old_failures(self) -> list[str]:
        return [test for test in self.now.red if self._fails_as_before(test)]

    @property
    def waits_for_packages(self) -> bool:
        """Whether nothing passes in it, in a new project whose packages could not be installed."""
        has_nothing_passing = self.now.outcome is not Outcome.PASSED and not self.now.green
        return (
            bool(self.executor.preparation.hindrance) and has_nothing_passing and self.check.source is not Source.USER
        )

    @property
    def was_slow_before(self) -> bool:
        """Whether it came so near its time limit on the old code that a busy machine could push it over."""
        return self.before.outcome is Outcome.TIMED_OUT or self.before.seconds > self.executor.runner.timeout / 2

    def was_red(self, test: str) -> bool:
        """One in a file that did not even load was."""
        before = self.before
        if test in before.tests:
            return not before.tests[test]
        return any(is_within(test, whole) for whole in before.unloaded)

    def says_something_else(self, test: str) -> bool:
        """Whether an old failure has other values now, as when a loop fails on another row of its table."""
        then, now = (
            [failure.message for failure in result.failures.get(test, ())] for result in (self.before, self.now)
        )
        return (
            bool(then) and fingerprint(then) != fingerprint(now) and file_of(test) not in self.executor.change.new_files
        )

    def _fails_as_before(self, test: str) -> bool:
        now = self.now.failures.get(test, ())
        if not self.was_red(test):
            return test not in self.before.tests and any(
                _kinds_of(now) == _kinds_of(then) for then in self._moved_failures.get(own_name_of(test), ())
            )
        edit = self.executor.change.edit_of(file_of(test))
        then = self.before.failures.get(test, ())
        if edit:
            then = tuple(failure.but(line=edit.line_now(failure.line)) for failure in then)
        return not then or is_no_worse(now, then)

    @cached_property
    def _moved_failures(self) -> dict[str, list[tuple[Failure, ...]]]:
        """By their own names, how the red tests failed that are no longer where they were."""
        moved = defaultdict(list)
        for test in self.before.red:
            if test not in self.now.tests and file_of(test) in self.executor.change.new_files:
                moved[own_name_of(test)].append(self.before.failures.get(test, ()))
        return moved


def _kinds_of(failures: Sequence[Failure]) -> list[tuple[str, str]]:
    return [(failure.kind, failure.subtest) for failure in failures]


def is_no_worse(now: Sequence[Failure], then: Sequence[Failure]) -> bool:
    """Whether a red test fails just as it did, or gets further than it did before it fails.

    If it stops sooner, with another exception, or in another subtest, then something that used to work is broken.
    """
    if any(old.in_set_up for old in then) and not any(new.in_set_up for new in now):
        return True
    return len(now) <= len(then) and all(any(_is_as_good(new, old) for old in then) for new in now)


def _is_as_good(new: Failure, old: Failure) -> bool:
    if (new.subtest, new.in_set_up) != (old.subtest, old.in_set_up):
        return False
    return new.line > old.line or (new.line, new.kind) == (old.line, old.kind)


def compare(check: Check, executor: CheckExecutor) -> Comparison:
    if part := _part_that_can_matter_if_vast(check, executor):
        return replace(_with_a_second_try(part, Phase.NEAREST, executor), stands_for=check)
    nearest = _nearest_part_if_slow(check, executor)
    if nearest is None:
        return _with_a_second_try(check, Phase.CHECK, executor)
    quick = _with_a_second_try(nearest, Phase.NEAREST, executor)
    if _shows_a_break(quick):
        return quick
    whole = _with_a_second_try(check, Phase.CHECK, executor)
    never_finishes = whole.now.outcome is Outcome.TIMED_OUT and whole.before.outcome is Outcome.TIMED_OUT
    has_found_a_break = any(test in whole.before.tests for test in whole.new_failures)
    if never_finishes and quick.now.tests and not has_found_a_break:
        return replace(quick, stands_for=check)
    return whole


def _shows_a_break(part: Comparison) -> bool:
    """Part of a suite can fail for being only a part, so it counts only if that same part works on the old code."""
    if not part.now.blocks:
        return False
    if part.now.red:
        return bool(part.new_failures and part.before.green)
    return not part.now.tests and bool(part.before.green) and not part.was_slow_before


def _part_that_can_matter_if_vast(check: Check, executor: CheckExecutor) -> Check | None:
    """The nearest test files, all that name both a changed file and its changed code, and some that name either."""
    if check.source is not Source.PROJECT or not executor.before(check).would_take:
        return None
    change, before = executor.change, executor.before(check)
    pace.remember(change.workspace.origin, before)
    known = sorted({file_of(test) for test in (*before.tests, *before.unreached)}.intersection(change.listing))
    bearing = Bearing(change, {})
    name_a_file = [file for file in known if bearing.names_a_changed_file(file)]
    name_the_code = [file for file in known if bearing.meets(file)]
    name_both = [file for file in name_a_file if file in name_the_code]
    chosen = list(dict.fromkeys([*name_both, *name_a_file, *name_the_code]))[
        : max(_FILES_OF_A_VAST_SUITE, len(name_both))
    ]
    files = nearest_tests(change, check, before, also=chosen)
    return check.but(files=files) if files else None


def _nearest_part_if_slow(check: Check, executor: CheckExecutor) -> Check | None:
    if check.source is not Source.PROJECT:
        return None
    before = executor.before(check)
    if before.seconds <= SLOW_SUITE_SECONDS and before.outcome is not Outcome.TIMED_OUT:
        return None
    files = nearest_tests(executor.change, check, before)
    return check.but(files=files) if files else None


def _with_a_second_try(check: Check, phase: Phase, executor: CheckExecutor) -> Comparison:
    """A new failure of a scenario, or of a check that the user or the project chose, may be a flaky one."""
    first = Comparison(executor.now(check, phase), executor)
    if first.now.outcome is not Outcome.FAILED or check.source not in (Source.USER, Source.PROJECT, Source.SCENARIO):
        return first
    if check.source is Source.PROJECT and first.before.blocks and not first.new_failures:
        return first
    if executor.change.adds_every_file or executor.has_failed_so_before(first.now):
        return first
    return Comparison(executor.now(check, Phase.RERUN), executor, first_try=first.now)


def nearest_tests(change: ChangeSet, check: Check, result: CheckResult, also: Iterable[str] = ()) -> tuple[str, ...]:
    """The test files that changed, those named after changed code, and `also`, as the check's `files`.

    The result says which files the check runs. If it names no tests, the names of the files have to do.
    """
    known = {file_of(test) for test in (*result.tests, *result.unreached)}.intersection(change.listing)
    if not known:
        known = set(filter(is_a_test_program, change.listing))
    changed = {owner_of(edit.path) for edit in change.edits if edit.changes_tests}
    suffixes = {PurePosixPath(path).suffix for path in known}
    known |= {
        path
        for path in changed.intersection(change.listing)
        if is_a_test_program(path) and path.endswith(tuple(suffixes))
    }
    subjects = {subject_of(edit.path) for edit in change.edits if edit.changes_code}
    wanted = changed.union(also)
    files = [path for path in sorted(known) if path in wanted or subject_of(path) in subjects]
    return tuple(os.path.relpath(path, check.folder or ".") for path in files if is_within(path, check.folder or "."))


def is_a_test_program(path: str) -> bool:
    return is_named_as_a_test(path) and is_source_code(path)
