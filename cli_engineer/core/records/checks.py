"""Checks, their results, and what those add up to."""

from enum import StrEnum

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.review import Issue


class Source(StrEnum):
    """Who chose a check."""

    USER = "user"
    """It was given with `--check`."""
    PROJECT = "project"
    """It is the project's own test command."""
    REQUEST = "request"
    """It runs the examples that the request holds."""
    MODEL = "model"
    """The plan named it."""


class Phase(StrEnum):
    """Why a check is being run."""

    BASELINE = "baseline"
    """To see how it stands before the run has changed anything."""
    NEAREST = "nearest"
    """To try the tests nearest to the change before all of a slow suite."""
    CHECK = "check"
    """To judge the files after an iteration's last edit."""
    RERUN = "rerun"
    """To see whether a new failure happens again."""
    WITHOUT_THE_CODE = "without_the_code"
    """To see whether it would pass without the run's code, and so proves nothing."""
    ANSWERS = "answers"
    """To collect what a small model's code gives for calls like the request's examples."""
    SECOND_ATTEMPT = "second_attempt"
    """To see whether a fresh draft of that code gives the same."""

    @property
    def words(self) -> str:
        return self.replace("_", " ")

    @property
    def span_name(self) -> str:
        return self.replace("_", "-")


class Outcome(StrEnum):
    """How a check came out."""

    PASSED = "passed"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANNOT_START = "cannot_start"
    NO_TESTS = "no_tests"
    NOT_ALLOWED = "not_allowed"
    """It needed an approval that it did not get."""
    PROVES_NOTHING = "proves_nothing"
    """It also passes without the run's code."""
    ALREADY_FAILING = "already_failing"
    """It fails only where it failed before the run, and that was not the task."""
    UNCONFIRMED = "unconfirmed"
    """A small model's code meets the request's examples, but no second attempt gave the same answers beyond them."""

    @property
    def words(self) -> str:
        return self.replace("_", " ")


class Check(Record):
    """A shell command that exits with 0 if the work is right."""

    command: str
    source: Source
    title: str = ""
    """Shown in place of a command that would mean nothing to a reader."""

    def __str__(self) -> str:
        return self.title or self.command


class CheckResult(Record):
    """What came of running a check once."""

    check: Check
    outcome: Outcome
    output: str = ""
    seconds: float = 0
    tests: dict[str, bool] = {}
    """Whether each test passed, by its name. Empty if the runner does not say."""

    @property
    def red(self) -> list[str]:
        """The tests that failed."""
        return [name for name, passed in self.tests.items() if not passed]

    @property
    def green(self) -> list[str]:
        """The tests that passed."""
        return [name for name, passed in self.tests.items() if passed]

    @property
    def blocks(self) -> bool:
        """Whether this result keeps the work from being ready."""
        if self.outcome is Outcome.CANNOT_START:
            return self.check.source is not Source.PROJECT  # nobody asked for a suite that was only found
        return self.outcome in (Outcome.FAILED, Outcome.TIMED_OUT)


class Evidence(Record):
    """All that the verifier found out about an iteration's files."""

    checks: tuple[CheckResult, ...] = ()
    objections: tuple[Issue, ...] = ()
    """Reasons other than a failing check why the work is not ready. No reviewer can overrule them."""
    notes: tuple[str, ...] = ()
    """What the reviewer and the user should know."""
    unsteady: tuple[str, ...] = ()
    """Code that changed while the checks ran, and again when they were repeated."""

    @property
    def failing(self) -> list[CheckResult]:
        return [result for result in self.checks if result.blocks]

    @property
    def clear(self) -> bool:
        """Whether nothing here keeps the work from being ready."""
        return not self.objections and not self.failing

    @property
    def verified(self) -> bool:
        """Whether the checks also show that the work is right."""
        if self.unsteady:
            return False
        outcomes = {result.outcome for result in self.checks}
        return self.clear and Outcome.PASSED in outcomes and Outcome.ALREADY_FAILING not in outcomes
