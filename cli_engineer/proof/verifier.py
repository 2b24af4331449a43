"""The standard verifier: settles which checks count, runs them after the last edit, and weighs what they show."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Protocol

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import Check, CheckResult, Evidence, Outcome, Source
from cli_engineer.core.records.plan import Plan, StepResult
from cli_engineer.core.records.review import Issue
from cli_engineer.core.records.task import Kind
from cli_engineer.core.text import one_line
from cli_engineer.events import ChecksFound
from cli_engineer.proof.baseline import Baseline
from cli_engineer.proof.discovery import project_checks, runs_a_suite
from cli_engineer.proof.file_edit import FileEdit
from cli_engineer.proof.further_checks import FurtherChecks
from cli_engineer.proof.no_checks import unfinished_steps
from cli_engineer.proof.runner import CheckRunner
from cli_engineer.proof.settled_checks import Judged, SettledChecks
from cli_engineer.proof.steadiness import Steadiness
from cli_engineer.proof.tampering import Comparison, changed_expectations, tampering


class Probe(Protocol):
    """A further test of the work, made after the checks have run."""

    def examine(self, context: IterationContext, evidence: Evidence) -> Evidence:
        """The evidence with whatever this probe has found."""
        ...


class CheckVerifier:
    """Judges an iteration by running commands: the user's if there are any, and otherwise those that it can find."""

    _baseline: Baseline
    """Exists from `prepare` on."""

    def __init__(
        self,
        runner: CheckRunner,
        artifacts: ArtifactManager,
        user_checks: Sequence[str] = (),
        probes: Sequence[Probe] = (),
    ) -> None:
        self._runner = runner
        self._artifacts = artifacts
        self._user_checks = user_checks
        self._probes = probes
        self._settled = SettledChecks(runner, artifacts)
        self._further = FurtherChecks(runner, artifacts)
        self._steadiness = Steadiness(artifacts)

    @contextmanager
    def prepare(self, context: IterationContext) -> Iterator[tuple[str, ...]]:
        checks = context.span.once(ChecksFound, lambda: ChecksFound(checks=self._find_checks())).checks
        self._baseline = Baseline(context.span, checks, self._runner, self._artifacts)
        with closing(self._baseline):
            if context.task.kind is not Kind.ASK:  # a question seldom leads to a change
                self._baseline.start()
            yield tuple(check.command for check in checks)

    def before_writing(self, plan: Plan) -> None:
        if not all(step.only_reads for step in plan.steps):
            self._baseline.start()
        self._baseline.results()

    def verify(self, context: IterationContext, plan: Plan, steps: Sequence[StepResult]) -> Evidence:
        only_answered_a_question = not self._artifacts.log.changes and not self._baseline.has_started
        if only_answered_a_question and not self._user_checks:
            return Evidence(objections=unfinished_steps(steps))

        evidence = self._steadiness.weigh(context, lambda at: self._weigh(at, plan, steps))
        for probe in self._probes:
            evidence = probe.examine(context, evidence)
        return evidence

    def _weigh(self, context: IterationContext, plan: Plan, steps: Sequence[StepResult]) -> Evidence:
        baseline = self._baseline.results()
        judged = self._run_checks(context, plan, baseline)
        results = [item.result for item in judged]
        edits = self._edits()
        comparisons = [Comparison(baseline[result.check], result) for result in results if result.check in baseline]
        tampered = [Issue(category="tests", description=why) for why in tampering(context.task, edits, comparisons)]
        check_notes = [note for item in judged for note in item.notes]
        return Evidence(
            checks=tuple(results),
            objections=(*unfinished_steps(steps), *tampered),
            notes=(*check_notes, *changed_expectations(edits), *_checks_not_run(plan, results)),
        )

    def _find_checks(self) -> tuple[Check, ...]:
        if self._user_checks:
            return tuple(Check(command=command, source=Source.USER) for command in self._user_checks)
        commands = project_checks(self._artifacts.workspace)
        return tuple(Check(command=command, source=Source.PROJECT) for command in commands)

    def _run_checks(self, context: IterationContext, plan: Plan, baseline: dict[Check, CheckResult]) -> list[Judged]:
        judged = []
        for number, check in enumerate(self._baseline.checks, 1):
            judged.append(self._settled.judge(context, number, check, baseline.get(check)))
        if self._user_checks:
            return judged
        further = self._further.choose(context, plan, settled=[item.result for item in judged])
        for number, check in enumerate(further, len(judged) + 1):
            judged.append(self._further.judge(context, number, check))
        return judged

    def _edits(self) -> list[FileEdit]:
        """The run's changes as text, without what only its checks wrote."""
        store = self._artifacts.store
        edits = []
        for change in self._artifacts.log.changes:
            if not self._artifacts.ownership.is_by_checks_alone(change.path):
                old = store.text(change.before) or ""
                new = store.text(change.after) or ""
                edits.append(FileEdit(change.path, old if change.before else None, new))
        return edits


def _checks_not_run(plan: Plan, results: Sequence[CheckResult]) -> Iterator[str]:
    """Notes on the checks that could not run, and on those of the plan that were passed over for others."""
    if not results:
        return
    for result in results:
        if result.outcome in (Outcome.CANNOT_START, Outcome.NOT_ALLOWED) and not result.blocks:
            yield f"`{result.check}` did not run: {one_line(_last_message(result.output), 200)}"
    ran = {result.check.command for result in results}
    for command in plan.checks:
        if command not in ran and not runs_a_suite(command):
            yield f"The plan's `{one_line(command)}` did not run, as other checks were settled. --check can require it."


def _last_message(output: str) -> str:
    """The last line that is not indented, as the lines of a backtrace are."""
    messages = [line for line in output.strip().splitlines() if line and not line[0].isspace()]
    return messages[-1] if messages else ""
