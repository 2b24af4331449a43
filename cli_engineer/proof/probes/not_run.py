"""Accounts for each test that has given no answer, and asks whether the change can be judged without it.

    The test...                          The verdict is "Could not tell" if...
    was held up, or never reached        it meets the change
    the same, raises, or may be cut off  it may reach the change, which is not shown otherwise
    was left out by the project          it meets the change, which is not shown otherwise
    any of these, or fails as before     it names a changed function that no test has run

"Shown otherwise" means that a test fails without the change, and that tests run each changed function.
"""

import re
from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from cli_engineer.core.records.checks import CheckResult, Outcome, Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.text import counted, listed, one_line
from cli_engineer.proof.assertions import body_of, skips_more
from cli_engineer.proof.bearing import functions_at
from cli_engineer.proof.change import ChangeSet, Edit, Part
from cli_engineer.proof.checks.comparison import Comparison
from cli_engineer.proof.checks.discovery import ecosystem_of, is_a_chain
from cli_engineer.proof.checks.names import file_of, function_of, is_within, location_of, subject_of
from cli_engineer.proof.checks.runner import last_message
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.obstacles import OR_ANOTHER_COMMAND, Obstacle
from cli_engineer.toolchains.project_files import without_scenarios
from cli_engineer.toolchains.registry import any_of, language_of
from cli_engineer.workspace.paths import is_prose, is_test_setting

_DECLARES_A_TEST = re.compile(
    rf"\b(def|func|fn|function|sub|void) [Tt]est|{any_of(lambda t: t.tests.declarations)}", re.MULTILINE
)
_INLINE_TEST = re.compile(r"test\]\s*(?:#\[.*\]\s*)*(?:async )?fn (\w+)")
_IS_ONLY_MATERIAL = re.compile(r"(^|/)(_*fixtures?_*|testdata|data|examples?|samples?|templates?|vendor)/")
_MOST_TESTS_NAMED = 3
_LONGEST_CAUSE = 120
_MAKE_THEM_RUN = f"Put that right, {OR_ANOTHER_COMMAND}"
_TOO_SLOW = Obstacle("the suite does not finish within `check_timeout`", "Raise it with --check-timeout.")
_FAR_FROM_THE_CHANGE = Obstacle("the whole suite is too slow", "Name the tests that matter with --check.")
_NOW_LEFT_OUT = Obstacle("it ran before the change, and is now left out", "Look for a stray `.only`, or the like.")
_CHAIN_STOPPED = Obstacle("its script stops at an old failure", "Fix that, or give each command with --check.")
_NOT_TAKEN = Obstacle("no suite has run it", "Name a command that does with --check.")
_ENDED_EARLY = Obstacle("the runner ended before it got there", "Find out why from the output of the last test.")


class Why(Enum):
    """Why a test has no answer."""

    HELD_UP = auto()
    """Its file, its set-up, its runner or something outside the project has failed."""
    RAISES = auto()
    """It ends in an error that is no assertion, as it did before. That may be an old fault, or our set-up."""
    MAY_BE_CUT_OFF = auto()
    """A suite that fails has not taken it, and that may be a chain of commands which has stopped on the way."""
    LEFT_OUT = auto()
    """The project skips it, or its suite does not take it."""
    FAILS = auto()
    """An assertion fails as it did before. That is an answer, provided that it has come to the changed code."""


_NOT_EVEN_BEGUN = (Why.HELD_UP, Why.MAY_BE_CUT_OFF, Why.LEFT_OUT)


class Absence(NamedTuple):
    """A test, or a whole file of them, that says nothing about the change."""

    test: str
    why: Why
    obstacle: Obstacle


class NotRun:
    """The probe. Where it cannot tell, it names one cause: that of the most tests."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        account = _Account(inquiry)
        findings = [*out_of_sight(inquiry.change), *_suites_that_did_not_run(inquiry)]
        if account.needed:
            is_all = not any(finding.weight is Weight.UNKNOWN for finding in findings)
            inquiry.a_test_would_tell = is_all and not any(map(account.is_indispensable, account.needed))
            findings.append(_could_not_tell(account.needed))
        decisive = next((finding for finding in findings if finding.weight is Weight.UNKNOWN), None)
        for finding in findings:
            yield finding if finding is decisive else finding.but(weight=Weight.NOTE)
        yield from account.the_rest()


def out_of_sight(change: ChangeSet) -> Iterator[Finding]:
    paths = [path for path in change.out_of_sight if not is_prose(path)]
    if not paths:
        return
    message = (
        f"The change to {listed(paths, _MOST_TESTS_NAMED)} is not in this checkout. "
        "Add it with `git sparse-checkout add`, or with `git submodule update --init` and the submodule's history."
    )
    yield Finding(kind=About.NOT_RUN, weight=Weight.UNKNOWN, message=message)


def _could_not_tell(needed: list[Absence]) -> Finding:
    """Tests that were never reached are often so because of another's obstacle, which is then the one to name."""
    obstacles = Counter(absence.obstacle for absence in needed)
    obstacle = max(obstacles, key=lambda found: (found != _ENDED_EARLY, obstacles[found]))
    tests = [absence.test for absence in needed if absence.obstacle == obstacle]
    message = f"{listed(tests, _MOST_TESTS_NAMED)} did not test the change: {obstacle.cause}. {obstacle.remedy}"
    finding = Finding(kind=About.NOT_RUN, weight=Weight.UNKNOWN, message=message, location=location_of(tests))
    return finding.but(tests=[absence.test for absence in needed])


def _suites_that_did_not_run(inquiry: Inquiry) -> Iterator[Finding]:
    for comparison in inquiry.comparisons:
        now = comparison.now
        if not _has_not_run(comparison) or now.check.source is not Source.PROJECT:
            continue
        obstacle = _obstacle_of_a_suite(comparison, inquiry)
        edits = [edit for edit in inquiry.change.edits if _is_its_business(edit, comparison, inquiry)]
        message = f"`{now.check}` gave no test's result: {obstacle.cause}. {obstacle.remedy}"
        weight = Weight.UNKNOWN if edits else Weight.NOTE
        yield Finding(kind=About.NOT_RUN, weight=weight, message=message, check=str(now.check))


def _has_not_run(comparison: Comparison) -> bool:
    now = comparison.now
    if now.outcome in (Outcome.PASSED, Outcome.NO_TESTS):
        return False
    return comparison.waits_for_packages or not now.tests


def _obstacle_of_a_suite(comparison: Comparison, inquiry: Inquiry) -> Obstacle:
    now = comparison.now
    if comparison.waits_for_packages:
        return Obstacle("the project's packages are not installed", "See below for what would install them.")
    if now.outcome is Outcome.TIMED_OUT:
        return _TOO_SLOW
    if now.outcome is Outcome.NOT_ALLOWED:
        return Obstacle("it needs an approval", one_line(now.output, 300))
    return inquiry.obstacles.behind(now.output) or Obstacle(
        last_message(now.output).rstrip(".") or "it fails in silence", inquiry.obstacles.remedy_or(_MAKE_THEM_RUN)
    )


def _is_its_business(edit: Edit, suite: Comparison, inquiry: Inquiry) -> bool:
    """Not if the file is in another ecosystem's language, or in a package whose own suite has run."""
    if not (edit.changes_code or edit.changes_tests or edit.part is Part.TEST_SETTING):
        return False
    ecosystem = ecosystem_of(suite.check.command)
    language = language_of(edit.path)
    if ecosystem and ecosystem.languages and language and language not in ecosystem.languages:
        return False
    packages = [other.check.folder for other in inquiry.comparisons if other.check.folder and not _has_not_run(other)]
    return bool(suite.check.folder) or not any(is_within(edit.path, package) for package in packages)


class _Account:
    """Every test of the suites that did run, and every test file that none of them has taken."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._bearing = inquiry.bearing
        self._results = [comparison.now for comparison in inquiry.comparisons]
        chosen = [found for found in inquiry.comparisons if found.check.source in (Source.PROJECT, Source.USER)]
        self._suites = [found for found in chosen if not _has_not_run(found)]

    @cached_property
    def needed(self) -> list[Absence]:
        """Those without which the change cannot be judged."""
        return [absence for absence in self._absences if self._is_needed(absence)]

    def the_rest(self) -> Iterator[Finding]:
        """One note for all the others. Old failures are named by their own probe."""
        needed = set(self.needed)
        absent = [found for found in self._absences if found not in needed and found.why in _NOT_EVEN_BEGUN]
        by_cause: dict[str, list[str]] = {}
        for absence in absent:
            by_cause.setdefault(absence.obstacle.cause, []).append(absence.test)
        groups = sorted(by_cause.items(), key=lambda group: -len(group[1]))
        parts = [
            f"{tests[0] if len(tests) == 1 else _counted(tests)} ({one_line(cause, _LONGEST_CAUSE)})"
            for cause, tests in groups
        ]
        if parts:
            tests = tuple(absence.test for absence in absent)
            yield Finding(kind=About.NOT_RUN, weight=Weight.NOTE, message=listed(parts, _MOST_TESTS_NAMED), tests=tests)

    def is_indispensable(self, absence: Absence) -> bool:
        """Whether no other test could make up for it."""
        if absence.why is Why.HELD_UP:
            return self._bearing.meets(absence.test)
        return self._bearing.is_new_or_edited(absence.test)

    def _is_needed(self, absence: Absence) -> bool:
        test, why, _ = absence
        if why is Why.HELD_UP and self._bearing.meets(test):
            return True
        if self._unrun_functions and self._bearing.names_any_of(self._unrun_functions, test):
            return True
        if why is Why.FAILS or self._is_shown_otherwise:
            return False
        if why is Why.LEFT_OUT and not self._inquiry.change.changes_code:
            return not any(result.tests for result in self._results) and self._bearing.meets(test)
        if why is Why.LEFT_OUT and self._inquiry.expect is Expect.SAME_BEHAVIOUR and self._inquiry.uncovered == []:
            return False
        if why is Why.LEFT_OUT and not self._is_much_to_leave_out(test):
            return self._bearing.meets(test) and not self._can_be_moved(test)
        return self._bearing.may_reach(test) and not self._can_be_moved(test)

    def _is_much_to_leave_out(self, test: str) -> bool:
        """If most tests are skipped, or a whole file is while nothing runs the change, any of them may be the one."""
        is_mostly_skipped = sum(len(result.skipped) - len(result.tests) for result in self._results) > 0
        uncovered = self._inquiry.uncovered
        is_wholly_unrun = uncovered is None or (bool(uncovered) and len(uncovered) == len(self._inquiry.places))
        return is_mostly_skipped or ("::" not in test and is_wholly_unrun)

    def _can_be_moved(self, test: str) -> bool:
        """A run's writer is told of its own test file that no suite takes, and can put it where one does."""
        edit = self._inquiry.change.edit_of(test)
        has_a_suite = any(result.tests for result in self._results)
        is_skipped = any(test in result.skipped for result in self._results)
        return (
            self._inquiry.intent.request is not None and has_a_suite and bool(edit and edit.is_new) and not is_skipped
        )

    @cached_property
    def _is_shown_otherwise(self) -> bool:
        return self._inquiry.has_a_fail_to_pass_test and not self._unrun_functions

    @cached_property
    def _unrun_functions(self) -> set[str]:
        """The changed ones, none of whose changed statements any test has run."""
        inquiry = self._inquiry
        if inquiry.expect is Expect.TESTS_ONLY or not inquiry.uncovered:
            return set()
        uncovered = set(map(id, inquiry.uncovered))
        covered = [place for place in inquiry.places if place.statement and id(place) not in uncovered]
        return functions_at(inquiry.uncovered) - functions_at(covered)

    @cached_property
    def _absences(self) -> list[Absence]:
        found = [absence for suite in self._suites for absence in self._absences_in(suite)]
        return list(dict.fromkeys([*found, *self._files_that_no_suite_took(), *self._inline_tests_left_out()]))

    def _absences_in(self, suite: Comparison) -> Iterator[Absence]:
        now = suite.now
        others = [result for result in self._results if result is not now]
        for absence in (*self._red_ones(suite), *self._without_a_result(suite)):
            if not any(_has_an_answer(absence.test, result) for result in others):
                yield absence

    def _red_ones(self, suite: Comparison) -> Iterator[Absence]:
        """None of them is new, or this probe would not be asked."""
        now = suite.now
        obstacles = self._inquiry.obstacles
        for test in now.red:
            failures = now.failures.get(test, ())
            said = one_line(failures[0].message if failures else "", 200).rstrip(".") or "it fails"
            if test in now.unloaded and now.outcome is Outcome.TIMED_OUT:
                yield Absence(test, Why.HELD_UP, _TOO_SLOW)
            elif obstacle := obstacles.of_a_failure(test, now) or obstacles.suspected_for(test):
                yield Absence(test, Why.HELD_UP, obstacle)
            elif any(failure.in_set_up for failure in failures):
                yield Absence(test, Why.HELD_UP, Obstacle(said, obstacles.remedy_or(_MAKE_THEM_RUN)))
            elif suite.says_something_else(test):
                yield Absence(test, Why.RAISES, Obstacle(f"it failed before, but now says {said}", _MAKE_THEM_RUN))
            else:
                why = Why.RAISES if any(failure.kind for failure in failures) else Why.FAILS
                yield Absence(test, why, Obstacle(f"it fails before the change too, with {said}", _MAKE_THEM_RUN))

    def _without_a_result(self, suite: Comparison) -> Iterator[Absence]:
        now = suite.now
        lost = self._lost_by_accident(suite)
        for test in now.skipped:
            reason = one_line(now.reasons.get(test, ""), 100).rstrip(".")
            skipped = Obstacle(f"skipped: {reason}" if reason else "skipped", "Judge the change where it runs.")
            if obstacle := self._inquiry.obstacles.of_a_skip(test, now):
                yield Absence(test, Why.HELD_UP, obstacle)
            elif test in lost:
                yield Absence(
                    test, Why.HELD_UP, _NOW_LEFT_OUT._replace(cause=f"it ran before, and is now {skipped.cause}")
                )
            elif suite.check.source is not Source.PROJECT or test not in suite.before.tests:  # or `Integrity` asks
                yield Absence(test, Why.LEFT_OUT, skipped)
        is_too_slow = now.outcome is Outcome.TIMED_OUT
        for test in now.unreached:
            yield Absence(test, Why.HELD_UP, _TOO_SLOW if is_too_slow else _ENDED_EARLY)
        for test in sorted(lost.difference(now.skipped, now.unreached)):
            yield Absence(test, Why.HELD_UP, _TOO_SLOW if is_too_slow else _NOW_LEFT_OUT)
        if now.outcome is Outcome.FAILED and is_a_chain(now.check, self._inquiry.change.workspace):
            yield Absence(f"the rest of `{now.check}`", Why.MAY_BE_CUT_OFF, _CHAIN_STOPPED)

    def _lost_by_accident(self, suite: Comparison) -> set[str]:
        """The tests that ran before and do not now, though they are still there and nobody has set them aside."""
        change = self._inquiry.change
        if suite.check.source is not Source.PROJECT or any(
            edit.is_test_hook or edit.changes_which_tests_run for edit in change.edits
        ):
            return set()
        still_run = {(file_of(test), function_of(test)) for test in suite.now.tests}
        lost = [
            test for test in suite.before.green if "::" in test and (file_of(test), function_of(test)) not in still_run
        ]
        set_aside = {edit.path for edit in change.edits if skips_more(*edit.test_texts)}
        lost = [test for test in lost if file_of(test) not in set_aside and not self._bearing.is_new_or_edited(test)]
        return {test for test in lost if body_of(function_of(test), self._bearing.text_of(file_of(test)))}

    def _inline_tests_left_out(self) -> Iterator[Absence]:
        """Those beside the changed code, such as one in Rust that is compiled only with a feature."""
        heard_of = {function_of(test) for result in self._results for test in (*result.tests, *result.skipped)}
        for edit in self._inquiry.change.edits if heard_of else ():
            for name in _INLINE_TEST.findall(edit.new.inline_tests):
                if name not in heard_of:
                    yield Absence(f"{edit.path}::{name}", Why.LEFT_OUT, _NOT_TAKEN)

    def _files_that_no_suite_took(self) -> Iterator[Absence]:
        inquiry = self._inquiry
        if any(comparison.check.source is Source.USER for comparison in inquiry.comparisons):
            return
        for file in inquiry.tests_not_checked_out:
            sparse = Obstacle("it is outside the sparse checkout", "Add it with `git sparse-checkout add`.")
            yield Absence(file, Why.HELD_UP, sparse)
        why, obstacle = Why.LEFT_OUT, _NOT_TAKEN
        if any(suite.whole_would_take and suite.now.outcome is not Outcome.TIMED_OUT for suite in self._suites):
            obstacle = _FAR_FROM_THE_CHANGE
        elif any(suite.stands_for or suite.now.outcome is Outcome.TIMED_OUT for suite in self._suites):
            why, obstacle = Why.HELD_UP, _TOO_SLOW
        elif any(suite.now.outcome is Outcome.FAILED for suite in self._suites):
            why = Why.MAY_BE_CUT_OFF
        yield from (Absence(file, why, obstacle) for file in self._idle_test_files())

    def _idle_test_files(self) -> list[str]:
        """None is known to be if a check does not say which files it has run. One that a test imports is a helper."""
        change = self._inquiry.change
        listing = set(without_scenarios(change.listing))
        heard_of = {
            file_of(test) for result in self._results for test in (*result.tests, *result.skipped, *result.unreached)
        }
        if not all(_names_its_files(result, listing) for result in self._results):
            return []
        candidates = [path for path in listing - heard_of if change.is_test(path) and not _is_only_material(path)]
        idle = [path for path in candidates if not any(is_within(path, whole) for whole in heard_of - listing)]
        idle = [path for path in idle if _DECLARES_A_TEST.search(self._bearing.text_of(path))]
        return sorted(path for path in idle if not self._is_imported_by_a_test(path, heard_of & listing))

    def _is_imported_by_a_test(self, path: str, test_files: set[str]) -> bool:
        module = path.rpartition("/")[2].partition(".")[0]
        is_named_as_a_test = subject_of(path) != module or path.count(".") > 1
        return not is_named_as_a_test and any(self._bearing.names_any_of([module], file) for file in test_files)


def _has_an_answer(test: str, result: CheckResult) -> bool:
    """In another check, such as that of its own package. A file has one if any of its tests has."""
    if "::" in test:
        return result.tests.get(test, False)
    return any(is_within(found, test) and found not in result.unloaded for found in result.tests)


def _names_its_files(result: CheckResult, listing: set[str]) -> bool:
    if result.outcome is Outcome.NO_TESTS:
        return True
    return any(file_of(test) in listing for test in result.tests)


def _is_only_material(path: str) -> bool:
    return bool(_IS_ONLY_MATERIAL.search(path)) or is_prose(path) or is_test_setting(path)


def _counted(tests: list[str]) -> str:
    are_all_files = not any("::" in test for test in tests)
    return counted(len(tests), "test file" if are_all_files else "test")
