"""Do the project's own linter, formatter check, type checker and build have a new complaint?"""

from collections.abc import Iterator

from cli_engineer.core.records.checks import CheckResult, Outcome
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.text import listed
from cli_engineer.proof.complaints import location_in, new_complaints
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.outputs import last_message

_MOST_COMPLAINTS_QUOTED = 3


class Gates:
    """A gate that passes needs no baseline, so one is run only for a gate that fails."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        for gate in inquiry.gates:
            result = inquiry.lab.now(gate)
            inquiry.further_results.append(result)
            yield judge_gate(result, inquiry)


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
