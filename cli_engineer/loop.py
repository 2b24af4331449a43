"""The AgenticLoop, and the protocols of its four stages: plan, execute, verify, review, and again until ready."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from cli_engineer.agent.additions import additions_to
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import Attempt, IterationContext
from cli_engineer.core.records.findings import ReviewResult, Weight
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
from cli_engineer.core.text import counted
from cli_engineer.errors import BudgetSpent, Stopped
from cli_engineer.events import (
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
            if attempt.is_approved and not _is_sent_back_for_a_test(attempt, context):
                return Ready() if attempt.ready else CouldNotTell()
            context = context.after(attempt)
            if context.repeats > _REPEATS_ALLOWED:
                return Stalled("No progress: the same files and failures came back after a change of approach.")
        return NotReady(f"Issues remain after {counted(context.limit, 'iteration')}.")

    def _iteration(self, span: Span, context: IterationContext) -> Attempt | Blocked:
        """An iteration that is blocked stays open, and a resume takes it up again."""
        if finished := span.recorded(IterationCompleted):
            return self._taken_up_again(span, context, finished)
        span.emit_once(IterationStarted(number=context.number, limit=context.limit))
        plan = self._plan(span, context)
        if plan.blocked:
            return Blocked(plan.blocked)
        self.verifier.before_writing(plan)
        steps = result_for_each_step(plan, self.executor.execute(_for_a_stage(context, span), plan))
        if reasons := [result.text for result in steps if result.stuck is Stuck.BLOCKED]:
            return Blocked("\n".join(reasons))
        return self._judge(span, context, plan, steps).attempt

    def _taken_up_again(self, span: Span, context: IterationContext, finished: IterationCompleted) -> Attempt:
        """If the run could not tell, it is resumed so that the tests may run this time. No model is asked again."""
        while finished.attempt.is_approved and _could_not_tell_right_after(finished, span):
            span = span.child("retried")
            old = finished.attempt
            finished = span.recorded(IterationCompleted) or self._judge(span, context, old.plan, old.steps, old.review)
        return finished.attempt

    def _judge(
        self,
        span: Span,
        context: IterationContext,
        plan: Plan,
        steps: tuple[StepResult, ...],
        review: ReviewResult | None = None,
    ) -> IterationCompleted:
        # With this hash in their spans, an edit by someone else forces new checks and a new review on a resume.
        outside_edits = self._hash_of_outside_edits()
        evidence = self._verify(span.child("evidence", outside_edits), context, plan, steps)
        files = self.artifacts.log.state
        attempt = Attempt(number=context.number, plan=plan, steps=steps, evidence=evidence, review=None, files=files)
        if not evidence.is_blocked:
            if review is None or outside_edits or evidence.weighing(Weight.ASKS):
                review = self._review(span.child("review", outside_edits), context, attempt)
            requirements = declared_in([*context.plans, plan]).requirements
            attempt = attempt.but(review=review, evidence=settled(evidence, review, requirements))
        return span.emit(IterationCompleted(attempt=attempt))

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
        # Evidence on record no longer holds if any file has changed since.
        while (earlier := span.recorded(EvidenceWeighed)) and self.artifacts.workspace.changed_after(earlier.time):
            span = span.child("again")

        def ask() -> EvidenceWeighed:
            return EvidenceWeighed(evidence=self.verifier.verify(_for_a_stage(context, span), plan, steps))

        return span.once(EvidenceWeighed, ask).evidence

    def _review(self, span: Span, context: IterationContext, attempt: Attempt) -> ReviewResult:
        def ask() -> ReviewCompleted:
            return ReviewCompleted(review=self.reviewer.review(_for_a_stage(context, span), attempt))

        return span.once(ReviewCompleted, ask).review

    def _hash_of_outside_edits(self) -> str | None:
        """None unless someone else has changed one of the run's files since the run wrote it."""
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


def _is_sent_back_for_a_test(attempt: Attempt, context: IterationContext) -> bool:
    """Work that is ready but not shown to work gets one chance to add the test that would show it."""
    has_had_its_chance = any(earlier.is_approved for earlier in context.attempts)
    return bool(attempt.evidence.missing_evidence) and not has_had_its_chance and context.number < context.limit


def _ending_for(stop: Stopped) -> Ending:
    """A limit can be met deep inside a stage and in any thread, so it comes up as an exception, and ends here."""
    if isinstance(stop, BudgetSpent):
        return OutOfBudget(str(stop))
    return Halted(str(stop))
