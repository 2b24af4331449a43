"""The Verifier: settles which checks count, runs them after the last edit, and weighs what they show."""

import shlex
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import Check, CheckResult, Evidence, Outcome, Source
from cli_engineer.core.records.plan import Plan, StepResult, StepState
from cli_engineer.core.records.review import Issue
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.core.text import listed, one_line
from cli_engineer.events import CheckCompleted, ChecksFound, EvidenceWeighed
from cli_engineer.verify import old_failures, tampering
from cli_engineer.verify.discovery import project_checks, runs_a_suite
from cli_engineer.verify.examples import examples_check, located_examples
from cli_engineer.verify.file_edit import FileEdit
from cli_engineer.verify.names_of_tests import subject_of
from cli_engineer.verify.runner import Checker
from cli_engineer.workspace.file_kinds import is_test
from cli_engineer.workspace.syntax import definitions

SLOW_SUITE = 30  # seconds
_UNUSABLE = (Outcome.CANNOT_START, Outcome.NOT_ALLOWED)
_SAYS_NOTHING = (*_UNUSABLE, Outcome.NO_TESTS, Outcome.PROVES_NOTHING)


def _not_run(plan: Plan, results: Sequence[CheckResult]) -> Iterator[str]:
    for result in results:
        if result.outcome in _UNUSABLE and not result.blocks:
            reason = result.output.strip().rpartition("\n")[2]
            yield f"`{result.check}` did not run: {one_line(reason, 200)}"
    for command in plan.checks if results else ():
        if not runs_a_suite(command) and all(command != result.check.command for result in results):
            yield f"The plan's `{one_line(command)}` did not run, as other checks were settled. --check can require it."


class Verifier:
    def __init__(self, task: Task, checker: Checker, artifacts: ArtifactManager, given: Sequence[str] = ()) -> None:
        self._task, self._checker, self._artifacts, self._given = task, checker, artifacts, given
        self._workspace = artifacts.workspace
        self._own: tuple[Check, ...] = ()
        self._baseline: Future[dict[Check, CheckResult]] | None = None
        self._pool = ThreadPoolExecutor(1)

    @property
    def settled(self) -> list[str]:
        return [check.command for check in self._own]

    @contextmanager
    def prepared(self, span: Span) -> Iterator[None]:
        """Settles the checks, and learns how they stand at the start while the planner thinks."""
        self._span = replace(span, cancelled=(over := threading.Event()))
        self._own = span.once(ChecksFound, lambda: ChecksFound(checks=self._find())).checks
        if self._task.kind is not Kind.ASK:
            self._start_baseline()
        try:
            yield
        finally:
            over.set()
            self._pool.shutdown()

    def await_baseline(self, plan: Plan) -> None:
        """Nothing may be written before this returns."""
        if self._baseline or not all(step.only_reads for step in plan.steps):
            self._start_baseline().result()

    def weigh(self, span: Span, context: IterationContext, plan: Plan, steps: Sequence[StepResult]) -> Evidence:
        while (earlier := span.recorded(EvidenceWeighed)) and self._workspace.changed_after(earlier.time):
            span = span.child("again")
        return span.once(
            EvidenceWeighed, lambda: EvidenceWeighed(evidence=self._weigh(span, context, plan, steps))
        ).evidence

    def _find(self) -> tuple[Check, ...]:
        if self._task.report:
            return ()
        if self._given:
            return tuple(Check(command=command, source=Source.USER) for command in self._given)
        return tuple(Check(command=command, source=Source.PROJECT) for command in self._discover())

    def _discover(self) -> list[str]:
        return project_checks(self._workspace)

    def _start_baseline(self) -> Future[dict[Check, CheckResult]]:
        def run() -> dict[Check, CheckResult]:
            # A user's check is run now only if there are tests to protect.
            wanted = self._own if not self._given or any(map(is_test, self._workspace.listing())) else ()
            is_too_late = bool(self._artifacts.changes)
            spans = {check: self._span.child("baseline", number) for number, check in enumerate(self._own, 1)}
            due = [c for c in self._own if spans[c].recorded(CheckCompleted) or (c in wanted and not is_too_late)]
            return {check: self._checker.run(spans[check], check, 0) for check in due}

        self._baseline = self._baseline or self._pool.submit(run)
        return self._baseline

    def _weigh(self, span: Span, context: IterationContext, plan: Plan, steps: Sequence[StepResult]) -> Evidence:
        undone = [result for result in steps if result.state is not StepState.DONE]
        objections = [Issue(category="step", description=f"Step {r.step.id} {r.state}: {r.account}") for r in undone]
        if self._task.report or (not self._artifacts.changes and not self._baseline and not self._given):
            return Evidence(objections=tuple(objections))
        baseline, notes = self._baseline.result() if self._baseline else {}, list[str]()
        results = [
            self._run_own(span, number, check, baseline.get(check), context, notes)
            for number, check in enumerate(self._own, 1)
        ]
        if not self._given:
            located = located_examples(self._task, self._workspace, self._artifacts.state)
            further = [examples_check(located)] if located else []
            if all(result.outcome in _SAYS_NOTHING for result in results):
                further += self._chosen_by_model(context, plan)
            results += [self._run_further(span, n, c, context, notes) for n, c in enumerate(further, len(results) + 1)]
        edits = self._edits()
        pairs = [tampering.Comparison(baseline[result.check], result) for result in results if result.check in baseline]
        objections += [
            Issue(category="tests", description=why) for why in tampering.tampering(self._task, edits, pairs)
        ]
        notes += tampering.changed_expectations(edits)
        notes += _not_run(plan, results)
        return Evidence(checks=tuple(results), objections=tuple(objections), notes=tuple(notes))

    def _run_own(
        self,
        span: Span,
        number: int,
        check: Check,
        before: CheckResult | None,
        context: IterationContext,
        notes: list[str],
    ) -> CheckResult:
        nearest = before and self._nearest(before)
        if before and nearest:
            quick = self._checker.run(span.child("nearest", number), nearest, context.number)
            if (quick.blocks and Outcome.TIMED_OUT in (before.outcome, quick.outcome)) or set(quick.red) - set(
                before.red
            ):
                return quick
        now = self._checker.run(span.child("check", number), check, context.number)
        if before and nearest and before.outcome is now.outcome is Outcome.TIMED_OUT:
            notes.append(f"The nearest tests pass, but `{check}` does not finish within `check_timeout`.")
            return now.but(outcome=Outcome.ALREADY_FAILING)
        known = [before, *(context.previous.evidence.checks if context.previous else ())]
        is_new = not any(r and r.check == check and r.blocks and set(now.red) <= set(r.red) for r in known)
        if now.outcome is Outcome.FAILED and is_new:
            first, now = now, self._checker.run(span.child("rerun", number), check, context.number)
            if now.outcome is Outcome.PASSED or set(now.red) < set(first.red):
                flaky = listed(sorted(set(first.red) - set(now.red))) or f"`{check}`"
                notes.append(f"Flaky: {flaky} failed once and then passed.")
        return self._against_baseline(before, now, notes) if before and check.source is Source.PROJECT else now

    def _against_baseline(self, before: CheckResult, now: CheckResult, notes: list[str]) -> CheckResult:
        if now.outcome is Outcome.CANNOT_START and before.outcome is not Outcome.CANNOT_START:
            return now.but(outcome=Outcome.FAILED)
        if now.blocks and old_failures.lacks_a_dependency(self._task, before, now, self._workspace.listing()):
            return now.but(outcome=Outcome.CANNOT_START)
        changed = self._artifacts.state
        if old_failures.fails_as_before(before, now) and not old_failures.unfixed_tests(
            self._task, before, now, changed
        ):
            notes.append(f"Failing before the run, and still failing: {listed(now.red, 20)}.")
            return now.but(outcome=Outcome.ALREADY_FAILING)
        return now

    def _nearest(self, before: CheckResult) -> Check | None:
        """For a slow pytest suite, the tests named after the changed files. The whole runs once those pass."""
        is_slow = before.seconds > SLOW_SUITE or before.outcome is Outcome.TIMED_OUT
        if not is_slow or before.check.source is not Source.PROJECT or "pytest" not in before.check.command:
            return None
        subjects = {subject_of(path) for path in self._artifacts.state}
        tests = [p for p in self._workspace.listing() if is_test(p) and p.endswith(".py") and subject_of(p) in subjects]
        return before.check.but(command=f"{before.check.command} {shlex.join(tests)}") if tests else None

    def _modules(self) -> dict[str, str]:
        """For each Python function in the run's code, the file that defines it."""
        code = [path for path in self._artifacts.state if path.endswith(".py") and not is_test(path)]
        found = ((path, d) for path in code for d in definitions(path, self._workspace.text(path)))
        return {d.name: path for path, d in found if d.heading.startswith("def ")}

    def _chosen_by_model(self, context: IterationContext, plan: Plan) -> list[Check]:
        """Once there is a check that means something, a later plan cannot swap it for another."""
        earlier = [
            r for r in (context.previous.evidence.checks if context.previous else ()) if r.check.source is Source.MODEL
        ]
        commands = [result.check.command for result in earlier if result.outcome not in _SAYS_NOTHING]
        if len(commands) < len(earlier) or not earlier:
            commands += plan.checks or self._discover()
        sources = dict.fromkeys(commands, Source.MODEL)
        if not any(map(runs_a_suite, commands)):  # tests that the run wrote count, planned for or not
            sources |= {command: Source.PROJECT for command in self._discover() if command not in sources}
        return [Check(command=c, source=source) for c, source in sources.items() if c not in self.settled]

    def _run_further(
        self, span: Span, number: int, check: Check, context: IterationContext, notes: list[str]
    ) -> CheckResult:
        result = self._checker.run(span.child("check", number), check, context.number)
        if result.outcome is not Outcome.PASSED or check.source is Source.REQUEST:
            return result
        if self._checker.run_without_the_code(span.child("without-the-code", number), check).outcome is Outcome.PASSED:
            notes.append(f"`{check}` also passes without the run's code, so it proves nothing.")
            return result.but(outcome=Outcome.PROVES_NOTHING)
        return result

    def _edits(self) -> list[FileEdit]:
        text = self._artifacts.text_of
        return [
            FileEdit(change.path, (text(change.before) or "") if change.before else None, text(change.after) or "")
            for change in self._artifacts.changes
            if not self._artifacts.is_by_checks_alone(change.path)
        ]
