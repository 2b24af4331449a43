"""The AgenticLoop, and the protocols of its four stages: plan, execute, verify, review, and again until ready."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from cli_engineer.agent.additions import additions_to
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import Attempt, IterationContext
from cli_engineer.core.records.findings import About, Finding, ReviewResult, Weight
from cli_engineer.core.records.keys import FilesKey
from cli_engineer.core.records.plan import Plan, StepResult, Stuck, result_for_each_step
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.records.result import (
    Blocked,
    CouldNotTell,
    Ending,
    Halted,
    NotReady,
    OutOfBudget,
    Planned,
    Ready,
    Stalled,
    Status,
)
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import counted, one_line
from cli_engineer.errors import BudgetSpent, Stopped
from cli_engineer.events import (
    ChecksFound,
    EvidenceWeighed,
    IterationCompleted,
    IterationStarted,
    PlanCreated,
    RequestExtended,
    ReviewCompleted,
    TaskCompleted,
)
from cli_engineer.proof.intent import declared_in, settled
from cli_engineer.proof.verifier import NoChecks

_REPEATS_ALLOWED = 1
"""After an iteration that ends as an earlier one did, the planner is warned and gets one more try."""
_MOST_ROUNDS_OF_TESTS = 2


class Planner(Protocol):
    """Decides what an iteration will do."""

    def plan(self, context: IterationContext, /) -> Plan: ...


class Executor(Protocol):
    """Carries out a plan in the workspace, and gives a result for each of its steps."""

    def execute(self, context: IterationContext, plan: Plan, /) -> Sequence[StepResult]: ...


class Verifier(Protocol):
    """Gathers the evidence on whether the work is right."""

    def discover(self, context: IterationContext, /) -> IterationContext:
        """Add the commands that will check the work, whatever the plan says. None of them is run yet."""
        ...

    def before_planning(self, context: IterationContext, /) -> IterationContext:
        """Add how those checks stand."""
        ...

    def before_writing(self, plan: Plan, /) -> None:
        """Finish whatever has to see the files as they were before the run."""
        ...

    def verify(self, context: IterationContext, plan: Plan, steps: Sequence[StepResult], /) -> Proof: ...


class Reviewer(Protocol):
    """Says whether an attempt is ready. It is asked only about work that has passed the verifier."""

    def review(self, context: IterationContext, attempt: Attempt, /) -> ReviewResult: ...


@dataclass(frozen=True, kw_only=True)
class AgenticLoop:
    """Runs the stages in turn. What each returns is journalled here, so a resumed run asks none of them twice."""

    planner: Planner
    executor: Executor
    verifier: Verifier = field(default_factory=NoChecks)
    reviewer: Reviewer
    artifacts: ArtifactManager

    def run(self, task: Task, max_iterations: int = 5) -> Ending:
        try:
            context = self._first_context(task, max_iterations)
            return self._iterate_until_ready(self.verifier.before_planning(context))
        except Stopped as stop:
            return _ending_for(stop)

    def plan_only(self, task: Task, max_iterations: int) -> Ending:
        """Make the first iteration's plan, and stop."""
        try:
            context = self._first_context(task, max_iterations)
            plan = self._plan(context.span.child("iteration", 1), context)
        except Stopped as stop:
            return _ending_for(stop)
        return Blocked(plan.blocked) if plan.blocked else Planned()

    def _first_context(self, task: Task, max_iterations: int) -> IterationContext:
        context = IterationContext(task, self.artifacts.workspace.root, self.artifacts.bus.span(), limit=max_iterations)
        return self.verifier.discover(context)

    def _iterate_until_ready(self, context: IterationContext) -> Ending:
        while context.number <= context.limit:
            attempt = self._iteration(context.span.child("iteration", context.number), context)
            if isinstance(attempt, Blocked):
                return attempt
            context = context.after(attempt)
            if attempt.is_approved and not context.span.child("iteration", context.number).recorded(IterationStarted):
                return Ready() if attempt.ready else CouldNotTell()
            if context.repeats > _REPEATS_ALLOWED:
                return Stalled("No progress: the same files and failures came back after a change of approach.")
        return NotReady(f"Issues remain after {counted(context.limit, 'iteration')}.")

    def _iteration(self, span: Span, context: IterationContext) -> Attempt | Blocked:
        """An iteration that is blocked stays open, and a resume takes it up again."""
        if finished := span.recorded(IterationCompleted):
            return self._taken_up_again(span, context, finished)
        span.emit_once(IterationStarted(number=context.number, limit=context.limit))
        try:
            outcome = self._work(span, context)
        except Stopped as stop:
            if isinstance(stop, BudgetSpent) or not _is_only_adding_tests(context):
                raise
            outcome = Blocked(str(stop))
        if _is_only_adding_tests(context) and (failure := _why_the_tests_are_given_up(outcome, context)):
            outcome = self._without_the_round_of_tests(span, context, failure)
        return outcome if isinstance(outcome, Blocked) else self._complete(span, context, outcome).attempt

    def _work(self, span: Span, context: IterationContext) -> Attempt | Blocked:
        plan = self._plan(span, context)
        if plan.blocked:
            return Blocked(plan.blocked)
        self.verifier.before_writing(plan)
        steps = result_for_each_step(plan, self.executor.execute(_for_a_stage(context, span), plan))
        if reasons := [result.text for result in steps if result.stuck is Stuck.BLOCKED]:
            return Blocked("\n".join(reasons))
        return self._verified(span, context, plan, steps)

    def _without_the_round_of_tests(self, span: Span, context: IterationContext, failure: str) -> Attempt:
        """Goes back to the work that was sent for tests. The reader and the reviewer are told what went wrong."""
        waiting = context.waiting
        assert waiting
        span = span.child("taken_back")
        self.artifacts.restorer.restore(span, waiting.files, context.number)
        self.artifacts.scenarios.restore(span, waiting.scenarios)
        before_it = replace(context, attempts=context.attempts[: waiting.number - 1])
        attempt = self._verified(span, before_it, waiting.plan, waiting.steps)
        message = f"The attempt to add a test did not work out, and was taken back: {one_line(failure, 400)}"
        evidence = attempt.evidence.adding(Finding(kind=About.STEP, weight=Weight.NOTE, message=message))
        return attempt.but(number=context.number, evidence=evidence, review=waiting.review)

    def _taken_up_again(self, span: Span, context: IterationContext, finished: IterationCompleted) -> Attempt:
        """If the run could not tell, it is resumed so that the tests may run this time. No model is asked again."""
        while finished.attempt.is_approved and _could_not_tell_right_after(finished, span):
            span = span.child("retried")
            if recorded := span.recorded(IterationCompleted):
                finished = recorded
            else:
                old = finished.attempt
                again = self._verified(span, context, old.plan, old.steps)
                finished = self._complete(span, context, again.but(review=old.review))
        return finished.attempt

    def _verified(self, span: Span, context: IterationContext, plan: Plan, steps: tuple[StepResult, ...]) -> Attempt:
        evidence = self._verify(span.child("evidence", self._hash_of_outside_edits()), context, plan, steps)
        files = self.artifacts.log.state
        attempt = Attempt(number=context.number, plan=plan, steps=steps, evidence=evidence, review=None, files=files)
        return attempt.but(scenarios=self.artifacts.scenarios.files)

    def _complete(self, span: Span, context: IterationContext, attempt: Attempt) -> IterationCompleted:
        """Has it reviewed, unless it goes back to the writer first. A review that it has is kept while that holds."""
        evidence, review = attempt.evidence, attempt.review
        outside_edits = self._hash_of_outside_edits()
        review_span = span.child("review", outside_edits)
        is_paid_for = review is not None or review_span.recorded(ReviewCompleted)
        attempt = attempt.but(review=None)
        if evidence.is_blocked or (_is_worth_a_round_of_tests(evidence, context) and not is_paid_for):
            return span.emit(IterationCompleted(attempt=attempt))
        if review is None or outside_edits or evidence.weighing(Weight.ASKS):
            review = self._review(review_span, context, attempt)
        evidence = settled(evidence, review, declared_in([*context.plans, attempt.plan]).requirements)
        return span.emit(IterationCompleted(attempt=attempt.but(review=review, evidence=evidence)))

    def _plan(self, iteration: Span, context: IterationContext) -> Plan:
        span = iteration.child("plan")
        while (earlier := span.recorded(PlanCreated)) and earlier.plan.blocked:
            span = span.child("unblocked")
            context = replace(context, was_blocked=earlier.plan.blocked)

        def ask() -> PlanCreated:
            is_steered = context.previous is not None and _is_steered_since_the_last_plan(span)
            plan = self.planner.plan(_for_a_stage(replace(context, is_steered=is_steered), span))
            return PlanCreated(plan=plan.but(supersedes=True) if is_steered else plan, iteration=context.number)

        return span.once(PlanCreated, ask).plan

    def _verify(self, span: Span, context: IterationContext, plan: Plan, steps: Sequence[StepResult]) -> Proof:
        while (earlier := span.recorded(EvidenceWeighed)) and self._is_outdated(earlier):
            span = span.child("again")

        def ask() -> EvidenceWeighed:
            return EvidenceWeighed(evidence=self.verifier.verify(_for_a_stage(context, span), plan, steps))

        return span.once(EvidenceWeighed, ask).evidence

    def _is_outdated(self, weighed: EvidenceWeighed) -> bool:
        """Evidence on record no longer holds once a file has changed, or the user has named other checks."""
        has_other_checks = any(found.time > weighed.time for found in self.artifacts.bus.all(ChecksFound))
        return has_other_checks or bool(self.artifacts.workspace.changed_after(weighed.time))

    def _review(self, span: Span, context: IterationContext, attempt: Attempt) -> ReviewResult:
        def ask() -> ReviewCompleted:
            return ReviewCompleted(review=self.reviewer.review(_for_a_stage(context, span), attempt))

        return span.once(ReviewCompleted, ask).review

    def _hash_of_outside_edits(self) -> str | None:
        """None unless someone else has changed one of the run's files since the run wrote it.

        With this in their spans, such an edit forces new checks and a new review on a resume.
        """
        edited_paths = self.artifacts.ownership.changed_since()
        if not edited_paths:
            return None
        present_versions = {path: self.artifacts.store.keep(path) for path in edited_paths}
        return self.artifacts.bus.hash_of(FilesKey(files=present_versions))


def _for_a_stage(context: IterationContext, span: Span) -> IterationContext:
    """With the request as it stands by now."""
    return replace(context, span=span, task=context.task.with_additions(additions_to(span)))


def _is_steered_since_the_last_plan(span: Span) -> bool:
    planned_at = max((created.time for created in span.bus.all(PlanCreated) if not created.plan.blocked), default=0)
    return any(addition.time > planned_at for addition in span.bus.all(RequestExtended))


def _could_not_tell_right_after(finished: IterationCompleted, span: Span) -> bool:
    """Whether the run has ended so, with this as its last iteration."""
    results = [event.result for event in span.bus.all(TaskCompleted) if event.time > finished.time]
    return any(result.status is Status.UNKNOWN and result.iterations == finished.attempt.number for result in results)


def _is_worth_a_round_of_tests(evidence: Proof, context: IterationContext) -> bool:
    """The gaps go back to the writer while that helps."""
    rounds = [attempt for attempt in context.attempts if attempt.wants_tests]
    has_helped = not rounds or evidence.gaps < rounds[-1].evidence.gaps
    has_room = len(rounds) < _MOST_ROUNDS_OF_TESTS and context.number < context.limit
    return bool(evidence.missing_evidence) and has_helped and has_room


def _is_only_adding_tests(context: IterationContext) -> bool:
    """Not if the user has added to the request since the work was sent back for them."""
    bus = context.span.bus
    sent_back_at = [event.time for event in bus.all(IterationCompleted) if event.attempt == context.waiting]
    return bool(sent_back_at) and all(addition.time < sent_back_at[0] for addition in bus.all(RequestExtended))


def _why_the_tests_are_given_up(outcome: Attempt | Blocked, context: IterationContext) -> str:
    """Empty if they are not. A new test that fails may have found a fault, so it is repaired while that leads on."""
    if isinstance(outcome, Blocked):
        return outcome.reason
    can_go_on = context.number < context.limit and not context.after(outcome).repeats
    if can_go_on and all(result.is_done for result in outcome.steps):
        return ""
    return " ".join(issue.description for issue in outcome.issues)


def _ending_for(stop: Stopped) -> Ending:
    """A limit can be met deep inside a stage and in any thread, so it comes up as an exception, and ends here."""
    if isinstance(stop, BudgetSpent):
        return OutOfBudget(str(stop))
    return Halted(str(stop))
