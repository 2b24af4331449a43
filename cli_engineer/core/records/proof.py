"""The Proof, which is all that is known about whether one change works, and its form on a pull request's lines."""

from enum import StrEnum

from pydantic import computed_field

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.checks import CheckResult, Outcome, Page, Recipe, Scenario, Source
from cli_engineer.core.records.findings import About, Finding, Issue, Severity, Verdict, Weight, verdict_of
from cli_engineer.core.records.lines import BEYOND_THE_SAMPLE, ChangedLine, Difference, LineStatus, MutantCounts

A_TEST_WOULD_SETTLE = (About.FAIL_TO_PASS, About.STRENGTH, About.COVERAGE, About.LINE)
_WORTH_KNOWING = (Weight.UNKNOWN, Weight.ASKS, Weight.DOUBTS, Weight.NOTE)
_ISSUE_CATEGORIES = {
    About.STEP: "step",
    **dict.fromkeys((About.TEST_DROPPED, About.TESTS_ALONE, About.EXPECTATION, About.SPECIAL_CASE), "tests"),
}


class Standing(StrEnum):
    """How far a requirement is known to be met."""

    PROVEN = "proven"
    """The reviewer finds it met, by a test that fails without the change and catches a mutant, if there is any."""
    REVIEWED = "reviewed"
    """The reviewer finds it met, but names no such test."""
    UNCHECKED = "unchecked"
    UNMET = "unmet"


class RequirementStatus(Record):
    """One of the plan's requirements, and how it stands."""

    id: str
    text: str
    status: Standing = Standing.UNCHECKED
    tests: tuple[str, ...] = ()


class Proof(Record):
    """The checks that ran on a change, and what the probes found. It holds for exactly the bytes in `hashes`."""

    hashes: dict[str, str | None] = {}
    """The SHA-256 of each changed file, or None for a deleted one."""
    checks: tuple[CheckResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    requirements: tuple[RequirementStatus, ...] = ()
    recipe: Recipe | None = None
    """For a new project whose checks pass."""
    pages: tuple[Page, ...] = ()
    proving_tests: tuple[str, ...] = ()
    """If there are requirements, the tests that fail without the change and catch a mutant, if there is any."""
    lines: tuple[ChangedLine, ...] = ()
    """Each changed line with logic in it, in order."""
    mutants: MutantCounts = MutantCounts()
    differences: tuple[Difference, ...] = ()
    """The weightiest first."""
    unchanged: tuple[str, ...] = ()
    """Calls that give what they did, though they are close to one of the tests' that does not."""

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.findings)

    @property
    def clear(self) -> bool:
        """Whether nothing here keeps the change from being ready."""
        return self.verdict not in (Verdict.NOT_READY, Verdict.UNKNOWN)

    @property
    def is_blocked(self) -> bool:
        """Whether something is known to be wrong."""
        return self.verdict is Verdict.NOT_READY

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verified(self) -> bool:
        return self.verdict is Verdict.VERIFIED

    @computed_field  # type: ignore[prop-decorator]
    @property
    def files(self) -> tuple[str, ...]:
        return tuple(sorted(self.hashes))

    @property
    def scenarios(self) -> tuple[Scenario, ...]:
        return tuple(scenario for result in self.checks for scenario in result.scenarios)

    @property
    def failing(self) -> list[CheckResult]:
        return [result for result in self.checks if result.blocks]

    @property
    def missing_evidence(self) -> list[Finding]:
        """The doubts that more tests would settle, and then the other lines to read.

        There are none unless the project has tests that run, or if a small model's tests could not be trusted.
        """
        suites = [result for result in self.checks if result.check.source is not Source.GATE]
        if not any(result.green or _is_a_passing_suite(result) for result in suites):
            return []
        doubts = [finding for finding in self.weighing(Weight.DOUBTS) if finding.kind in A_TEST_WOULD_SETTLE]
        if not doubts or any(result.outcome is Outcome.UNCONFIRMED for result in suites):
            return []
        to_read = [finding for finding in self.weighing(Weight.NOTE) if finding.kind is About.LINE]
        return [*doubts, *(finding for finding in to_read if not finding.message.endswith(BEYOND_THE_SAMPLE))]

    @property
    def gaps(self) -> int:
        """A count of all that the tests leave open, by which a round of tests is seen to have helped."""
        lines_to_read = sum(line.status is not LineStatus.TESTED for line in self.lines)
        others = sum(finding.kind is not About.LINE for finding in self.missing_evidence)
        return lines_to_read + others + self.mutants.total - self.mutants.killed

    @property
    def is_shown(self) -> bool:
        """Whether the checks pass and something shows the change, though doubts may remain."""
        return self.clear and bool(self.weighing(Weight.SHOWS))

    def weighing(self, *weights: Weight) -> list[Finding]:
        return [finding for finding in self.findings if finding.weight in weights]

    @property
    def worth_knowing(self) -> list[Finding]:
        """What the reviewer and the user should know."""
        return self.weighing(*_WORTH_KNOWING)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(finding.message for finding in self.worth_knowing)

    def adding(self, *findings: Finding) -> "Proof":
        return self.but(findings=(*self.findings, *findings))


def as_issue(finding: Finding) -> Issue:
    return Issue(category=_ISSUE_CATEGORIES.get(finding.kind, "check"), description=finding.message)


def _is_a_passing_suite(result: CheckResult) -> bool:
    return result.check.source is Source.PROJECT and result.outcome is Outcome.PASSED


class Level(StrEnum):
    """How loudly a remark is made."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


class Remark(Record):
    """A finding or an audit's issue as a pull request shows it: at one line, and with one of its three levels."""

    level: Level
    rule: str
    """The kind of finding that it comes from."""
    message: str
    path: str
    line: int
    cause: tuple[str, int] | None = None
    """If its own line has not changed, the path and number of the changed line that is likeliest to be why."""


class Reproduction(Record):
    """A command that is meant to fail because of a fault, and what came of it."""

    command: str
    last_message: str
    fails: bool
    """On the changed code."""
    reproduced: bool = False
    """Whether it also passes on the code as it was."""

    def __str__(self) -> str:
        if self.reproduced:
            return f"Reproduced: the command passes before the change, and fails after it ({self.last_message})."
        if self.fails:
            return f"The command fails ({self.last_message}), but it failed before the change too."
        return f"Not reproduced: the command does not show it ({self.last_message})."


class AuditFinding(Record):
    """One finding in the report of `review --base` or `security --base`."""

    severity: Severity
    path: str
    line: int
    text: str
    reproduction: Reproduction | None = None

    @property
    def remark(self) -> Remark:
        levels = {Severity.MINOR: Level.WARNING, Severity.INFO: Level.NOTE}
        message = self.text
        if self.reproduction:
            message += f"\n\n{self.reproduction}\n{self.reproduction.command}"
        level = levels.get(self.severity, Level.ERROR)
        return Remark(level=level, rule=f"audit/{self.severity}", message=message, path=self.path, line=self.line)


class Assessment(Record):
    """A change's proof, the lines that its findings belong on, and whatever a model's audit has found besides."""

    base: str
    """What the change was compared with."""
    proof: Proof
    remarks: tuple[Remark, ...] = ()
    findings: tuple[AuditFinding, ...] | None = None
    """None if no model has read the change."""
    is_about_security: bool = False
    """Whether that is what the model has read it for."""

    @property
    def all_remarks(self) -> list[Remark]:
        """The gravest first, since a pull request shows only so many."""
        remarks = [*self.remarks, *(finding.remark for finding in self.findings or ())]
        return sorted(remarks, key=lambda remark: list(Level).index(remark.level))
