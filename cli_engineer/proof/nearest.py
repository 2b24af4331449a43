"""Which test files can matter to a change."""

import os
from collections.abc import Iterable
from pathlib import PurePosixPath

from cli_engineer.core.records.checks import Check, CheckResult
from cli_engineer.proof.change import ChangeSet
from cli_engineer.proof.names_of_tests import file_of, is_within, subject_of
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.file_kinds import is_named_as_a_test


def nearest_tests(change: ChangeSet, check: Check, result: CheckResult, also: Iterable[str] = ()) -> tuple[str, ...]:
    """The test files that changed, those named after changed code, and `also`, as the check's `files`.

    The result says which files the check runs. If it names no tests, the names of the files have to do.
    """
    known = {file_of(test) for test in result.tests}.intersection(change.listing)
    if not known:
        known = set(filter(is_a_test_program, change.listing))
    changed = {edit.path for edit in change.edits if edit.changes_tests}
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
