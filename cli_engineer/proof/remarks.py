"""Finds the line on which each finding of a proof belongs."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from cli_engineer.core.records.assessment import Level, Remark
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.proof import Proof
from cli_engineer.proof.change import ChangeSet, Edit
from cli_engineer.proof.complaints import location_in
from cli_engineer.proof.names_of_tests import file_of, function_of
from cli_engineer.workspace.textfile import bare_lines

_LEVELS = {Weight.BLOCKS: Level.ERROR, Weight.ASKS: Level.WARNING, Weight.DOUBTS: Level.WARNING}
_MOST_FOR_ONE_FINDING = 50
_PATH_AND_LINE = re.compile(r"(.*?)(?::(\d+))?", re.DOTALL)


class _Line(NamedTuple):
    """A line of a file that exists."""

    path: str
    number: int


def remarks_on(proof: Proof, change: ChangeSet) -> tuple[Remark, ...]:
    """A finding that is about no line goes on the first line that changed. Good news gets no remark."""
    folders = {str(result.check): result.check.folder for result in proof.checks}
    remarks = []
    for finding in proof.findings:
        is_a_weak_spot = finding.weight is Weight.NOTE and finding.location is not None
        if finding.weight not in _LEVELS and not is_a_weak_spot:
            continue
        level = _LEVELS.get(finding.weight, Level.NOTE)
        for message, line in _parts_of(finding, folders.get(finding.check or "", ""), change):
            path, number = line or _first_changed_line(change)
            remarks.append(Remark(level=level, rule=finding.kind, message=message, path=path, line=number))
    return tuple(dict.fromkeys(remarks))


def _parts_of(finding: Finding, folder: str, change: ChangeSet) -> Iterator[tuple[str, _Line | None]]:
    """Each of a gate's complaints and each test that fails has a line of its own. The check ran in `folder`."""
    if finding.complaints:
        for complaint in finding.complaints[:_MOST_FOR_ONE_FINDING]:
            location = location_in(complaint)
            line = _line_at(posixpath.join(folder, location), change) if location else None
            yield f"`{finding.check}` has a new complaint: {complaint}", line
    elif finding.tests and finding.kind in (About.CHECK, About.REGRESSION, About.MUST_PASS):
        for test in finding.tests[:_MOST_FOR_ONE_FINDING]:
            yield f"{test} fails in `{finding.check}`.", _line_of_test(test, change)
    else:
        line = _line_of_test(finding.tests[0], change) if finding.tests else None
        yield finding.message, line or _line_at(finding.location or "", change)


def _line_at(location: str, change: ChangeSet) -> _Line | None:
    """For a whole file, that is where its changes begin."""
    found = _PATH_AND_LINE.fullmatch(location)
    if found is None or found[1] not in change.listing:
        return None
    if found[2]:
        return _Line(found[1], max(int(found[2]), 1))
    edit = next((edit for edit in change.edits if edit.path == found[1]), None)
    return _where_it_begins(edit) if edit else _Line(found[1], 1)


def _line_of_test(test: str, change: ChangeSet) -> _Line | None:
    """The first line that has the test's name."""
    path = file_of(test)
    name = re.compile(rf"(?<!\w){re.escape(function_of(test))}(?!\w)")
    for number, text in enumerate(bare_lines(change.workspace.text(path)), 1):
        if "::" in test and name.search(text):
            return _Line(path, number)
    return _line_at(path, change)


def _first_changed_line(change: ChangeSet) -> _Line:
    """In code if any has changed, and in a file that is still there if there is one."""
    return _where_it_begins(max(change.edits, key=lambda edit: (edit.change.after is not None, edit.changes_code)))


def _where_it_begins(edit: Edit) -> _Line:
    return _Line(edit.path, min(edit.changed_lines, default=1))
