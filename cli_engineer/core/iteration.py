"""An iteration: what it produced, and what the loop tells a stage about the work so far."""

from dataclasses import dataclass, replace
from pathlib import Path

from cli_engineer.core.bus import Span
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.checks import CheckResult, Outcome
from cli_engineer.core.records.files import FileStates
from cli_engineer.core.records.findings import About, Issue, ReviewResult, Weight
from cli_engineer.core.records.plan import Plan, StepResult
from cli_engineer.core.records.proof import Proof, as_issue
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import fingerprint


class Attempt(Record):
    """One iteration's plan, its steps' results, the evidence and the review."""

    number: int
    plan: Plan
    steps: tuple[StepResult, ...]
    evidence: Proof
    review: ReviewResult | None
    """None until the reviewer has answered. Work that fails its checks, or goes back for tests, is not reviewed."""
    files: FileStates
    """Every file that the run has changed so far."""
    scenarios: dict[str, str] = {}
    """The files of the scenarios, as they were by then."""

    @property
    def ready(self) -> bool:
        return self.is_approved and self.evidence.clear

    @property
    def is_approved(self) -> bool:
        """Whether the writer has nothing left to do. It may still be that the tests could not run."""
        return self.review is not None and self.review.approves and not self.evidence.is_blocked

    @property
    def lowered_the_bar(self) -> bool:
        """In a way that the user had not asked for, as the reviewer found."""
        return any(finding.kind is About.LOWERED_BAR and finding.blocks for finding in self.evidence.findings)

    @property
    def binding_plan(self) -> Plan:
        """Its plan, which then takes nothing away from the earlier ones."""
        return self.plan.but(supersedes=False) if self.lowered_the_bar else self.plan

    @property
    def wants_tests(self) -> bool:
        """Whether it has passed its checks, and goes back to the writer for more tests before it is reviewed."""
        return self.review is None and not self.evidence.is_blocked

    @property
    def issues(self) -> tuple[Issue, ...]:
        """All that the verifier and the reviewer found wrong."""
        issues = [as_issue(finding) for finding in self.evidence.weighing(Weight.BLOCKS)]
        if self.review is None:
            return tuple(issues)
        gives_a_reason = any(issue.blocks for issue in self.review.issues)
        if not self.review.approves and not gives_a_reason:
            issues.append(Issue(category="review", description=self.review.summary or "The reviewer said no."))
        return (*issues, *self.review.issues)

    @property
    def merit(self) -> tuple[int, ...]:
        """A sort key by which the best attempt is the greatest, and the later one of two equals."""
        return (True, self.number) if self.is_approved else (False, *self.standing, self.number)

    @property
    def standing(self) -> tuple[int, ...]:
        """A sort key by which the one whose checks came out best is the greatest."""
        failing = self.evidence.failing
        passing = [result for result in self.evidence.checks if result.outcome is Outcome.PASSED]
        green_tests = sum(len(result.green) for result in failing)
        red_tests = sum(len(result.red) for result in failing)
        # Green tests count before red ones, since a suite that cannot even load has few of either.
        return not self.evidence.is_blocked, len(passing), -len(failing), green_tests, -red_tests

    @property
    def state(self) -> str:
        """A hash that is equal for two attempts with the same files and the same failures."""
        failures = [(str(result.check), result.red) for result in self.evidence.failing]
        unfinished = [result.step.files for result in self.steps if not result.is_done]
        answers = [] if self.files else [result.text for result in self.steps]
        return fingerprint(sorted(self.files.items()), sorted(self.scenarios.items()), failures, unfinished, answers)


@dataclass(frozen=True)
class IterationContext:
    """The task, where it is being done, and how the earlier iterations came out."""

    task: Task
    workspace: Path
    """The folder that the work is done in."""
    span: Span
    """Where the stage that is given this context records its events."""
    limit: int = 1
    """How many iterations there may be."""
    attempts: tuple[Attempt, ...] = ()
    """The earlier iterations."""
    checks: tuple[str, ...] = ()
    """The commands that will check the work, whatever the plan says."""
    gates: tuple[str, ...] = ()
    """The project's linters and the like, which must have no new complaint."""
    baseline: tuple[CheckResult, ...] = ()
    """How the checks stood before the run, as far as they were run then."""
    setup_fault: str = ""
    """Why the tests lack their packages though installing is allowed, if they do."""
    was_blocked: str = ""
    """The reason, if this stage said that it was blocked and the run has been resumed since."""
    is_steered: bool = False
    """Whether the user has added to the request since the previous iteration was planned."""
    comments: tuple[str, ...] = ()
    """What the user has said about earlier drafts of this iteration's plan."""

    @property
    def number(self) -> int:
        """The number of this iteration, from 1."""
        return len(self.attempts) + 1

    @property
    def previous(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def waiting(self) -> Attempt | None:
        """The attempt that was sent back for tests, as long as no later one has passed its checks or been reviewed."""
        sound = [attempt for attempt in self.attempts if attempt.review or not attempt.evidence.is_blocked]
        return sound[-1] if sound and (sound[-1].wants_tests or sound[-1].is_approved) else None

    @property
    def plans(self) -> list[Plan]:
        """Those of the earlier iterations."""
        return [attempt.binding_plan for attempt in self.attempts]

    @property
    def repeats(self) -> int:
        """How many of the latest attempts in a row ended in a state that had been reached before."""
        states = [attempt.state for attempt in self.attempts if not attempt.wants_tests]
        repeats = 0
        while states:
            latest = states.pop()
            if latest not in states:
                break
            repeats += 1
        return repeats

    def at(self, span: Span) -> "IterationContext":
        return replace(self, span=span)

    def after(self, attempt: Attempt) -> "IterationContext":
        """The context of the next iteration."""
        return replace(self, attempts=(*self.attempts, attempt))
