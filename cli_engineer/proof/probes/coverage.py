"""Which changed lines does no test run, and which changed test file never ran?"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.text import listed
from cli_engineer.proof.change import Edit
from cli_engineer.proof.checks.comparison import is_a_test_program
from cli_engineer.proof.checks.names import file_of, is_within
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.source import CodePlace

_MOST_RANGES_NAMED = 6
_MOST_FILES_NAMED = 4


class Coverage:
    """Reads the marks that instrumented code left. It costs "verified" only if no test runs any of the change."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        yield from _tests_that_never_ran(inquiry)
        if inquiry.expect is not Expect.TESTS_ONLY and any(place.statement for place in inquiry.places):
            yield from _code_that_never_ran(inquiry)
        unmeasured = [edit.path for edit in inquiry.change.edits if _cannot_be_instrumented(edit)]
        if unmeasured and inquiry.experiments:
            message = f"it is not known which of the changes to {listed(unmeasured, _MOST_FILES_NAMED)} the tests use"
            yield Finding(kind=About.COVERAGE, weight=Weight.NOTE, message=message, location=unmeasured[0])


def _cannot_be_instrumented(edit: Edit) -> bool:
    """Data, or code in a language that has no grammar here."""
    is_only_for_git = edit.path.endswith((".gitignore", ".gitattributes"))
    return (
        edit.changes_code and not is_only_for_git and edit.change.after is not None and edit.new.instrumentation is None
    )


def _code_that_never_ran(inquiry: Inquiry) -> Iterator[Finding]:
    if not any(experiment.control for experiment in inquiry.experiments):
        return
    uncovered = inquiry.uncovered
    if uncovered is None:
        message = "the checks do not pass on traced code, so it is not known which lines they run"
        yield Finding(kind=About.COVERAGE, weight=Weight.NOTE, message=message)
        return
    is_all_of_it = len(uncovered) == len(inquiry.places)
    is_what_the_user_wants = any(
        found.only_reads_the_code and found.fail_to_pass.names for found in inquiry.experiments
    )
    weight = Weight.DOUBTS if is_all_of_it and not is_what_the_user_wants else Weight.NOTE
    is_of_a_part = any(comparison.stands_for for comparison in inquiry.comparisons)
    who = "the tests that were traced, which are not all, do not run" if is_of_a_part else "no test runs"
    for path, lines in _lines_by_file(uncovered).items():
        message = f"{who} {path}:{listed(_ranges(lines), _MOST_RANGES_NAMED)}"
        yield Finding(kind=About.COVERAGE, weight=weight, message=message, location=f"{path}:{lines[0]}")


def _lines_by_file(places: list[CodePlace]) -> dict[str, list[int]]:
    lines = defaultdict(set)
    for place in places:
        lines[place.source.path].update(place.lines)
    return {path: sorted(found) for path, found in lines.items()}


def _ranges(lines: list[int]) -> list[str]:
    """`[3, 4, 5, 9]` gives `3-5` and `9`."""
    runs = [[line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0])]
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]


def _tests_that_never_ran(inquiry: Inquiry) -> Iterator[Finding]:
    results = [comparison.now for comparison in inquiry.comparisons]
    files_that_ran = {file_of(test) for result in results for test in result.tests}
    names_its_files = all(result.tests for result in results) and files_that_ran.issubset(inquiry.change.listing)
    if not results or not names_its_files:
        return
    changed = [edit.path for edit in inquiry.change.edits if edit.change.after and is_a_test_program(edit.path)]
    idle = [path for path in changed if not any(is_within(path, whole) for whole in files_that_ran)]
    rests_on_them = inquiry.expect is Expect.TESTS_ONLY and idle == changed
    for path in idle:
        weight = Weight.DOUBTS if rests_on_them else Weight.NOTE
        yield Finding(kind=About.COVERAGE, weight=weight, message=f"no test in {path} ran", location=path)
