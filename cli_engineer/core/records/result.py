"""How a run came out. These are the fields that `--json` prints."""

from enum import StrEnum
from pathlib import Path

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

    @property
    def words(self) -> str:
        return self.replace("_", " ")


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
    budget_spent: bool = False
    findings: tuple[Finding, ...] = ()
    requirements: tuple[RequirementStatus, ...] = ()
    blocked: str | None = None
    """The model's reason, if it could not go on."""
    recipe: Recipe | None = None
    """How to install, test and start a new project."""
    pages: tuple[Page, ...] = ()

    @property
    def verdict(self) -> str:
        if self.status is not Status.READY:
            return self.status.words
        if self.verified:
            return Verdict.VERIFIED.value
        was_tested = verdict_of(self.findings) is not Verdict.NOT_TESTED if self.findings else bool(self.checks)
        return Verdict.NOT_VERIFIED.value if was_tested else Verdict.NOT_TESTED.value
