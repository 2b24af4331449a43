"""What the tests say about each changed line, and about its mutants, and what else the change does."""

from collections.abc import Sequence
from enum import StrEnum

from cli_engineer.core.records.base import Record

BEYOND_THE_SAMPLE = "(see --mutants)"
"""Ends the reason for a line that only a larger sample would settle, and no further test."""


class MutantOutcome(StrEnum):
    """What came of running the tests on one mutant."""

    KILLED = "killed"
    HUNG = "hung"
    """A test did not end, though it does on the real code. That catches it too."""
    SURVIVED = "survived"
    UNREACHED = "unreached"
    """No test runs its line."""
    INVALID = "invalid"
    """It does not build or load, or it only has the wrong type. That says nothing about the tests."""

    @property
    def is_caught(self) -> bool:
        return self in (MutantOutcome.KILLED, MutantOutcome.HUNG)


class MutantResult(Record):
    """A mutant's outcome, and the first test that caught it."""

    outcome: MutantOutcome
    test: str = ""
    took_scenarios: bool = False
    basis: str = ""
    """If a scenario caught it, a hash of the code and of that scenario. The catch holds while they stay the same."""


class MutantCounts(Record):
    """The last four add up to the first. Invalid ones are in none of them."""

    total: int = 0
    killed: int = 0
    survived: int = 0
    unreached: int = 0
    not_tried: int = 0


class LineStatus(StrEnum):
    """How far the tests hold a line."""

    TESTED = "tested"
    """They run it, and catch its mutants."""
    WEAK = "weak"
    """It is run, but a mutant survives, or none could be tried."""
    UNTESTED = "untested"


class ChangedLine(Record):
    """One that has logic in it."""

    path: str
    line: int
    status: LineStatus
    code: str = ""
    """The start of its text, for one that is to be read."""
    tests: tuple[str, ...] = ()
    """A few that hold it: those that catch its mutants, or else those that run it."""
    survivors: tuple[str, ...] = ()
    """What can be done to it with every test still passing, such as "`<=` for `<`"."""
    why: str = ""
    """For one that is to be read, the reason in a few words."""

    @property
    def location(self) -> str:
        return f"{self.path}:{self.line}"


class Difference(Record):
    """A call on which the old and the new code differ. It can be pasted into a prompt that has its file's names."""

    location: str
    call: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"`{self.call}` was `{self.old}` and is now `{self.new}`"


def how_many_to_read(lines: Sequence[ChangedLine]) -> str:
    """A sentence, or nothing if no logic has changed."""
    to_read = sum(line.status is not LineStatus.TESTED for line in lines)
    if len(lines) == 1:
        return "Please read the changed line." if to_read else "Tests hold the changed line."
    if to_read:
        return f"Please read {to_read:,} of {len(lines):,} changed lines."
    return f"Tests hold all {len(lines):,} changed lines." if lines else ""
