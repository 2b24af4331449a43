"""Test by test: what is red now that was not, and was a test that is still red the task?"""

import re
from collections.abc import Iterator

from cli_engineer.core.records.checks import CheckResult, Outcome, Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.text import counted, listed
from cli_engineer.proof.checks.comparison import Comparison
from cli_engineer.proof.checks.discovery import runs_a_gate
from cli_engineer.proof.checks.names import file_of, function_of, is_meant_by, location_of, subject_of
from cli_engineer.proof.checks.runner import last_message, new_complaints
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.obstacles import how_to_pass_on
from cli_engineer.proof.probes.gates import judge_gate

_MOST_TESTS_NAMED = 5

_ABOUT_THE_SUITE = re.compile(
    r"\b(failing|broken|red|fix( the| all| my| our)*) (unit )?tests?\b"  # "fix the failing tests"
    r"|\b(tests?|suite|ci)\b[^.\n]{0,30}\b(pass|green|fail)",  # "make the tests pass"
    re.IGNORECASE,
)
_MOST_OLD_FAILURES_NAMED = 20


class Regressions:
    """Judges each check. A failure that was there before is left to `OldFailures`."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        for comparison in inquiry.comparisons:
            yield from flakiness(comparison)
            yield from _judge(comparison, inquiry)
        yield from _must_pass(inquiry)


def _judge(comparison: Comparison, inquiry: Inquiry) -> Iterator[Finding]:
    now = comparison.now
    source = now.check.source
    if comparison.waits_for_packages:
        return
    if comparison.stands_for:
        yield Finding(kind=About.NOT_RUN, weight=Weight.DOUBTS, message=_about_a_part(comparison))
    if source is Source.MODEL and runs_a_gate(now.check.command):
        yield judge_gate(now, inquiry)
    elif now.outcome is Outcome.PASSED:
        yield _held(now)
    elif now.blocks and source in (Source.USER, Source.REQUEST):
        yield _failure(now, now.red, inquiry)
    elif now.outcome in (Outcome.CANNOT_START, Outcome.NOT_ALLOWED):
        yield from _not_started(comparison, inquiry)
    elif now.blocks:
        yield from _failure_beside_the_baseline(comparison, inquiry)


def _about_a_part(part: Comparison) -> str:
    if not part.whole_would_take:
        return f"`{part.stands_for}` does not finish within `check_timeout`, so only the nearest tests count."
    return (
        f"`{part.stands_for}` would take about {part.whole_would_take / 60:,.0f} minutes, so only the "
        f"{counted(len(part.check.files), 'test file')} closest to the change ran. --check-timeout gives it longer."
    )


def _failure_beside_the_baseline(comparison: Comparison, inquiry: Inquiry) -> Iterator[Finding]:
    now = comparison.now
    new = _broken_by_the_change(comparison, inquiry)
    if now.outcome is Outcome.TIMED_OUT:
        is_only_slow = comparison.was_slow_before and inquiry.intent.request is None
        if new or not is_only_slow:
            yield _failure(now, new, inquiry)
    elif new:
        yield _failure(now, new, inquiry).but(kind=About.REGRESSION)
    elif not now.red and (now.check.source is Source.MODEL or _fails_in_a_new_way(comparison)):
        yield _failure(now, [], inquiry)
    elif now.green:
        yield _held(now)


def _broken_by_the_change(comparison: Comparison, inquiry: Inquiry) -> list[str]:
    """Without a new test that is only held up by what holds up the old ones, such as a package that is missing."""
    before = comparison.before
    if not comparison.new_failures or not before.blocks:
        return comparison.new_failures
    obstacles = inquiry.obstacles
    known = (
        {obstacles.of_a_failure(test, before) for test in before.red}
        if before.red
        else {obstacles.behind(before.output)}
    )
    return [
        test
        for test in comparison.new_failures
        if test in before.tests or obstacles.of_a_failure(test, comparison.now) not in known - {None}
    ]


def _fails_in_a_new_way(comparison: Comparison) -> bool:
    """For a check that fails without naming a red test."""
    before = comparison.before
    names_fewer_tests = bool(before.tests) and not comparison.now.tests
    return before.outcome is not Outcome.FAILED or names_fewer_tests or bool(new_complaints(before, comparison.now))


def _held(now: CheckResult) -> Finding:
    message = counted(len(now.green), "test") if now.tests else f"`{now.check}` (only its exit code is known)"
    if now.tests and (now.check.folder or now.check.source is not Source.PROJECT):
        message += f" of `{now.check}`"
    return Finding(kind=About.CHECK, weight=Weight.HOLDS, message=message, check=str(now.check))


def _failure(now: CheckResult, tests: list[str], inquiry: Inquiry) -> Finding:
    message = f"`{now.check}` {now.outcome.words}"
    if tests:
        message += f" ({listed(tests, _MOST_TESTS_NAMED)})"
    if now.outcome is Outcome.TIMED_OUT:
        message += ". If it watches for changes, make it run once. If it is only slow, raise `check_timeout`."
    elif withheld := inquiry.obstacles.variables_named_in(now.output):
        message += f". It mentions {listed(withheld)}, which commands do not get. {how_to_pass_on(withheld)}"
    location = location_of(tests)
    check = str(now.check)
    return Finding(
        kind=About.CHECK, weight=Weight.BLOCKS, message=message, location=location, check=check, tests=tuple(tests)
    )


def _not_started(comparison: Comparison, inquiry: Inquiry) -> Iterator[Finding]:
    """A suite of the project's that could not start before either is left to `NotRun`."""
    now = comparison.now
    if now.check.source is not Source.PROJECT:
        message = f"`{now.check}` did not run: {last_message(now.output).rstrip('.')}."
        yield Finding(kind=About.NOT_RUN, weight=Weight.NOTE, message=message, check=str(now.check))
    elif now.outcome is Outcome.CANNOT_START and (
        comparison.before.tests or comparison.before.outcome is Outcome.PASSED
    ):
        yield _failure(now, [], inquiry)


def flakiness(comparison: Comparison) -> Iterator[Finding]:
    first = comparison.first_try
    second = comparison.now
    if first and (second.outcome is Outcome.PASSED or set(second.red) < set(first.red)):
        flaky = sorted(set(first.red) - set(second.red))
        message = f"Flaky: {listed(flaky) or f'`{first.check}`'} failed once and then passed."
        yield Finding(kind=About.FLAKY, weight=Weight.NOTE, message=message, tests=tuple(flaky))


def _must_pass(inquiry: Inquiry) -> Iterator[Finding]:
    for name in inquiry.intent.must_pass or ():
        results = [comparison.now for comparison in inquiry.checks_and_scenarios]
        for result in results:
            if red := [test for test in result.red if is_meant_by(test, name) or is_meant_by(name, test)]:
                yield _failure(result, red, inquiry).but(kind=About.MUST_PASS)
        ran = any(is_meant_by(test, name) or is_meant_by(name, test) for result in results for test in result.tests)
        unnamed = [result for result in results if not result.tests and result.check.source is not Source.MODEL]
        if failing := [result for result in unnamed if result.blocks]:
            yield _failure(failing[0], [], inquiry).but(kind=About.MUST_PASS)
        elif not ran and not any(result.outcome is Outcome.PASSED for result in unnamed):
            message = f"The plan says that {name} must pass, but no test of that name ran."
            yield Finding(kind=About.MUST_PASS, weight=Weight.DOUBTS, message=message)


class OldFailures:
    """Names those that `NotRun` does not. They block only without `must_pass`, if they look like the task."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        for comparison in inquiry.comparisons:
            now = comparison.now
            is_a_suite = now.check.source is Source.PROJECT or now.red
            if not is_a_suite or now.outcome is not Outcome.FAILED or comparison.waits_for_packages:
                continue
            red = [test for test in comparison.old_failures if not _is_left_to_its_package(test, comparison, inquiry)]
            red = [test for test in red if not inquiry.obstacles.of_a_failure(test, now)]
            obstacle = None if now.red else inquiry.obstacles.behind(now.output)
            if red or not (now.red or obstacle):
                yield _judge_an_old_failure(comparison, red, inquiry)
            elif obstacle and now.green:
                message = f"`{now.check}` fails with and without the change, though no test does: {obstacle.cause}."
                yield Finding(kind=About.OLD_FAILURE, weight=Weight.NOTE, message=message, check=str(now.check))


def _is_left_to_its_package(test: str, comparison: Comparison, inquiry: Inquiry) -> bool:
    """If it has also been run from its own folder, that is the result which counts."""
    packages = [other for other in inquiry.comparisons if other.check.folder and not comparison.check.folder]
    return any(file_of(again) == file_of(test) for package in packages for again in package.now.tests)


def _judge_an_old_failure(comparison: Comparison, red: list[str], inquiry: Inquiry) -> Finding:
    failing = listed(red, _MOST_OLD_FAILURES_NAMED) or f"`{comparison.check}` ({last_message(comparison.now.output)})"
    finding = Finding(
        kind=About.OLD_FAILURE,
        weight=Weight.DOUBTS,
        message=f"Failing before the change, and still failing: {failing}.",
        check=str(comparison.check),
        tests=tuple(red),
    )
    request = inquiry.intent.request
    if inquiry.intent.must_pass is not None:
        return finding.but(weight=Weight.NOTE) if red else finding
    if request is None:  # nothing is the task, but a red test of the changed code cannot vouch for it
        return finding if not red or _about_changed_code(red, inquiry) else finding.but(weight=Weight.NOTE)
    if not _are_the_task(red, request, inquiry):
        return finding
    message = f"`{comparison.check}` failed as it did before the change, and that looks like the task: {failing}."
    return finding.but(weight=Weight.BLOCKS, message=message)


def _are_the_task(red: list[str], request: str, inquiry: Inquiry) -> bool:
    """The request's words can only make this stricter."""
    named_before = [test for found in inquiry.comparisons for test in found.before.red if _is_named(test, request)]
    if named_before:
        return not set(red).isdisjoint(named_before)
    if _ABOUT_THE_SUITE.search(request):
        return True
    if inquiry.expect is not Expect.NEW_BEHAVIOUR or inquiry.has_a_fail_to_pass_test:
        return False
    return _about_changed_code(red, inquiry) or (not red and inquiry.change.changes_code)


def _about_changed_code(red: list[str], inquiry: Inquiry) -> bool:
    """Whether one of them is in a file that is named after changed code, or names it."""
    subjects = {subject_of(path) for path in inquiry.change.new_files if not inquiry.change.is_test(path)}
    for file in set(map(file_of, red)):
        words = set(re.findall(r"[\w-]+", inquiry.change.workspace.text(file)))
        if subject_of(file) in subjects or not subjects.isdisjoint(words):
            return True
    return False


def _is_named(test: str, request: str) -> bool:
    file_name = file_of(test).rpartition("/")[2]
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", request) for name in (function_of(test), file_name))
