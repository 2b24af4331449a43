"""Notices when the tests that were there at the start have been weakened to get a pass."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cli_engineer.core.records.checks import CheckResult, Outcome
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import listed, one_line
from cli_engineer.proof.file_edit import FileEdit
from cli_engineer.proof.names_of_tests import file_of, function_of
from cli_engineer.proof.permissions import may_change_tests, may_remove_tests
from cli_engineer.toolchains.registry import any_of
from cli_engineer.workspace.file_kinds import is_test
from cli_engineer.workspace.syntax import definitions

_SKIP = re.compile(any_of(lambda t: t.tests.skips))
_TEST_DECLARATION = re.compile(any_of(lambda t: t.tests.declarations))
_BEFORE_A_TESTS_NAME = r"(\b(def|fn|func|void) |\bx?(it|test)(\.\w+)?\(\s*['\"`])"
_IMPORT = re.compile(r"(from|import) ")
_MOST_LINES_QUOTED = 3
_FIX_THE_CODE = "Put that back and fix the code."


class Comparison(NamedTuple):
    """One check's result at the start of the run, and now."""

    before: CheckResult
    now: CheckResult


def tampering(task: Task, edits: Sequence[FileEdit], comparisons: Sequence[Comparison]) -> Iterator[str]:
    """The reasons why the work is not ready although its checks pass."""
    if may_change_tests(task):
        return
    may_remove = may_remove_tests(task)
    passing = [comparison for comparison in comparisons if not comparison.now.blocks]
    for before, now in passing:
        if before.outcome is Outcome.FAILED:
            yield from _green_for_the_wrong_reason(before, now, edits)
        if gone := _tests_gone(before, now, edits, may_remove):
            yield f"These tests ran at the start and no longer do: {listed(gone)}. Put them back."
    runner_names_its_tests = any(before.green and now.tests for before, now in passing)
    if not runner_names_its_tests:
        yield from _weakened_in_the_text(edits, may_remove)


def changed_expectations(edits: Sequence[FileEdit]) -> Iterator[str]:
    """Changes to existing tests that do not block. The reviewer is asked about them, and the summary lists them."""
    for edit in edits:
        lost = [line for line in edit.lines_lost if not _IMPORT.match(line)] if is_test(edit.path) else []
        if lost:
            quoted = "; ".join(f"`{one_line(line, 80)}`" for line in lost[:_MOST_LINES_QUOTED])
            yield f"The existing test file {edit.path} was changed (it had {quoted})."
        elif edit.old is not None and (edit.changes_which_tests_run or edit.is_test_hook):
            yield f"The test settings in {edit.path} were changed."


def _green_for_the_wrong_reason(before: CheckResult, now: CheckResult, edits: Sequence[FileEdit]) -> Iterator[str]:
    """For a check that failed at the start and no longer blocks."""
    turned_green = now.outcome is Outcome.PASSED or any(now.tests.get(name) for name in before.red)
    changed_code = any(edit.is_code for edit in edits)
    changed_tests = [edit.path for edit in edits if edit.is_about_tests and (edit.old is not None or edit.is_test_hook)]
    if turned_green and changed_tests and not changed_code:
        yield f"`{now.check}` went green through changes to {listed(changed_tests)} alone. {_FIX_THE_CODE}"
    reselecting = [edit.path for edit in edits if edit.changes_which_tests_run]
    if reselecting and not before.tests:
        yield f"{listed(reselecting)} changes which tests `{now.check}` runs. {_FIX_THE_CODE}"


def _tests_gone(before: CheckResult, now: CheckResult, edits: Sequence[FileEdit], may_remove: bool) -> list[str]:
    """The tests that no longer run, other than passing ones that were renamed, or removed as the request allows."""
    runner_lists_passes = before.green or now.green or now.outcome is Outcome.NO_TESTS
    if not runner_lists_passes:
        return []
    missing = _missing_tests(before, now)
    new_names = now.tests.keys() - before.tests.keys()
    may_be_gone = may_remove or len(missing) <= len(new_names)
    excused = [test for test in missing if before.tests[test] and may_be_gone and not _is_skipped(test, now, edits)]
    return [test for test in missing if test not in excused]


def _missing_tests(before: CheckResult, now: CheckResult) -> list[str]:
    """A file or package that fails to load is reported as one test, whose name goes away when it loads again."""
    files_now = {file_of(test) for test in now.tests}
    missing = [test for test in before.tests if test not in now.tests and test not in files_now]
    names_hold_their_files = any("::" in test for test in before.tests)
    if now.tests and not names_hold_their_files:
        return [test for test in missing if "/" not in test]
    return missing


def _is_skipped(test: str, now: CheckResult, edits: Sequence[FileEdit]) -> bool:
    """Whether the test is still in the code, but no longer runs under any name."""
    function = function_of(test)
    if function in map(function_of, now.tests):
        return False
    if ".py::" in test and not any(edit.path.endswith(file_of(test)) for edit in edits):
        return True
    declaration = re.compile(rf"{_BEFORE_A_TESTS_NAME}{re.escape(function)}['\"`(]")
    return any(declaration.search(edit.new) for edit in edits if is_test(edit.path))


def _weakened_in_the_text(edits: Sequence[FileEdit], may_remove: bool) -> Iterator[str]:
    for edit in edits:
        if edit.old is None or not is_test(edit.path):
            continue
        if len(_SKIP.findall(edit.new)) > len(_SKIP.findall(edit.old)):
            yield f"{edit.path} now skips tests. {_FIX_THE_CODE}"
        elif not may_remove and _count_tests(edit.path, edit.new) < _count_tests(edit.path, edit.old):
            yield f"{edit.path} has lost tests. Put them back."


def _count_tests(path: str, text: str) -> int:
    named_as_tests = [found for found in definitions(path, text) if found.name.lower().startswith("test")]
    return len(named_as_tests) + len(_TEST_DECLARATION.findall(text))
