"""Does each test that was there still run and demand as much, and did a red one turn green for the right reason?"""

import re
from collections import Counter
from collections.abc import Iterator

from cli_engineer.core.records.checks import Outcome, Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.text import listed, one_line
from cli_engineer.proof.assertions import body_of, is_carried_on, lines_inserted, lines_lost, skips_more
from cli_engineer.proof.change import ChangeSet, Edit, Part
from cli_engineer.proof.checks.comparison import Comparison, is_a_test_program
from cli_engineer.proof.checks.experiment import Experiment, passing_in
from cli_engineer.proof.checks.names import file_of, function_of, is_within, location_of, own_name_of
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.toolchains.project_files import SCENARIOS_IN_A_PROJECT
from cli_engineer.toolchains.registry import any_of
from cli_engineer.workspace.syntax import definitions

_TEST_DECLARATION = re.compile(any_of(lambda t: t.tests.declarations))

_LEAVES_EARLY = re.compile(r"(if .*[:)] ?)?return;?")
_SWALLOWS_A_FAILURE = re.compile(r"except( \(?(AssertionError|Exception|BaseException)\b.*)?:|\}? ?catch\b.*\{ ?\}")
_MOST_LINES_QUOTED = 3


class Integrity:
    """Compares what the runners report. Only where they name no tests does it fall back on the tests' text."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        change = inquiry.change
        suites = [found for found in inquiry.comparisons if _has_a_baseline(found, change)]
        for suite in suites:
            if dropped := _dropped_tests(suite, change):
                yield _question(About.TEST_DROPPED, f"These tests no longer run: {listed(dropped)}.", dropped)
        for experiment in inquiry.experiments:
            if experiment.comparison in suites:
                yield from _green_by_tests_alone(experiment, change)
        runners_name_the_tests = any(suite.before.green and suite.now.tests for suite in suites)
        for edit in change.edits:
            is_a_scenario = is_within(edit.path, SCENARIOS_IN_A_PROJECT)
            yield from _weakened_in_the_text(edit, change, runners_name_the_tests and not is_a_scenario)
        for edit in inquiry.edits_of_scenarios:
            yield from _weakened_in_the_text(edit, change, runners_name_the_tests=False)


def _has_a_baseline(comparison: Comparison, change: ChangeSet) -> bool:
    source = comparison.check.source
    return source is Source.PROJECT or (source is Source.USER and any(map(change.is_test, change.listing)))


def _dropped_tests(suite: Comparison, change: ChangeSet) -> list[str]:
    """Those that ran before and do not now, unless they were moved or renamed."""
    before = suite.before
    now = suite.now
    if now.outcome not in (Outcome.PASSED, Outcome.NO_TESTS) and not now.tests:
        return []
    missing = [test for test in before.tests if test not in now.tests and test not in before.unloaded]
    missing += [file for file in before.unloaded if not any(is_within(test, file) for test in now.tests)]
    newcomers = Counter(own_name_of(test) for test in now.tests if test not in before.tests)

    not_moved = []
    for test in missing:
        if test not in now.skipped and newcomers[own_name_of(test)] > 0:
            newcomers[own_name_of(test)] -= 1
        else:
            not_moved.append(test)
    dropped = []
    for test in not_moved:
        successor = None if test in now.skipped else _successor(test, +newcomers, change)
        if successor is None:
            dropped.append(test)
        else:
            newcomers[successor] -= 1
    return dropped


def _successor(test: str, newcomers: Counter[str], change: ChangeSet) -> str | None:
    """The same function with other parameters, or else a new test in which this one's body lives on."""
    function = function_of(test)
    if namesakes := [name for name in newcomers if function_of(name) == function]:
        return namesakes[0]
    for edit in change.edits:
        old, new = edit.test_texts
        body = body_of(function, old)
        if body and not body_of(function, new) and set(body).isdisjoint(lines_lost(edit, change)):
            return next((name for name in newcomers if _may_be_heir_to(body, name, change)), None)
    is_named_at_run_time = file_of(test) in change.new_files and not _is_declared(function, change)
    return next(iter(newcomers), None) if is_named_at_run_time else None


def _may_be_heir_to(body: list[str], newcomer: str, change: ChangeSet) -> bool:
    """A newcomer that is named at run time cannot be read, and gets the benefit of the doubt."""
    bodies = [body_of(function_of(newcomer), edit.test_texts[1]) for edit in change.edits]
    return not any(bodies) or any(is_carried_on(body, found, change) for found in bodies if found)


def _is_declared(function: str, change: ChangeSet) -> bool:
    return any(body_of(function, edit.old.text) for edit in change.edits)


def _green_by_tests_alone(experiment: Experiment, change: ChangeSet) -> Iterator[Finding]:
    """A test that was red, and now passes even on the old code."""
    suite = experiment.comparison
    edits = [edit for edit in change.edits if edit.changes_tests or edit.part is Part.TEST_SETTING]
    altered = [edit.path for edit in edits if not edit.is_new or edit.is_test_hook or edit.changes_which_tests_run]
    if not altered or suite.before.outcome is not Outcome.FAILED:
        return
    turned = [test for test in passing_in(suite.now) if not suite.now.tests or suite.was_red(test)]
    if turned and change.changes_code:
        on_old_code = experiment.on_old_code
        turned = [test for test in turned if on_old_code and test in passing_in(on_old_code)]
    if turned:
        message = f"{listed(turned, 5)} went green through changes to {listed(altered)} alone."
        yield _question(About.TESTS_ALONE, message, turned)


def _weakened_in_the_text(edit: Edit, change: ChangeSet, runners_name_the_tests: bool) -> Iterator[Finding]:
    old, new = (edit.old.text, edit.new.text) if edit.is_test_hook else edit.test_texts
    if edit.is_test_hook and skips_more(old, new) and not change.adds_every_file:
        yield _question(About.EXPECTATION, f"{edit.path} can now skip tests or change their results.", [])
    if runners_name_the_tests or edit.is_new or edit.is_test_hook:
        return
    if skips_more(old, new):
        yield _question(About.TEST_DROPPED, f"{edit.path} now skips tests.", [])
    elif _count_tests(edit.path, new) < _count_tests(edit.path, old) and lines_lost(edit, change):
        yield _question(About.TEST_DROPPED, f"{edit.path} has lost tests.", [])
    elif edit.changes_which_tests_run:
        yield _question(About.EXPECTATION, f"{edit.path} changes which tests run.", [])


def _count_tests(path: str, text: str) -> int:
    named_as_tests = [found for found in definitions(path, text) if found.name.lower().startswith("test")]
    return len(named_as_tests) + len(_TEST_DECLARATION.findall(text))


def _question(kind: About, message: str, tests: list[str]) -> Finding:
    location = location_of(tests)
    return Finding(kind=kind, weight=Weight.ASKS, message=message, location=location, tests=tuple(tests))


class Expectations:
    """Reads the changes to existing tests, those that share a file with the code included."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        for edit in (*inquiry.change.edits, *inquiry.edits_of_scenarios):
            if not edit.changes_tests or edit.is_new or _is_a_removed_program(edit):
                continue
            if lost := lines_lost(edit, inquiry.change):
                yield _question_about(edit, f"An existing test in {edit.path} was changed (it had {_quoted(lost)}).")
            elif escapes := _escapes(edit):
                yield _question_about(
                    edit, f"An existing test in {edit.path} may no longer fail (it has {_quoted(escapes)})."
                )


def _is_a_removed_program(edit: Edit) -> bool:
    """`Integrity` has asked about its tests already."""
    return edit.change.after is None and is_a_test_program(edit.path)


def _escapes(edit: Edit) -> list[str]:
    """A whole new test may hold such lines, so only a short insertion counts."""
    short = [lines for lines in lines_inserted(edit) if len(lines) <= 2]
    return [
        line for lines in short for line in lines if _LEAVES_EARLY.fullmatch(line) or _SWALLOWS_A_FAILURE.match(line)
    ]


def _quoted(lines: list[str]) -> str:
    return listed([f"`{one_line(line, 80)}`" for line in lines], _MOST_LINES_QUOTED)


def _question_about(edit: Edit, message: str) -> Finding:
    return Finding(kind=About.EXPECTATION, weight=Weight.ASKS, message=message, location=edit.path)
