"""With the code broken on purpose, does a test notice?"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cli_engineer.core.records.checks import Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.text import counted, listed
from cli_engineer.proof.code.breaks import Break, breaks_in
from cli_engineer.proof.code.places import Place
from cli_engineer.proof.experiment import Experiment
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.names_of_tests import file_of

_MOST_BREAKS = 6
_BREAKS_BEFORE_GIVING_UP = 3
"""So many are tried, whatever the time, before the tests are said to notice none."""
_MOST_TRIES = 10
"""Some breaks do not compile."""
_MOST_MISSES_NAMED = 3


@dataclass
class _Sample:
    """The breaks that were tried."""

    possible: int
    noticed: list[Break] = field(default_factory=list)
    missed: list[Break] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.noticed) + len(self.missed)

    def __str__(self) -> str:
        text = f"tests noticed {len(self.noticed)} of {counted(self.size, 'deliberate break')}"
        if self.possible > self.size:
            text += f" ({self.possible - self.size:,} more not tried)"
        if self.missed:
            text += f"; not noticed: {listed(list(map(str, self.missed)), _MOST_MISSES_NAMED)}"
        return text


class Strength:
    """Samples within the proof's budget. Where no witness is needed, a noticed break is what shows the change."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        needs_a_witness = inquiry.expect in (Expect.NEW_BEHAVIOUR, Expect.NO_CODE)
        judges = [experiment for experiment in inquiry.experiments if _is_a_judge(experiment, inquiry, needs_a_witness)]
        if not judges:
            return
        sample = _sample(inquiry, judges)
        location = sample.missed[0].location if sample.missed else None
        finding = Finding(kind=About.STRENGTH, weight=Weight.DOUBTS, message=str(sample), location=location)
        if sample.noticed and not needs_a_witness:
            yield finding.but(weight=Weight.SHOWS)
        elif sample.noticed:
            yield finding.but(weight=Weight.NOTE if sample.missed else Weight.HOLDS)
        elif sample.missed:
            yield finding
        elif not sample.possible and breaks_in(inquiry.places):
            yield finding.but(message="no test runs the code that could be broken on purpose")
        else:
            message = "no deliberate break could be made in this code"
            yield finding.but(weight=Weight.NOTE if needs_a_witness else Weight.DOUBTS, message=message)


def _is_a_judge(experiment: Experiment, inquiry: Inquiry, needs_a_witness: bool) -> bool:
    if needs_a_witness:
        return inquiry.has_a_witness and bool(experiment.witnesses.names) and experiment.control is not None
    is_about_something = inquiry.change.changes_code or inquiry.expect is Expect.TESTS_ONLY
    return is_about_something and experiment.control is not None


def _sample(inquiry: Inquiry, judges: list[Experiment]) -> _Sample:
    breaks = breaks_in(_places_reached(inquiry, judges))
    sample = _Sample(possible=len(breaks))
    one_try = sum(judge.control.result.seconds for judge in judges if judge.control)
    for fault in breaks[:_MOST_TRIES]:
        is_decided = sample.noticed or sample.size >= _BREAKS_BEFORE_GIVING_UP
        if sample.size == _MOST_BREAKS or (is_decided and not inquiry.can_afford(one_try)):
            break
        match _is_noticed(fault, judges, inquiry):
            case True:
                sample.noticed.append(fault)
            case False:
                sample.missed.append(fault)
    return sample


def _places_reached(inquiry: Inquiry, judges: list[Experiment]) -> list[Place]:
    controls = [judge.control for judge in judges if judge.control]
    if not all(control.is_traced for control in controls) or any(judge.only_reads_the_code for judge in judges):
        return inquiry.places
    reached = {mark for control in controls for mark in control.result.marks}
    return [place for number, place in enumerate(inquiry.places) if number in reached or not place.statement]


def _is_noticed(fault: Break, judges: list[Experiment], inquiry: Inquiry) -> bool | None:
    """None if no check could be run on it."""
    verdict = None
    for judge in judges:
        tests = judge.tests_that_notice(fault)
        if tests is not None:
            verdict = any(_counts(test, judge, inquiry) for test in tests)
        if verdict:
            break
    return verdict


def _counts(test: str, judge: Experiment, inquiry: Inquiry) -> bool:
    """An old test's strength must not be put down to a new one that shows nothing by itself."""
    if inquiry.expect is Expect.TESTS_ONLY:
        is_in_a_known_file = (
            file_of(test) in inquiry.change.listing and judge.comparison.check.source is not Source.USER
        )
        return file_of(test) in inquiry.change.new_files or not is_in_a_known_file or judge.touches_more_than_test_files
    if inquiry.expect is Expect.SAME_BEHAVIOUR:
        return not inquiry.change.is_a_whole_project
    return bool(judge.witnesses.failing) or test in judge.witnesses.unloadable
