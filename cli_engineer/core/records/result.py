"""The ways in which work ends, and the Result that a run makes of that, whose fields `--json` prints.

Both unions of endings are closed, so a `match` that leaves one out fails type checking.
"""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.checks import CheckResult, Page, Recipe, Scenario
from cli_engineer.core.records.findings import Finding, Issue, Verdict, verdict_of
from cli_engineer.core.records.lines import ChangedLine, Difference, MutantCounts
from cli_engineer.core.records.messages import NO_USAGE, Role, Usage
from cli_engineer.core.records.plan import Question
from cli_engineer.core.records.proof import Assessment, RequirementStatus


@dataclass(frozen=True)
class _Ending:
    """What every ending has."""

    reason: str = ""
    """Why the work ended before it was ready, in words for the user."""

    @property
    def ready(self) -> bool:
        return isinstance(self, Ready)


class Ready(_Ending):
    """Every step is done, no check fails, and the reviewer approves."""


class CouldNotTell(_Ending):
    """As for Ready, but tests that bear on the change did not run."""


class NotReady(_Ending):
    """Issues remain after the last iteration that was allowed."""


class Stalled(_Ending):
    """The same files and failures keep coming back."""


class OutOfBudget(_Ending):
    """The next model call would pass the limit on tokens or money."""


class Halted(_Ending):
    """A stage could not go on: there was no usable plan, for example, or the user refused it."""


class Blocked(_Ending):
    """The model says that it cannot go on without the user. `reason` is in its own words."""


class Planned(_Ending):
    """Only a plan was asked for, and it was made."""


class Edited(_Ending):
    """A chat has made a change by itself, with no plan, proof or review."""


class Interrupted(_Ending):
    """The user pressed Ctrl-C."""


class Failed(_Ending):
    """The model's service or the disk failed."""


Ending = Ready | CouldNotTell | NotReady | Stalled | OutOfBudget | Halted | Blocked | Planned
"""How the loop ends."""

RunEnding = Ending | Edited | Interrupted | Failed
"""How a run ends, which can also be in the middle of the loop."""


class Status(StrEnum):
    """How a run ended, as scripts see it."""

    READY = "ready"
    NOT_READY = "not_ready"
    UNKNOWN = "unknown"
    """Tests that bear on the change did not run."""
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    PLANNED = "planned"
    EDITED = "edited"
    """A chat changed the files by itself, and nothing has judged them."""

    @property
    def words(self) -> str:
        return Verdict.UNKNOWN.value if self is Status.UNKNOWN else self.replace("_", " ")

    @classmethod
    def of(cls, verdict: Verdict) -> "Status":
        return {Verdict.NOT_READY: cls.NOT_READY, Verdict.UNKNOWN: cls.UNKNOWN}.get(verdict, cls.READY)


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
    questions: tuple[Question, ...] = ()
    scenarios: tuple[Scenario, ...] = ()
    lines: tuple[ChangedLine, ...] = ()
    mutants: MutantCounts = MutantCounts()
    differences: tuple[Difference, ...] = ()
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
