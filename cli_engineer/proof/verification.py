"""`verify(change, intent) -> Proof`: each probe in turn, the cheap ones first."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from cli_engineer.core.records.checks import CheckResult, Outcome
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.lines import MutantCounts
from cli_engineer.core.records.proof import A_TEST_WOULD_SETTLE, Proof, RequirementStatus
from cli_engineer.proof.change import ChangeSet
from cli_engineer.proof.checks.executor import CheckExecutor
from cli_engineer.proof.differential.probe import Differences
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.intent import Intent
from cli_engineer.proof.mutation.probe import Mutation
from cli_engineer.proof.probes.coverage import Coverage
from cli_engineer.proof.probes.fail_to_pass import FailToPass
from cli_engineer.proof.probes.gates import Conflicts, Gates
from cli_engineer.proof.probes.integrity import Expectations, Integrity
from cli_engineer.proof.probes.not_run import NotRun
from cli_engineer.proof.probes.regressions import OldFailures, Regressions
from cli_engineer.proof.probes.runs import Installs, Runs
from cli_engineer.proof.probes.scenarios import Scenarios, UnusedPages
from cli_engineer.proof.probes.special_cases import SpecialCases


class Probe(Protocol):
    """Asks one question about a change."""

    def examine(self, inquiry: Inquiry) -> Iterable[Finding]: ...


# Once something blocks, the later rounds are not worth their time.
_ROUNDS: Sequence[Sequence[Probe]] = (
    (Conflicts(), Installs(), Regressions(), Gates()),
    (OldFailures(), Scenarios()),
    (Runs(),),
    (Differences(),),
    (NotRun(), Integrity(), Expectations(), SpecialCases(), FailToPass(), Coverage(), UnusedPages(), Mutation()),
)


def verify(change: ChangeSet, intent: Intent, executor: CheckExecutor) -> Proof:
    """Its questions and requirements are still open. `intent.settled` closes them."""
    inquiry = Inquiry(change, intent, executor)
    findings: list[Finding] = []
    for probes in _ROUNDS:
        findings += [finding for probe in probes for finding in probe.examine(inquiry)]
        if inquiry.is_held_up or any(finding.blocks for finding in findings):
            break
    has_a_writer_who_can_help = inquiry.a_test_would_tell and intent.request is not None
    if any(finding.weight is Weight.UNKNOWN for finding in findings) and not has_a_writer_who_can_help:
        findings = [finding for finding in findings if not _rests_on_all_tests_having_run(finding)]
        inquiry.lines, inquiry.mutants = (), MutantCounts()
    if intent.allow_test_changes:
        findings = list(map(_allowed, findings))
    results = [*(comparison.now for comparison in inquiry.comparisons), *inquiry.further_results]
    return Proof(
        hashes={path: version.sha256 if version else None for path, version in change.new_files.items()},
        checks=tuple(_as_it_counts(result, findings) for result in results),
        findings=tuple(dict.fromkeys(findings)),
        requirements=tuple(RequirementStatus(id=wanted.id, text=wanted.text) for wanted in intent.requirements),
        recipe=inquiry.recipe,
        pages=tuple(inquiry.pages),
        proving_tests=inquiry.proving_tests,
        lines=inquiry.lines,
        mutants=inquiry.mutants,
        differences=inquiry.differences,
        unchanged=inquiry.unchanged,
    )


def _rests_on_all_tests_having_run(finding: Finding) -> bool:
    """As the advice to add a test does."""
    is_a_lack = finding.weight in (Weight.DOUBTS, Weight.NOTE)
    return is_a_lack and finding.kind in (*A_TEST_WOULD_SETTLE, About.UNTESTED, About.PROVES_NOTHING)


def _allowed(finding: Finding) -> Finding:
    is_about_the_tests = finding.weight is Weight.ASKS and finding.kind is not About.SPECIAL_CASE
    return finding.but(weight=Weight.NOTE) if is_about_the_tests else finding


def _as_it_counts(result: CheckResult, findings: Sequence[Finding]) -> CheckResult:
    """With the outcome that says what it means, such as `already_failing` for a failure that does not block."""
    about_it = [finding for finding in findings if finding.check == str(result.check)]
    kinds = {finding.kind for finding in about_it}
    if any(finding.blocks for finding in about_it):
        return result if result.blocks else result.but(outcome=Outcome.FAILED)
    if result.blocks:
        return result.but(outcome=Outcome.CANNOT_START if About.NOT_RUN in kinds else Outcome.ALREADY_FAILING)
    if About.PROVES_NOTHING in kinds:
        return result.but(outcome=Outcome.PROVES_NOTHING)
    return result
