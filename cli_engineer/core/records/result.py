"""How a run came out. These are the fields that `--json` prints."""

from enum import StrEnum
from pathlib import Path

from cli_engineer.core.records.assessment import Assessment
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.checks import CheckResult
from cli_engineer.core.records.findings import Finding, Verdict, verdict_of
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.proof import RequirementStatus
from cli_engineer.core.records.review import Issue
from cli_engineer.core.records.running import Page, Recipe
from cli_engineer.core.records.usage import NO_USAGE, Usage


class Status(StrEnum):
    """How a run ended, as scripts see it."""

    READY = "ready"
    NOT_READY = "not_ready"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    PLANNED = "planned"
    EDITED = "edited"
    """A chat changed the files by itself, and nothing has judged them."""

    @property
    def words(self) -> str:
        return self.replace("_", " ")


class AttemptSummary(Record):
    """How one of a run's several attempts came out."""

    number: int
    verdict: str
    """As a result words it, or `stopped`."""
    chosen: bool
    run_dir: Path
    files: tuple[str, ...]
    usage: Usage
    read_first: str


class Result(Record):
    """A run's verdict, the files that it changed, and what it cost."""

    status: Status
    verified: bool = False
    """Whether this change was shown to work, and nothing puts that in doubt."""
    run_dir: Path
    workspace: Path
    files: tuple[str, ...] = ()
    iterations: int = 0
    usage: Usage = NO_USAGE
    usage_by_role: dict[Role, Usage] = {}
    summary: str = ""
    checks: tuple[CheckResult, ...] = ()
    issues: tuple[Issue, ...] = ()
    notes: tuple[str, ...] = ()
    unheard: tuple[str, ...] = ()
    """What the user added to the request too late for any model to see."""
    budget_spent: bool = False
    findings: tuple[Finding, ...] = ()
    requirements: tuple[RequirementStatus, ...] = ()
    blocked: str | None = None
    """The model's reason, if it could not go on."""
    recipe: Recipe | None = None
    """How to install, test and start a new project."""
    pages: tuple[Page, ...] = ()
    branch: str | None = None
    """The branch that has been given the changes, as `commit`."""
    commit: str | None = None
    attempts: tuple[AttemptSummary, ...] = ()
    assessment: Assessment | None = None
    """Of the change that `review --base` or `security --base` has read."""

    @property
    def verdict(self) -> str:
        if self.status is not Status.READY:
            return self.status.words
        if self.verified:
            return Verdict.VERIFIED.value
        was_tested = verdict_of(self.findings) is not Verdict.NOT_TESTED if self.findings else bool(self.checks)
        return Verdict.NOT_VERIFIED.value if was_tested else Verdict.NOT_TESTED.value

    def noting(self, note: str) -> "Result":
        return self.but(notes=(*self.notes, note), summary=f"{self.summary}\n- {note}")

    def not_ready(self, reason: str) -> "Result":
        """For work that could not be put where it was wanted. The rest of the summary still describes that work."""
        summary = f"Not ready. {reason}\nThe work itself: {self.summary}"
        return self.but(status=Status.NOT_READY, verified=False, notes=(*self.notes, reason), summary=summary)
