"""The receipt: what a person needs to know in order to decide how closely to read a change."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.lines import ChangedLine, how_many_to_read
from cli_engineer.core.records.plan import Question
from cli_engineer.core.records.proof import Proof, RequirementStatus, Standing
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.text import joined, listed, one_line

_LABELS_BY_KIND = {
    About.NOT_RUN: "Not run",
    About.RUNS: "Runs",
    About.STRENGTH: "Strength",
    About.COVERAGE: "Unseen",
    About.LINE: "Read",
    About.DIFFERENCE: "Changed",
    About.NOT_COMPARED: "Unseen",
    About.UNTESTED: "Untested",
}
_LABELS_BY_WEIGHT = {
    Weight.BLOCKS: "Blocks",
    Weight.UNKNOWN: "Unknown",
    Weight.SHOWS: "Shown",
    Weight.HOLDS: "Held",
    Weight.ASKS: "Doubt",
    Weight.DOUBTS: "Doubt",
    Weight.NOTE: "Note",
}
_ORDER = (
    "Blocks",
    "Unknown",
    "Shown",
    "Runs",
    "Held",
    "Not run",
    "Strength",
    "Changed",
    "Read",
    "Unseen",
    "Untested",
    "Doubt",
    "Note",
)
_DECISIVE = (Weight.BLOCKS, Weight.UNKNOWN, Weight.SHOWS, Weight.DOUBTS)
_WEIGHTIEST_FIRST = (Weight.BLOCKS, Weight.UNKNOWN, Weight.ASKS, Weight.DOUBTS, Weight.SHOWS)
_LONGEST_LINE = 600
_LONGEST_REQUIREMENT = 200
_MOST_TESTS_NAMED = 2
_MOST_TO_READ = 10
_MOST_REQUIREMENTS = 8
_MOST_QUESTIONS = 5


class Line(NamedTuple):
    """One line of a receipt."""

    label: str
    text: str

    def __str__(self) -> str:
        return f"  {self.label:<9} {one_line(self.text, _LONGEST_LINE)}"

    def wrapped(self, width: int) -> str:
        indent = str(Line("", ""))
        return textwrap.fill(str(self), width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def receipt(findings: Sequence[Finding]) -> list[Line]:
    weightiest_first = sorted(
        findings, key=lambda finding: finding.kind is About.LINE and finding.weight is Weight.NOTE
    )
    lines = [Line(_label(finding), finding.message) for finding in weightiest_first]
    held = [line.text for line in lines if line.label == "Held"]
    lines = [line for line in lines if line.label != "Held"]
    if held:
        lines.append(Line("Held", ", ".join(held)))
    lines = _with_few_to_read(lines)
    return sorted(dict.fromkeys(lines), key=lambda line: _ORDER.index(line.label))


def heading(verdict: str, lines: Sequence[ChangedLine]) -> str:
    return joined([f"{verdict.capitalize()}.", how_many_to_read(lines)], " ")


def verdict_and_receipt(proof: Proof) -> str:
    return "\n".join([heading(proof.verdict, proof.lines), *map(str, receipt(proof.findings))])


def in_one_line(proof: Proof) -> str:
    """The verdict, and the finding that does most to decide it."""
    deciding = [finding for weight in _WEIGHTIEST_FIRST for finding in proof.weighing(weight)]
    return one_line(
        joined(
            [f"{proof.verdict}.", how_many_to_read(proof.lines), *(finding.message for finding in deciding[:1])], " "
        ),
        _LONGEST_LINE,
    )


def accounting(requirements: Sequence[RequirementStatus]) -> list[str]:
    """A line for each requirement, and another for its tests. A long list shows those that are not proven."""
    shown = list(requirements)
    if len(shown) > _MOST_REQUIREMENTS:
        shown = [wanted for wanted in shown if wanted.status is not Standing.PROVEN]
        shown = sorted(shown, key=lambda wanted: list(Standing).index(wanted.status), reverse=True)[:_MOST_REQUIREMENTS]
    lines = []
    for wanted in shown:
        lines.append(Line(wanted.status, f"{wanted.id}. {one_line(wanted.text, _LONGEST_REQUIREMENT)}"))
        if wanted.status is Standing.PROVEN:
            lines.append(Line("", f"by {listed(wanted.tests, _MOST_TESTS_NAMED)}"))
    for status, count in Counter(wanted.status for wanted in requirements if wanted not in shown).items():
        lines.append(Line(status, f"{count} {'more' if shown else 'of them'}, which the report lists"))
    return ["Requirements:", *map(str, lines)] if lines else []


def open_questions(questions: Sequence[Question]) -> list[str]:
    items = list(map(str, questions[:_MOST_QUESTIONS]))
    if len(questions) > _MOST_QUESTIONS:
        items.append(f"and {len(questions) - _MOST_QUESTIONS} more, which the report lists")
    return headed("Left open by the request:", items)


def headed(title: str, items: Sequence[str]) -> list[str]:
    """The lines of a list under its title. An empty list has none."""
    return [title, *(f"  - {one_line(item, _LONGEST_LINE)}" for item in items)] if items else []


def first_to_read(result: Result) -> str:
    """The one thing that most deserves a look: what is wrong, in doubt or untested, or else the test that shows it."""
    doubts = [finding for finding in result.findings if finding.weight in (Weight.ASKS, Weight.DOUBTS)]
    weak_spots = [finding for finding in result.findings if finding.weight is Weight.NOTE and finding.location]
    candidates = [
        *filter(None, [result.blocked]),
        *(issue.description for issue in result.issues if issue.blocks),
        *(finding.message for finding in result.findings if finding.weight is Weight.UNKNOWN),
        *([] if result.status is Status.READY else [result.summary.partition("\n")[0]]),
        *(finding.message for finding in (*doubts, *weak_spots)),
        *map(str, result.issues),
        *(finding.message for finding in result.findings if finding.weight is Weight.SHOWS),
    ]
    return one_line(candidates[0], _LONGEST_LINE) if candidates else ""


def _with_few_to_read(lines: list[Line]) -> list[Line]:
    """A large change would bury the rest under them."""
    surplus = [line for line in lines if line.label == "Read"][_MOST_TO_READ:]
    if len(surplus) <= 1:
        return lines
    kept = [line for line in lines if line not in surplus]
    return [*kept, Line("Read", f"and {len(surplus)} more places, which the report and --json show")]


def _label(finding: Finding) -> str:
    decides_the_verdict = finding.weight in _DECISIVE and finding.kind not in (About.UNTESTED, About.LINE)
    if decides_the_verdict:
        return _LABELS_BY_WEIGHT[finding.weight]
    return _LABELS_BY_KIND.get(finding.kind) or _LABELS_BY_WEIGHT[finding.weight]
