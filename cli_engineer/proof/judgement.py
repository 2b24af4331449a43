"""Closes what a proof leaves open, its questions and its requirements, with the reviewer's answers."""

from collections.abc import Iterator, Sequence

from cli_engineer.core.records.checks import Outcome
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Requirement
from cli_engineer.core.records.proof import Proof, RequirementStatus, Standing
from cli_engineer.core.records.review import RequirementReview, ReviewResult
from cli_engineer.proof.names_of_tests import is_meant_by

_BLOCKS_WITHOUT_A_YES = (About.TEST_DROPPED, About.TESTS_ALONE)
_WHAT_TO_DO = "Put that back and fix the code, unless the request calls for it."


def settled(evidence: Proof, review: ReviewResult, requirements: Sequence[Requirement]) -> Proof:
    findings = [_answered(finding, review.test_changes_justified) for finding in evidence.findings]
    answers = {answer.id: answer for answer in review.requirements}
    statuses = []
    for requirement in requirements:
        status = _status_of(requirement, answers.get(requirement.id), evidence)
        statuses.append(status)
        findings += _findings_on(requirement, status.status)
    return evidence.but(findings=findings, requirements=statuses)


def _answered(finding: Finding, justified: bool | None) -> Finding:
    if finding.weight is not Weight.ASKS:
        return finding
    if justified:
        return finding.but(weight=Weight.NOTE, message=f"{finding.message} The reviewer found that justified.")
    if justified is False or finding.kind in _BLOCKS_WITHOUT_A_YES:
        return finding.but(weight=Weight.BLOCKS, message=f"{finding.message} {_WHAT_TO_DO}")
    return finding.but(weight=Weight.DOUBTS)


def _status_of(requirement: Requirement, answer: RequirementReview | None, evidence: Proof) -> RequirementStatus:
    unchecked = RequirementStatus(id=requirement.id, text=requirement.text)
    if answer is None:
        return unchecked
    if not answer.met:
        return unchecked.but(status=Standing.UNMET)
    tests = [name for name in answer.tests if _ran_and_passed(name, evidence)]
    return unchecked.but(status=Standing.PROVEN if tests else Standing.REVIEWED, tests=tests)


def _ran_and_passed(name: str, evidence: Proof) -> bool:
    """The name may also be that of a whole check."""
    outcomes = [
        passed for result in evidence.checks for test, passed in result.tests.items() if is_meant_by(test, name)
    ]
    outcomes += [result.outcome is Outcome.PASSED for result in evidence.checks if name.strip("`") == str(result.check)]
    return bool(outcomes) and all(outcomes)


def _findings_on(requirement: Requirement, standing: Standing) -> Iterator[Finding]:
    named = f"Requirement {requirement.id} ({requirement.text.rstrip('.')})"
    if standing is Standing.UNMET:
        yield Finding(kind=About.REQUIREMENT, weight=Weight.BLOCKS, message=f"{named} is not met.")
    elif requirement.testable and standing is not Standing.PROVEN:
        yield Finding(kind=About.REQUIREMENT, weight=Weight.DOUBTS, message=f"{named} rests on no test that ran.")
