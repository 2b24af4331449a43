"""What failed before the change and still does: was it the task?"""

import re
from collections.abc import Iterator

from cli_engineer.core.records.checks import Outcome, Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.text import listed
from cli_engineer.proof.comparisons import Comparison
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.names_of_tests import file_of, function_of, subject_of
from cli_engineer.proof.probes.regressions import missing_dependency, waits_for_packages

_ABOUT_THE_SUITE = re.compile(
    r"\b(failing|broken|red|fix( the| all| my| our)*) (unit )?tests?\b"  # "fix the failing tests"
    r"|\b(tests?|suite|ci)\b[^.\n]{0,30}\b(pass|green|fail)",  # "make the tests pass"
    re.IGNORECASE,
)
_MOST_TESTS_NAMED = 20


class OldFailures:
    """Always names them. They block only where the plan gives no `must_pass`, and they look like the task."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        for comparison in inquiry.comparisons:
            now = comparison.now
            is_a_suite = now.check.source is Source.PROJECT or now.red
            if not is_a_suite or now.outcome is not Outcome.FAILED or waits_for_packages(comparison):
                continue
            red = [test for test in comparison.old_failures if not _is_left_to_its_package(test, comparison, inquiry)]
            if (red or not comparison.old_failures) and not missing_dependency(comparison, inquiry):
                yield _judge(comparison, red, inquiry)


def _is_left_to_its_package(test: str, comparison: Comparison, inquiry: Inquiry) -> bool:
    """If it has also been run from its own folder, that is the result which counts."""
    packages = [other for other in inquiry.comparisons if other.check.folder and not comparison.check.folder]
    return any(file_of(again) == file_of(test) for package in packages for again in package.now.tests)


def _judge(comparison: Comparison, red: list[str], inquiry: Inquiry) -> Finding:
    failing = listed(red, _MOST_TESTS_NAMED) or f"`{comparison.check}`"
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
