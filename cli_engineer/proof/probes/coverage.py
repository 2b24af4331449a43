"""Which changed files cannot be traced, and which changed test file never ran?"""

from collections.abc import Iterator

from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.text import listed
from cli_engineer.proof.change import Edit
from cli_engineer.proof.checks.comparison import is_a_test_program
from cli_engineer.proof.checks.names import file_of, is_within
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.workspace.paths import is_machine_made

_MOST_FILES_NAMED = 4


class Coverage:
    """What the status of the lines cannot show, since they are in no code that can be traced."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        yield from _tests_that_never_ran(inquiry)
        has_a_control = any(experiment.control for experiment in inquiry.experiments)
        if has_a_control and inquiry.expect is not Expect.TESTS_ONLY and inquiry.uncovered is None:
            message = "the checks do not pass on traced code, so it is not known which lines they run"
            yield Finding(kind=About.COVERAGE, weight=Weight.NOTE, message=message)
        unreadable = [edit.path for edit in inquiry.change.edits if _cannot_be_instrumented(edit)]
        if unreadable and inquiry.experiments:
            message = f"the lines of {listed(unreadable, _MOST_FILES_NAMED)} are not judged"
            yield Finding(kind=About.COVERAGE, weight=Weight.NOTE, message=message, location=unreadable[0])


def _cannot_be_instrumented(edit: Edit) -> bool:
    """Data, or code in a language that has no grammar here."""
    is_only_for_tools = edit.path.startswith(".") or is_machine_made(edit.path)
    return (
        edit.changes_code
        and not is_only_for_tools
        and edit.change.after is not None
        and edit.new.instrumentation is None
    )


def _tests_that_never_ran(inquiry: Inquiry) -> Iterator[Finding]:
    results = [comparison.now for comparison in inquiry.comparisons]
    files_that_ran = {file_of(test) for result in results for test in result.tests}
    names_its_files = all(result.tests for result in results) and files_that_ran.issubset(inquiry.change.listing)
    if not results or not names_its_files:
        return
    changed = [edit.path for edit in inquiry.change.edits if edit.change.after and is_a_test_program(edit.path)]
    files_that_ran |= set(map(file_of, inquiry.scenarios.now.tests if inquiry.scenarios else ()))
    idle = [path for path in changed if not any(is_within(path, whole) for whole in files_that_ran)]
    rests_on_them = inquiry.expect is Expect.TESTS_ONLY and idle == changed
    for path in idle:
        weight = Weight.DOUBTS if rests_on_them else Weight.NOTE
        yield Finding(kind=About.COVERAGE, weight=weight, message=f"no test in {path} ran", location=path)
