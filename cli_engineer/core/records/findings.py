"""What can be said against a change, or for it: a probe's findings, and a reviewer's issues.

There are two records because they are known in different ways. A Finding was measured, and its weight decides the
verdict. An Issue is somebody's opinion, and is public API, since a caller's own reviewer returns them.
"""

from collections.abc import Collection
from enum import StrEnum

from pydantic import ConfigDict, computed_field

from cli_engineer.core.records.base import Names, Record


class Weight(StrEnum):
    """What a finding means for the verdict."""

    BLOCKS = "blocks"
    """The change is not ready."""
    UNKNOWN = "unknown"
    """Tests that bear on the change did not run, so nobody can say whether it is ready."""
    ASKS = "asks"
    """It is for the reviewer to judge. Until then it counts as a doubt."""
    DOUBTS = "doubts"
    """The change may be ready, but it is not verified."""
    SHOWS = "shows"
    """Evidence that this very change works."""
    HOLDS = "holds"
    """Something that the change has not broken."""
    NOTE = "note"
    """Worth knowing, and no more."""


class About(StrEnum):
    """What a finding is about."""

    STEP = "step"
    NO_CHANGE = "no_change"
    """Something was to be changed, and nothing was."""
    LOWERED_BAR = "lowered_bar"
    """After the user added to the request, a plan has asked for less than an earlier one."""
    CONFLICT = "conflict"
    CHECK = "check"
    """A check as a whole: it passes, fails or does not finish."""
    REGRESSION = "regression"
    MUST_PASS = "must_pass"
    OLD_FAILURE = "old_failure"
    FLAKY = "flaky"
    NOT_RUN = "not_run"
    GATE = "gate"
    RUNS = "runs"
    """The project installs, starts and shows its pages, or does not."""
    SCENARIO = "scenario"
    FAIL_TO_PASS = "witness"
    PROVES_NOTHING = "proves_nothing"
    """A check that the model chose also passes without the change."""
    UNTESTED = "untested"
    """There is no check to run, or no code for one to be about."""
    STRENGTH = "strength"
    COVERAGE = "reach"
    LINE = "line"
    """Changed lines that no test runs, or whose mutants survive."""
    DIFFERENCE = "difference"
    """A call on which the old and the new code differ."""
    NOT_COMPARED = "not_compared"
    TEST_DROPPED = "test_dropped"
    TESTS_ALONE = "tests_alone"
    """A red test turned green through a change to the tests."""
    EXPECTATION = "expectation"
    SPECIAL_CASE = "special_case"
    REQUIREMENT = "requirement"
    UNSTEADY = "unsteady"
    """Files changed while they were being judged."""
    SECOND_ATTEMPT = "second_attempt"


class Finding(Record):
    """What happened is its `kind` and `message`. What that means is its `weight`."""

    kind: About
    weight: Weight
    message: str
    location: str | None = None
    """A path, or `path:line`."""
    check: str | None = None
    """The check that it is about, as that is shown."""
    tests: tuple[str, ...] = ()
    complaints: tuple[str, ...] = ()
    """A gate's new ones, of which the message quotes only the first."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def blocks(self) -> bool:
        return self.weight is Weight.BLOCKS


class Verdict(StrEnum):
    """What findings add up to."""

    NOT_READY = "not ready"
    UNKNOWN = "could not tell"
    NOT_TESTED = "ready, not tested"
    NOT_VERIFIED = "ready, not verified"
    VERIFIED = "ready, verified"


def verdict_of(findings: Collection[Finding]) -> Verdict:
    """The one rule. A change is verified if something shows that it works, and nothing puts that in doubt."""
    weights = {finding.weight for finding in findings}
    if Weight.BLOCKS in weights:
        return Verdict.NOT_READY
    if Weight.UNKNOWN in weights:
        return Verdict.UNKNOWN
    if not findings or any(finding.kind is About.UNTESTED for finding in findings):
        return Verdict.NOT_TESTED
    if Weight.SHOWS in weights and weights.isdisjoint({Weight.DOUBTS, Weight.ASKS}):
        return Verdict.VERIFIED
    return Verdict.NOT_VERIFIED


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
