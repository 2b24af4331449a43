"""Does a test fail on the old code and pass on the new?"""

from collections.abc import Iterator

from cli_engineer.core.records.checks import Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.text import listed
from cli_engineer.proof.bearing import Bearing
from cli_engineer.proof.checks.experiment import Experiment, FailToPassTests
from cli_engineer.proof.checks.names import location_of
from cli_engineer.proof.inquiry import Inquiry

_MOST_TESTS_NAMED = 2
_MOST_TESTS_READ = 500


class FailToPass:
    """New behaviour needs such a test. A change that is meant to keep the behaviour must not have one."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        if not inquiry.checks_and_scenarios and inquiry.change.changes_code:
            yield _untested("No tests or checks were found. Name a command with --check.")
        elif inquiry.expect is Expect.SAME_BEHAVIOUR and inquiry.change.changes_code:
            yield from _changed_behaviour(inquiry)
        elif inquiry.expect is not Expect.TESTS_ONLY or not inquiry.checks_and_scenarios:
            yield from _new_behaviour(inquiry)


def _new_behaviour(inquiry: Inquiry) -> Iterator[Finding]:
    change = inquiry.change
    experiments = inquiry.experiments
    if not change.changes_code:  # only the user can say that words or comments are what is wanted
        experiments = [found for found in experiments if found.comparison.check.source is Source.USER]
    changes_tests = any(edit.changes_tests for edit in change.edits)
    shown = [
        _shown(experiment, inquiry.bearing, changes_tests)
        for experiment in experiments
        if experiment.fail_to_pass.names
    ]
    yield from shown
    for experiment in experiments:
        check = experiment.comparison.check
        if check.source is Source.MODEL and experiment.control and not experiment.fail_to_pass.names:
            message = f"`{check}` also passes without the run's code, so it proves nothing."
            yield Finding(kind=About.PROVES_NOTHING, weight=Weight.NOTE, message=message, check=str(check))
    if shown:
        return
    if not change.changes_code:
        exceptions = "" if change.is_only_prose else ", comments and tests aside"
        yield _untested(f"No code has changed{exceptions}.")
    elif experiments and not any(experiment.control for experiment in experiments):
        message = "The tests do not pass in a copy of the project, so they could not be tried on the old code."
        yield Finding(kind=About.NOT_RUN, weight=Weight.DOUBTS, message=message)
    elif not inquiry.lab.preparation.hindrance:  # that has its own finding, and no test could pass
        message = "No test fails without this change and passes with it. Add one that does."
        yield Finding(kind=About.FAIL_TO_PASS, weight=Weight.DOUBTS, message=message)


def _telling(found: FailToPassTests, bearing: Bearing) -> tuple[str, ...]:
    """Those that meet the change come first. Where a whole file fails to compile, the others are only bystanders."""
    candidates = (*found.failing, *found.unloadable)
    meeting = [test for test in candidates[:_MOST_TESTS_READ] if bearing.meets(test)]
    meeting.sort(key=lambda test: (test not in found.failing, not bearing.is_new_or_edited(test)))
    return tuple(dict.fromkeys([*meeting, *found.failing])) or found.unloadable


def _shown(experiment: Experiment, bearing: Bearing, changes_tests: bool) -> Finding:
    tests = _telling(experiment.fail_to_pass, bearing)
    check = experiment.comparison.check
    named = listed(tests, _MOST_TESTS_NAMED)
    verbs = "fails before the change and passes after" if len(tests) == 1 else "fail before the change and pass after"
    if experiment.fail_to_pass.ran_out_of_time:
        verbs = "does not finish in time before the change, and passes after"
    if check.source is Source.REQUEST:
        named = str(check)
        verbs = "fail before the change and pass after"
    location = location_of(tests)
    message = f"{named} {verbs}"
    if changes_tests and not experiment.comparison.now.tests:
        message += " (both with the new tests)"
    return Finding(
        kind=About.FAIL_TO_PASS, weight=Weight.SHOWS, message=message, location=location, check=str(check), tests=tests
    )


def _changed_behaviour(inquiry: Inquiry) -> Iterator[Finding]:
    """Only tests count here, since a check of the user's may well be about the new structure."""
    suites = [experiment for experiment in inquiry.experiments if experiment.comparison.now.tests]
    if tests := [test for experiment in suites for test in experiment.fail_to_pass.failing]:
        message = (
            f"The behaviour was meant to stay the same, but the old code fails {listed(tests, _MOST_TESTS_NAMED)}."
        )
        yield Finding(kind=About.EXPECTATION, weight=Weight.ASKS, message=message, tests=tuple(tests))


def _untested(message: str) -> Finding:
    return Finding(kind=About.UNTESTED, weight=Weight.DOUBTS, message=message)
