"""Checks, their results, and what those add up to."""

from enum import StrEnum

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.review import Issue


class Source(StrEnum):
    USER = "user"
    PROJECT = "project"
    REQUEST = "request"
    MODEL = "model"


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANNOT_START = "cannot_start"
    NO_TESTS = "no_tests"
    NOT_ALLOWED = "not_allowed"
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
    command: str
    source: Source
    title: str = ""

    def __str__(self) -> str:
        return self.title or self.command


class CheckResult(Record):
    check: Check
    outcome: Outcome
    output: str = ""
    seconds: float = 0
    tests: dict[str, bool] = {}
    """Whether each test that ran passed, where the runner says."""

    @property
    def red(self) -> list[str]:
        return [name for name, passed in self.tests.items() if not passed]

    @property
    def blocks(self) -> bool:
        if self.outcome is Outcome.CANNOT_START:
            return self.check.source is not Source.PROJECT
        return self.outcome in (Outcome.FAILED, Outcome.TIMED_OUT)


class Evidence(Record):
    checks: tuple[CheckResult, ...] = ()
    objections: tuple[Issue, ...] = ()
    """Reasons beside a failing check why the work is not ready. No reviewer can lift them."""
    notes: tuple[str, ...] = ()
    """What the reviewer and the user should know."""

    @property
    def clear(self) -> bool:
        return not self.objections and not any(result.blocks for result in self.checks)

    @property
    def verified(self) -> bool:
        outcomes = {result.outcome for result in self.checks}
        return self.clear and Outcome.PASSED in outcomes and Outcome.ALREADY_FAILING not in outcomes
