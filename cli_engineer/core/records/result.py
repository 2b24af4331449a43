"""How an iteration, and a run, came out."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.checks import CheckResult, Evidence, Outcome
from cli_engineer.core.records.files import FileStates
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.plan import Plan, StepResult, StepState
from cli_engineer.core.records.review import Issue, ReviewResult
from cli_engineer.core.records.task import Task
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import fingerprint


class Attempt(Record):
    """One finished iteration."""

    number: int
    plan: Plan
    steps: tuple[StepResult, ...]
    evidence: Evidence
    review: ReviewResult | None
    files: FileStates

    @property
    def ready(self) -> bool:
        return self.review is not None and self.review.approves and self.evidence.clear

    @property
    def issues(self) -> tuple[Issue, ...]:
        failed = [Issue(category="check", description=_failure(r)) for r in self.evidence.checks if r.blocks]
        found = self.review.issues if self.review else ()
        if self.review and not self.review.approves and not any(issue.blocks for issue in found):
            found = (Issue(category="review", description=self.review.summary or "The reviewer said no."), *found)
        return (*self.evidence.objections, *failed, *found)

    @property
    def merit(self) -> tuple[int, ...]:
        """Greater is better. Green tests come before red ones, as a suite that cannot load has few of either."""
        checks = self.evidence.checks
        failing = [result for result in checks if result.blocks]
        passing = sum(result.outcome is Outcome.PASSED for result in checks)
        green = sum(sum(result.tests.values()) for result in failing)
        red = sum(len(result.red) for result in failing)
        return self.ready, self.evidence.clear, passing, -len(failing), green, -red, self.number

    @property
    def state(self) -> str:
        """Equal for two attempts with the same files and the same failures."""
        failures = [(str(r.check), r.red) for r in self.evidence.checks if r.blocks]
        unfinished = [result.step.files for result in self.steps if result.state is not StepState.DONE]
        answers = [] if self.files else [result.text for result in self.steps]
        return fingerprint(sorted(self.files.items()), failures, unfinished, answers)


def _failure(result: CheckResult) -> str:
    return f"`{result.check}` {result.outcome.words}" + (f" ({', '.join(result.red[:5])})" if result.red else "")


@dataclass(frozen=True)
class IterationContext:
    """What an iteration knows about the ones before it."""

    task: Task
    number: int = 1
    limit: int = 1
    attempts: tuple[Attempt, ...] = ()

    @property
    def previous(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def repeats(self) -> int:
        """How many of the latest attempts in a row ended in a state that had been reached before."""
        states = [attempt.state for attempt in self.attempts]
        return next((n for n, state in enumerate(reversed(states)) if state not in states[: -n - 1]), 0)


class Status(StrEnum):
    READY = "ready"
    NOT_READY = "not_ready"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    PLANNED = "planned"

    @property
    def words(self) -> str:
        return self.replace("_", " ")


class Result(Record):
    status: Status
    verified: bool = False
    """Checks ran after the last edit, passed, and count as evidence."""
    run_dir: Path
    workspace: Path
    files: tuple[str, ...] = ()
    iterations: int = 0
    usage: Usage = Usage.model_construct()
    usage_by_role: dict[Role, Usage] = {}
    summary: str = ""
    checks: tuple[CheckResult, ...] = ()
    issues: tuple[Issue, ...] = ()
    notes: tuple[str, ...] = ()
    budget_spent: bool = False

    @property
    def verdict(self) -> str:
        if self.status is not Status.READY:
            return self.status.words
        return "ready, verified" if self.verified else "ready, not verified" if self.checks else "ready, not tested"
