"""The reviewer's verdict."""

from enum import StrEnum

from pydantic import ConfigDict

from cli_engineer.core.records.base import Names, Record


class Severity(StrEnum):
    """How much an issue matters. A critical or major one keeps the work from being ready."""

    CRITICAL = "critical"
    MAJOR = "major"
    MINOR = "minor"
    INFO = "info"


class Quality(StrEnum):
    """The reviewer's overall grade, best first."""

    EXCELLENT = "excellent"
    GOOD = "good"
    FAIR = "fair"
    POOR = "poor"


class Issue(Record):
    """Something that is wrong with the work."""

    model_config = ConfigDict(extra="forbid")

    severity: Severity = Severity.MAJOR
    category: str = "general"
    description: str
    location: str | None = None
    suggestion: str | None = None

    @property
    def blocks(self) -> bool:
        return self.severity in (Severity.CRITICAL, Severity.MAJOR)

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        advice = f" Suggestion: {self.suggestion}" if self.suggestion else ""
        return f"[{self.severity}] {place}{self.description}{advice}"


class RequirementReview(Record):
    """Whether the reviewer finds one of the plan's requirements met, and which tests show that."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    met: bool
    tests: Names = ()


class ReviewResult(Record):
    """Whether the reviewer finds the work ready, and what it found wrong."""

    model_config = ConfigDict(extra="forbid")  # a misspelled `issues` must not pass for an approval

    ready_to_deploy: bool
    quality: Quality = Quality.FAIR
    summary: str = ""
    issues: tuple[Issue, ...] = ()
    requirements: tuple[RequirementReview, ...] = ()
    test_changes_justified: bool | None = None
    """Its answer to the proof's questions about the tests. None if it gave none."""

    @property
    def approves(self) -> bool:
        """A yes that comes with a critical or major issue is no approval."""
        return self.ready_to_deploy and not any(issue.blocks for issue in self.issues)
