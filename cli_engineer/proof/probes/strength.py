"""With the code broken on purpose, does a test notice?"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.text import counted, listed
from cli_engineer.proof.code.breaks import Break, Damage, breaks_in
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.jury import Jury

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
        jury = Jury(inquiry)
        if not jury.experiments:
            return
        sample = _sample(inquiry, jury)
        location = sample.missed[0].location if sample.missed else None
        finding = Finding(kind=About.STRENGTH, weight=Weight.DOUBTS, message=str(sample), location=location)
        if undone := [fault for fault in sample.missed if _undoes_a_refactoring(fault, inquiry)]:
            message = f"{undone[0].location} may behave differently now, and no test tells the new line from the old."
            yield finding.but(message=message, location=undone[0].location)
        elif sample.noticed and not jury.needs_a_witness:
            yield finding.but(weight=Weight.SHOWS)
        elif sample.noticed:
            yield finding.but(weight=Weight.NOTE if sample.missed else Weight.HOLDS)
        elif sample.missed:
            yield finding.but(message=f"{sample}. Make a test demand the exact result.")
        elif not sample.possible and breaks_in(inquiry.places):
            yield finding.but(message="No test runs the changed code, apart from its declarations.")
        else:
            message = "no deliberate break could be made in this code"
            yield finding.but(weight=Weight.NOTE if jury.needs_a_witness else Weight.DOUBTS, message=message)


def _sample(inquiry: Inquiry, jury: Jury) -> _Sample:
    breaks = breaks_in(jury.places)
    sample = _Sample(possible=len(breaks))
    for fault in _most_telling_first(breaks, inquiry, jury)[:_MOST_TRIES]:
        is_decided = sample.noticed or sample.size >= _BREAKS_BEFORE_GIVING_UP
        if sample.size == _MOST_BREAKS or (is_decided and not inquiry.can_afford(jury.seconds)):
            break
        match jury.notices(fault):
            case True:
                sample.noticed.append(fault)
            case False:
                sample.missed.append(fault)
    return sample


def _most_telling_first(breaks: list[Break], inquiry: Inquiry, jury: Jury) -> list[Break]:
    """Orders the breaks, and leaves out those that even a test with no real assertion would notice.

    A test that wants just any answer notices an empty body, and one that asserts nothing notices a wrong file name.
    """
    logic = [fault for fault in breaks if fault.damage is Damage.LOGIC]
    if logic and jury.shows_only_that_the_code_exists:
        return [*logic, *(fault for fault in breaks if fault.damage is Damage.DETAIL)]
    if inquiry.expect is Expect.TESTS_ONLY:
        return [fault for fault in breaks if fault.damage is not Damage.DETAIL] or breaks
    return sorted(breaks, key=lambda fault: not _undoes_a_refactoring(fault, inquiry))


def _undoes_a_refactoring(fault: Break, inquiry: Inquiry) -> bool:
    """Whether the break gives a line back as it was, so that the change has itself swapped an operator."""
    if inquiry.expect is not Expect.SAME_BEHAVIOUR:
        return False
    edits = [edit for edit in inquiry.change.edits if edit.path == fault.source.path]
    return any(fault.broken_line in edit.old.lines - edit.new.lines for edit in edits)
