"""Do the project's linters, type checker and build have a new complaint, and has a merge been left half done?"""

import re
from collections.abc import Iterator

from cli_engineer.core.records.checks import CheckResult, Outcome
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.text import listed
from cli_engineer.proof.change import Edit, Part
from cli_engineer.proof.checks.runner import last_message, location_in, missing_program, new_complaints
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.workspace.paths import is_prose

_MOST_COMPLAINTS_QUOTED = 3

_MARKER = re.compile(r"^(?:(?:<{7,}|>{7,}|\|{7,}) [^\s<>|].*|(?:<{7}|>{7}|\|{7})\r?$)", re.MULTILINE)
_DIVIDER = re.compile(r"^={7}\r?$", re.MULTILINE)


class Gates:
    """A gate that passes needs no baseline, so one is run only for a gate that fails."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        missing: list[str] = []
        for gate in inquiry.gates:
            if gate.command.split()[0] in missing:
                continue
            result = inquiry.lab.now(gate)
            inquiry.further_results.append(result)
            if result.outcome is Outcome.CANNOT_START and (program := missing_program(result.output)):
                missing.append(program)
            else:
                yield judge_gate(result, inquiry)
        if missing:
            message = f"{listed(dict.fromkeys(missing))} (not installed)"
            yield Finding(kind=About.NOT_RUN, weight=Weight.NOTE, message=message)


def judge_gate(now: CheckResult, inquiry: Inquiry) -> Finding:
    name = str(now.check)
    if now.outcome in (Outcome.PASSED, Outcome.NO_TESTS):
        return Finding(kind=About.GATE, weight=Weight.HOLDS, message=f"`{name}`", check=name)
    if now.outcome is not Outcome.FAILED:
        reason = "it timed out" if now.outcome is Outcome.TIMED_OUT else last_message(now.output).rstrip(".")
        message = f"`{name}` did not run: {reason}."
        return Finding(kind=About.NOT_RUN, weight=Weight.NOTE, message=message, check=name)

    before = inquiry.lab.before(now.check)
    complaints = new_complaints(before, now)
    if before.outcome is Outcome.FAILED and not complaints:
        message = f"`{name}` failed before the change too, and has no new complaint."
        return Finding(kind=About.GATE, weight=Weight.NOTE, message=message, check=name)
    changed = inquiry.change.new_files
    complaints.sort(key=lambda complaint: not any(path in complaint for path in changed))
    quoted = listed(complaints, _MOST_COMPLAINTS_QUOTED) or last_message(now.output)
    message = f"`{name}` has a new complaint: {quoted}"
    location = location_in(complaints[0]) if complaints else None
    finding = Finding(kind=About.GATE, weight=Weight.BLOCKS, message=message, check=name, location=location)
    return finding.but(complaints=complaints)


class Conflicts:
    """Looks for git's conflict markers in the changed files."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        for edit in inquiry.change.edits:
            markers = list(_MARKER.finditer(edit.new.text))
            if _MARKER.search(edit.old.text) and not is_prose(edit.path):  # in prose it may underline a heading
                markers += _DIVIDER.finditer(edit.new.text)
            if markers and not _are_quoted(markers, edit):
                line = edit.new.text.count("\n", 0, markers[0].start()) + 1
                location = f"{edit.path}:{line}"
                message = f"{location} still holds a conflict marker. Finish resolving the conflict."
                yield Finding(kind=About.CONFLICT, weight=Weight.BLOCKS, message=message, location=location)


def _are_quoted(markers: list[re.Match[str]], edit: Edit) -> bool:
    """Whether the file only shows a conflict: in a string, in a block of code in a document, or as a test's data."""
    text = edit.new.text
    if edit.new.instrumentation and not edit.new.is_a_page:
        rows = [text.count("\n", 0, marker.start()) for marker in markers]
        first_tokens = [edit.new.tokens_by_row[row][0] for row in rows if row in edit.new.tokens_by_row]
        return all(token.start_point.column > 0 for token in first_tokens)
    if edit.part is Part.TEST:
        return True
    return all(text.count("```", 0, marker.start()) % 2 for marker in markers)
