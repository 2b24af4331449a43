"""The verifier stage: has each iteration of a run proved, with the intent that its plans declared."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Protocol

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.watcher import Watcher
from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Phase, Source
from cli_engineer.core.records.files import Origin
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect, Plan, StepResult, Stuck
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.records.task import Kind
from cli_engineer.core.text import listed
from cli_engineer.events import CheckCompleted, ChecksFound, CheckStarted, UnkeptFilesChanged
from cli_engineer.proof.checks.discovery import project_checks, project_gates
from cli_engineer.proof.checks.drafts import DraftScorer
from cli_engineer.proof.checks.examples import examples_check, located_examples
from cli_engineer.proof.checks.executor import CheckExecutor, InPlace, baseline_key, environment_hash
from cli_engineer.proof.checks.runner import CheckRunner
from cli_engineer.proof.intent import Intent, declared_in, on_a_lowered_bar, planned_checks_of
from cli_engineer.proof.prepare.during_a_run import RunPreparer, change_of
from cli_engineer.proof.prepare.outcome import Preparation
from cli_engineer.proof.verification import verify
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.paths import is_test

_NOTHING_CHANGED = (
    "The request asks for a change, and the diff is empty. "
    "If there is nothing to do, a passing `--check` or a test in the plan's `must_pass` shows that."
)


class RunProbe(Protocol):
    """A further probe that needs the live run, as one that asks a model does. It comes after all the others."""

    def examine(self, context: IterationContext, evidence: Proof, executor: CheckExecutor) -> Proof:
        """The evidence with whatever this probe has found."""
        ...


class Baseline:
    """Runs the checks before anything is written. The CheckExecutor finds their results in the journal."""

    def __init__(self, span: Span, checks: Sequence[Check], in_place: InPlace, artifacts: ArtifactManager) -> None:
        self._checks = checks
        self._span = span
        self._in_place = in_place
        self._artifacts = artifacts
        self.was_taken = False

    def take(self) -> tuple[CheckResult, ...]:
        """No check runs twice, and none once it is too late, as in a resumed run."""
        self.was_taken = True
        results = []
        for number, check in enumerate(self._checks, 1):
            span = self._span.child(Phase.BASELINE.span_name, number)
            completed = span.latest(CheckCompleted)
            if completed is None and not self._artifacts.log.changes and self._is_worth_running(check):
                span.emit_once(CheckStarted(check=check, phase=Phase.BASELINE))
                key = span.bus.hash_of(baseline_key(check))
                completed = span.emit(self._in_place(span, check, Phase.BASELINE).but(key=key))
            if completed:
                results.append(completed.result)
        return tuple(results)

    def _is_worth_running(self, check: Check) -> bool:
        """The user's check must pass however it stood before, so its baseline serves only to protect tests."""
        return check.source is not Source.USER or any(map(is_test, self._artifacts.workspace.listing()))


class ProofVerifier:
    """Runs the change's own checks in the workspace, where the watcher records whatever they change."""

    _baseline: Baseline
    _settled: tuple[Check, ...]
    """The checks that every iteration must pass. Both exist from `discover` on."""

    def __init__(
        self,
        runner: CheckRunner,
        artifacts: ArtifactManager,
        watcher: Watcher,
        settings: Settings,
        preparer: RunPreparer,
        probes: Sequence[RunProbe] = (),
    ) -> None:
        self._runner = runner
        self._artifacts = artifacts
        self._watcher = watcher
        self._settings = settings
        self._probes = probes
        self._preparer = preparer

    def discover(self, context: IterationContext) -> IterationContext:
        self._settled = self._settle_the_checks(context.span)
        if context.task.kind is not Kind.ASK:
            self._preparer.refresh(context.span)
        in_place = [check for check in self._settled if self._runner.shell.can_run_in_place(check.command)]
        times_changed = len(context.span.bus.all(ChecksFound)) - 1
        span = context.span.child("other_checks", times_changed) if times_changed else context.span
        self._baseline = Baseline(span, in_place, partial(self._run_in_place, 0), self._artifacts)
        gates = [] if self._settings.check else project_gates(self._artifacts.workspace)
        installed = tuple(gate.command for gate in gates if self._runner.shell.finds_the_program_of(gate.command))
        return replace(context, checks=tuple(check.command for check in self._settled), gates=installed)

    def before_planning(self, context: IterationContext) -> IterationContext:
        if context.task.kind is Kind.ASK:  # a question seldom leads to a change
            return context
        baseline = self._baseline.take()
        return replace(context, baseline=baseline, setup_fault=self._preparer.fault_in(baseline))

    def before_writing(self, plan: Plan) -> None:
        if not plan.only_reads:
            self._preparer.before_writing(self._artifacts.bus.span(), plan)
            self._baseline.take()

    def verify(self, context: IterationContext, plan: Plan, steps: Sequence[StepResult]) -> Proof:
        only_answered_a_question = not self._artifacts.log.changes and not self._baseline.was_taken
        if only_answered_a_question and not self._settings.check:
            evidence = Proof(findings=_unfinished_steps(steps))
        else:
            preparation = self._preparer.for_a_proof(context.span, context.number)
            steadiness = Steadiness(self._artifacts)
            evidence = steadiness.weigh(context, lambda at: self._prove(at, plan, steps, preparation))
        if self._has_left_the_work_undone(context, plan, evidence):
            evidence = evidence.adding(Finding(kind=About.NO_CHANGE, weight=Weight.BLOCKS, message=_NOTHING_CHANGED))
        return evidence.adding(*on_a_lowered_bar(context.attempts, plan))

    def draft_scorer(self, context: IterationContext, cleanup: ExitStack) -> DraftScorer:
        """For the drafts of a step. A check that has not run yet may need files that are still to be written."""
        change = change_of(self._artifacts)
        executor = CheckExecutor(context.span, change, self._runner, cleanup, other_edits=self._other_edits())
        have_run = {result.check for result in context.baseline}
        checks = [check for check in self._settled if check in have_run or context.previous]
        if context.previous and context.previous.wants_tests:
            checks += self._from_the_plans(context, context.previous.plan)
        return DraftScorer(context, checks, executor)

    def _prove(
        self, context: IterationContext, plan: Plan, steps: Sequence[StepResult], preparation: Preparation
    ) -> Proof:
        change = change_of(self._artifacts)
        in_place = partial(self._run_in_place, context.number)
        with ExitStack() as cleanup:
            executor = CheckExecutor(
                context.span,
                change,
                self._runner,
                cleanup,
                in_place,
                other_edits=self._other_edits(),
                preparation=preparation,
                run_folder=self._artifacts.folder,
            )
            evidence = verify(change, self._intent(context, plan), executor)
            evidence = evidence.adding(*_unfinished_steps(steps))
            for probe in self._probes:
                evidence = probe.examine(context, evidence, executor)
        return evidence

    def _has_left_the_work_undone(self, context: IterationContext, plan: Plan, evidence: Proof) -> bool:
        """The user's check, or the tests that the plan named as the task, may show that there was nothing to do."""
        by_steps = [event for event in context.span.bus.all(UnkeptFilesChanged) if event.origin is Origin.STEP]
        plans = [*context.plans, plan]
        planned = {path for one in plans for step in one.steps for path in step.files}
        outside_the_diff = {path for event in by_steps for path in (*event.kept, *event.lost, *event.moved)}
        if evidence.is_blocked or change_of(self._artifacts).edits or planned & outside_the_diff:
            return False
        if context.task.kind is Kind.TEST and self._artifacts.scenarios.files != context.task.scenarios:
            return False
        is_shown_needless = self._settings.check or declared_in(plans).must_pass
        is_meant_to_change = context.task.asks_for_a_change or any(one.means_to_write for one in plans)
        return is_meant_to_change and not is_shown_needless

    def _other_edits(self) -> dict[str, float]:
        """What others have written since the run began. A log that a check writes does not make a result stale."""
        artifacts = self._artifacts
        by_checks = {found.path for found in artifacts.log.unclaimed if not is_source_code(found.path)}
        passed_over = by_checks | {found.path for found in artifacts.log.net_changes}
        written = artifacts.workspace.changed_after(artifacts.bus.history[0].time)
        return {path: time for path, time in written.items() if path not in passed_over}

    def _intent(self, context: IterationContext, plan: Plan) -> Intent:
        task = context.task
        intent = declared_in([*context.plans, plan])
        is_a_refactoring = task.kind is Kind.REFACTOR and task.kind_is_fixed
        return replace(
            intent,
            expect=Expect.SAME_BEHAVIOUR if is_a_refactoring else intent.expect,
            checks=(*self._settled, *self._from_the_request(context), *self._from_the_plans(context, plan)),
            start=intent.start or task.start,
            scenarios=self._artifacts.scenarios.files,
            old_scenarios=task.scenarios,
            allow_test_changes=self._settings.allow_test_changes,
            most_mutants=self._settings.mutants,
            request=task.description,
        )

    def _settle_the_checks(self, span: Span) -> tuple[Check, ...]:
        """A resumed run keeps those that it has found, unless the user has named others since."""
        named = tuple(Check(command=command, source=Source.USER) for command in self._settings.check)
        found = span.latest(ChecksFound)
        if found is None or (named and named != found.checks):
            found = span.emit(ChecksFound(checks=named or tuple(project_checks(self._artifacts.workspace))))
        return found.checks

    def _from_the_request(self, context: IterationContext) -> list[Check]:
        examples = located_examples(context.task, self._artifacts.workspace, self._artifacts.log.state)
        return [examples_check(examples)] if examples else []

    def _from_the_plans(self, context: IterationContext, plan: Plan) -> list[Check]:
        """A check that meant something in the previous iteration cannot be dropped, unless the user has spoken."""
        commands = [*(() if plan.supersedes else planned_checks_of(context.attempts)), *plan.checks]
        return [Check(command=command, source=Source.MODEL) for command in dict.fromkeys(commands)]

    def _run_in_place(self, iteration: int, span: Span, check: Check, phase: Phase) -> CheckCompleted:
        """One that failed to write a file of which no copy had been kept is run again, with a copy."""
        opened = self._runner.shell.keeper.opened
        with self._watcher.watching(span, Author("checks", iteration, Origin.CHECK)) as watch:
            result = self._runner.run(span, check, Place(self._artifacts.workspace.root))
        if result.outcome is not Outcome.PASSED and self._runner.shell.keeper.opened != opened:
            return self._run_in_place(iteration, span.child("writable"), check, phase)
        completed = CheckCompleted(result=result, phase=phase, changed=watch.changed, touched=watch.touched)
        return completed.but(environment=environment_hash(span, self._runner.shell))


class Steadiness:
    """A verdict belongs to exact bytes, so checks during which the code changed are run again.

    It watches source files and the files that the run wrote as blocks. Logs and databases may change as they like.
    """

    def __init__(self, artifacts: ArtifactManager) -> None:
        self._artifacts = artifacts

    def weigh(self, context: IterationContext, run_checks: Callable[[IterationContext], Proof]) -> Proof:
        evidence = run_checks(context)
        first = _checks_in(context.span)
        from_blocks = self._artifacts.ownership.paths_written_as_blocks()
        changed = _changed_code(first, from_blocks)
        # A fix that was stashed and then popped ends up as it was, but the check may never have seen it.
        if not changed and not any(from_blocks.intersection(check.touched) for check in first):
            return evidence

        span = context.span.child("repeat")
        evidence = run_checks(context.at(span))
        unsteady = _changed_code(_checks_in(span), from_blocks)
        for path in unsteady:
            message = f"{path} changed each time that the checks ran, so they do not vouch for what is there."
            evidence = evidence.adding(
                Finding(kind=About.UNSTEADY, weight=Weight.DOUBTS, message=message, location=path)
            )
        if taken_back := sorted(from_blocks.intersection([*changed, *unsteady]) - self._artifacts.log.state.keys()):
            message = f"While the checks ran, the change to {listed(taken_back)} was taken back."
            evidence = evidence.adding(Finding(kind=About.UNSTEADY, weight=Weight.BLOCKS, message=message))
        return evidence


def _checks_in(span: Span) -> list[CheckCompleted]:
    return [event for event in span.bus.all(CheckCompleted) if event.parent == span.id]


def _changed_code(checks: list[CheckCompleted], from_blocks: set[str]) -> list[str]:
    changed = {path for check in checks for path in check.changed}
    return sorted(path for path in changed if path in from_blocks or is_source_code(path))


class NoChecks:
    """Runs nothing, and objects only to steps that were not done."""

    def discover(self, context: IterationContext) -> IterationContext:
        context.span.emit_once(ChecksFound(checks=()))
        return context

    def before_planning(self, context: IterationContext) -> IterationContext:
        return context

    def before_writing(self, plan: Plan) -> None:
        """There is no baseline to take."""

    def verify(self, context: IterationContext, plan: Plan, steps: Sequence[StepResult]) -> Proof:
        return Proof(findings=_unfinished_steps(steps))


def _unfinished_steps(steps: Sequence[StepResult]) -> tuple[Finding, ...]:
    findings = []
    for result in steps:
        if not result.is_done:
            how = "asks for a new plan" if result.stuck is Stuck.REPLAN else result.state
            message = f"Step {result.step.id} {how}: {result.account}"
            findings.append(Finding(kind=About.STEP, weight=Weight.BLOCKS, message=message))
    return tuple(findings)
