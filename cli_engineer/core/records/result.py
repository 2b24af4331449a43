"""How a run came out. These are the fields that `--json` prints."""

from enum import StrEnum
from pathlib import Path

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.checks import CheckResult
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.review import Issue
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
    """Whether checks ran after the last edit, passed, and count as evidence."""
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

    @property
    def verdict(self) -> str:
        if self.status is not Status.READY:
            return self.status.words
        if self.verified:
            return "ready, verified"
        if self.checks:
            return "ready, not verified"
        return "ready, not tested"
