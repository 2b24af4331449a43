"""Findings: each is one thing that a probe found out about a change, with what it means for the verdict."""

from collections.abc import Collection
from enum import StrEnum

from pydantic import computed_field

from cli_engineer.core.records.base import Record


class Weight(StrEnum):
    """What a finding means for the verdict."""

    BLOCKS = "blocks"
    """The change is not ready."""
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
    FAIL_TO_PASS = "witness"
    PROVES_NOTHING = "proves_nothing"
    """A check that the model chose also passes without the change."""
    UNTESTED = "untested"
    """There is no check to run, or no code for one to be about."""
    STRENGTH = "strength"
    COVERAGE = "reach"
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
    NOT_TESTED = "ready, not tested"
    NOT_VERIFIED = "ready, not verified"
    VERIFIED = "ready, verified"


def verdict_of(findings: Collection[Finding]) -> Verdict:
    """The one rule. A change is verified if something shows that it works, and nothing puts that in doubt."""
    weights = {finding.weight for finding in findings}
    if Weight.BLOCKS in weights:
        return Verdict.NOT_READY
    if not findings or any(finding.kind is About.UNTESTED for finding in findings):
        return Verdict.NOT_TESTED
    if Weight.SHOWS in weights and weights.isdisjoint({Weight.DOUBTS, Weight.ASKS}):
        return Verdict.VERIFIED
    return Verdict.NOT_VERIFIED
