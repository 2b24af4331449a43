"""Proves a change that someone else has made, with no plan to go by, and finds the line for each finding."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from cli_engineer.config.settings import Settings
from cli_engineer.core.records.checks import Check, Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.records.proof import Assessment, Level, Proof, Remark
from cli_engineer.core.text import listed
from cli_engineer.events import EvidenceWeighed
from cli_engineer.proof.change import ChangeSet, Edit
from cli_engineer.proof.checks.executor import CheckExecutor
from cli_engineer.proof.checks.names import file_of, function_of
from cli_engineer.proof.checks.runner import location_in
from cli_engineer.proof.intent import Intent
from cli_engineer.proof.probes.not_run import out_of_sight
from cli_engineer.proof.source import name_of
from cli_engineer.proof.verification import verify
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.textfile import bare_lines

_LEVELS = {
    Weight.BLOCKS: Level.ERROR,
    Weight.UNKNOWN: Level.ERROR,
    Weight.ASKS: Level.WARNING,
    Weight.DOUBTS: Level.WARNING,
}
_MOST_FOR_ONE_FINDING = 50
_LINES_OF_A_TEST = 10
_PATH_AND_LINE = re.compile(r"(.*?)(?::(\d+))?", re.DOTALL)


def assess_change(
    executor: CheckExecutor, base: str, read_at: float, refactor: bool, settings: Settings, known: Intent | None = None
) -> Assessment:
    """`read_at` is the time at which the change was read from the disk."""
    change = executor.change
    if not change.edits:
        nothing = Finding(
            kind=About.UNTESTED, weight=Weight.DOUBTS, message="The commits change no file in this folder."
        )
        return Assessment(base=base, proof=Proof(findings=tuple(out_of_sight(change)) or (nothing,)))
    proof = verify(change, _intent(change, refactor, settings, known or Intent()), executor)
    proof = proof.adding(*_withdrawn_if_edited(change, read_at))
    proof = executor.span.emit(EvidenceWeighed(evidence=proof)).evidence
    return Assessment(base=base, proof=proof, remarks=_remarks_on(proof, change))


def _intent(change: ChangeSet, refactor: bool, settings: Settings, known: Intent) -> Intent:
    """The files that changed have to say what is meant."""
    expect = Expect.SAME_BEHAVIOUR if refactor else Expect.NEW_BEHAVIOUR
    if not change.changes_code and any(edit.changes_tests for edit in change.edits):
        expect = Expect.TESTS_ONLY
    checks = tuple(Check(command=command, source=Source.USER) for command in settings.check)
    return replace(
        known,
        expect=expect,
        checks=checks,
        allow_test_changes=settings.allow_test_changes,
        most_mutants=settings.mutants,
    )


def _withdrawn_if_edited(change: ChangeSet, read_at: float) -> Iterator[Finding]:
    workspace = change.workspace
    edited = set(workspace.differing_from(change.new_files))
    edited.update(filter(is_source_code, workspace.changed_after(read_at)))
    if edited:
        message = f"{listed(sorted(edited))} changed while this ran, so it is about older code. Run it again."
        yield Finding(kind=About.UNSTEADY, weight=Weight.DOUBTS, message=message)


class _Line(NamedTuple):
    """A line of a file that exists."""

    path: str
    number: int


def _remarks_on(proof: Proof, change: ChangeSet) -> tuple[Remark, ...]:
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
            remark = Remark(level=level, rule=finding.kind, message=message, path=path, line=number)
            remarks.append(remark.but(cause=_changed_line_behind(_Line(path, number), change)))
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
    edit = change.edit_of(found[1])
    return _where_it_begins(edit) if edit else _Line(found[1], 1)


def _line_of_test(test: str, change: ChangeSet) -> _Line | None:
    """The first line that has the test's name."""
    path = file_of(test)
    name = re.compile(rf"(?<!\w){re.escape(function_of(test))}(?!\w)")
    for number, text in enumerate(bare_lines(change.workspace.text(path)), 1):
        if "::" in test and name.search(text):
            return _Line(path, number)
    return _line_at(path, change)


def _changed_line_behind(line: _Line, change: ChangeSet) -> _Line | None:
    """None if it has changed itself. Otherwise a change to a function that is named there, or else in that file."""
    edit = change.edit_of(line.path)
    if edit and line.number in edit.changed_lines:
        return None
    lines = bare_lines(change.workspace.text(line.path))
    for text in ("\n".join(lines[line.number - 1 :][:_LINES_OF_A_TEST]), "\n".join(lines)):
        words = set(re.findall(r"\w+", text))
        for place in change.places:
            if place.function and name_of(place.function) in words and place.lines:
                return _Line(place.source.path, place.lines[0])
    return _first_changed_line(change)


def _first_changed_line(change: ChangeSet) -> _Line:
    """In code if any has changed, and in a file that is still there if there is one."""
    return _where_it_begins(max(change.edits, key=lambda edit: (edit.change.after is not None, edit.changes_code)))


def _where_it_begins(edit: Edit) -> _Line:
    return _Line(edit.path, min(edit.changed_lines, default=1))
