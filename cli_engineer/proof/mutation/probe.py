"""Do the tests kill mutants of the changed code?"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.text import counted, listed
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.mutation.mutants import Damage, Mutant, mutants_in
from cli_engineer.proof.mutation.runner import MutantOutcome, MutantRunner

_MOST_MUTANTS = 6
_MUTANTS_BEFORE_GIVING_UP = 3
"""So many are tried, whatever the time, before the tests are said to kill none."""
_MOST_TRIES = 10
"""Some mutants do not compile."""
_MOST_SURVIVORS_NAMED = 3


@dataclass
class _Sample:
    """The mutants that were tried."""

    possible: int
    killed: list[Mutant] = field(default_factory=list)
    survived: list[Mutant] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.killed) + len(self.survived)

    def __str__(self) -> str:
        text = f"tests noticed {len(self.killed)} of {counted(self.size, 'deliberate break')}"
        if self.possible > self.size:
            text += f" ({self.possible - self.size:,} more not tried)"
        if self.survived:
            text += f"; not noticed: {listed(list(map(str, self.survived)), _MOST_SURVIVORS_NAMED)}"
        return text


class Mutation:
    """The probe. It samples within the proof's budget. With no fail-to-pass test due, a kill shows the change."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        runner = MutantRunner(inquiry)
        if not runner.experiments:
            return
        sample = _sample(inquiry, runner)
        location = sample.survived[0].location if sample.survived else None
        finding = Finding(kind=About.STRENGTH, weight=Weight.DOUBTS, message=str(sample), location=location)
        if undone := [mutant for mutant in sample.survived if _undoes_a_refactoring(mutant, inquiry)]:
            message = f"{undone[0].location} may behave differently now, and no test tells the new line from the old."
            yield finding.but(message=message, location=undone[0].location)
        elif sample.killed and not runner.needs_a_fail_to_pass_test:
            yield finding.but(weight=Weight.SHOWS)
        elif sample.killed:
            yield finding.but(weight=Weight.NOTE if sample.survived else Weight.HOLDS)
        elif sample.survived:
            yield finding.but(message=f"{sample}. Make a test demand the exact result.")
        elif not sample.possible and mutants_in(inquiry.places):
            yield finding.but(message="No test runs the changed code, apart from its declarations.")
        else:
            message = "no deliberate break could be made in this code"
            yield finding.but(
                weight=Weight.NOTE if runner.needs_a_fail_to_pass_test else Weight.DOUBTS, message=message
            )


def _sample(inquiry: Inquiry, runner: MutantRunner) -> _Sample:
    mutants = mutants_in(runner.places)
    sample = _Sample(possible=len(mutants))
    for mutant in _most_telling_first(mutants, inquiry, runner)[:_MOST_TRIES]:
        is_decided = sample.killed or sample.size >= _MUTANTS_BEFORE_GIVING_UP
        if sample.size == _MOST_MUTANTS or (is_decided and not inquiry.can_afford(runner.seconds)):
            break
        match runner.run(mutant):
            case MutantOutcome.KILLED:
                sample.killed.append(mutant)
            case MutantOutcome.SURVIVED:
                sample.survived.append(mutant)
    return sample


def _most_telling_first(mutants: list[Mutant], inquiry: Inquiry, runner: MutantRunner) -> list[Mutant]:
    """Orders the mutants, and leaves out those that even a test with no real assertion would kill.

    A test that wants just any answer notices an empty body, and one that asserts nothing notices a wrong file name.
    """
    logic = [mutant for mutant in mutants if mutant.damage is Damage.LOGIC]
    if logic and runner.shows_only_that_the_code_exists:
        return [*logic, *(mutant for mutant in mutants if mutant.damage is Damage.DETAIL)]
    if inquiry.expect is Expect.TESTS_ONLY:
        return [mutant for mutant in mutants if mutant.damage is not Damage.DETAIL] or mutants
    return sorted(mutants, key=lambda mutant: not _undoes_a_refactoring(mutant, inquiry))


def _undoes_a_refactoring(mutant: Mutant, inquiry: Inquiry) -> bool:
    """Whether the mutant gives a line back as it was, so that the change has itself swapped an operator."""
    if inquiry.expect is not Expect.SAME_BEHAVIOUR:
        return False
    edits = [edit for edit in inquiry.change.edits if edit.path == mutant.source.path]
    return any(mutant.mutated_line in edit.old.lines - edit.new.lines for edit in edits)
