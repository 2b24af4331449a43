"""What a change is meant to do, and how the reviewer's answers settle what its proof leaves open."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from cli_engineer.core.iteration import Attempt
from cli_engineer.core.records.checks import Check, Outcome, Source, Start
from cli_engineer.core.records.findings import About, Finding, RequirementReview, ReviewResult, Weight
from cli_engineer.core.records.plan import Expect, Plan, Question, Requirement
from cli_engineer.core.records.proof import Proof, RequirementStatus, Standing
from cli_engineer.core.text import listed
from cli_engineer.proof.checks.names import is_meant_by

_SAYS_NOTHING = (Outcome.CANNOT_START, Outcome.NOT_ALLOWED, Outcome.NO_TESTS, Outcome.PROVES_NOTHING)
_BLOCKS_WITHOUT_A_YES = (About.TEST_DROPPED, About.TESTS_ALONE, About.LOWERED_BAR)
_WHAT_TO_DO = "Put that back and fix the code, unless the request calls for it."


@dataclass(frozen=True, kw_only=True)
class Intent:
    """It comes from the plan and the settings, or from the flags of `verify`."""

    expect: Expect = Expect.NEW_BEHAVIOUR
    must_pass: tuple[str, ...] | None = None
    """The red tests that are the task. None if nobody has said which they are."""
    requirements: tuple[Requirement, ...] = ()
    checks: tuple[Check, ...] = ()
    """The user's, which replace the project's own, and the plan's and the request's, which run beside them."""
    questions: tuple[Question, ...] = ()
    start: Start | None = None
    scenarios: Mapping[str, str] = field(default_factory=dict)
    old_scenarios: Mapping[str, str] = field(default_factory=dict)
    """As they were before the change."""
    allow_test_changes: bool = False
    most_mutants: int | None = None
    request: str | None = None
    """None for a change that is judged without knowing what was asked for."""


def declared_in(plans: Sequence[Plan]) -> Intent:
    """The first plan that writes sets the bar. A later one, made in sight of the failures, can only raise it.

    It may correct the way to start the project, but not drop it. Only the user can have the bar set afresh.
    """
    plans = plans[max((index for index, plan in enumerate(plans) if plan.supersedes), default=0) :]
    writing = [plan for plan in plans if not plan.only_reads] or list(plans)
    must_pass = writing[0].must_pass
    if added := [name for plan in writing[1:] for name in plan.must_pass or ()]:
        must_pass = tuple(dict.fromkeys([*(must_pass or ()), *added]))
    requirements: dict[str, Requirement] = {}
    for plan in plans:
        for requirement in plan.requirements:
            requirements.setdefault(requirement.id, requirement)
    questions = {asked.question: asked for plan in plans for asked in plan.questions}
    return Intent(
        expect=writing[0].expect or Expect.NEW_BEHAVIOUR,
        must_pass=must_pass,
        requirements=tuple(requirements.values()),
        questions=tuple(questions.values()),
        start=next((plan.start for plan in reversed(plans) if plan.start), None),
    )


def planned_checks_of(attempts: Sequence[Attempt]) -> list[str]:
    """The plans' commands that meant something in the latest iteration, and any that it dropped without leave."""
    if not attempts:
        return []
    *earlier, latest = attempts
    results = [result for result in latest.evidence.checks if result.check.source is Source.MODEL]
    commands = [result.check.command for result in results if result.outcome not in _SAYS_NOTHING]
    return [*planned_checks_of(earlier), *commands] if latest.lowered_the_bar else commands


def on_a_lowered_bar(attempts: Sequence[Attempt], plan: Plan) -> Iterator[Finding]:
    """A message from the user lets a plan ask for less. The reviewer is asked whether the message calls for that."""
    if not plan.supersedes:
        waiting = attempts[-1].evidence.weighing(Weight.ASKS) if attempts else []  # that one was not reviewed
        yield from (finding for finding in waiting if finding.kind is About.LOWERED_BAR)
        return
    old, new = declared_in([attempt.binding_plan for attempt in attempts]), declared_in([plan])
    dropped = [
        *(f"that {name} passes" for name in old.must_pass or () if name not in (new.must_pass or ())),
        *(f"that `{command}` passes" for command in planned_checks_of(attempts) if command not in plan.checks),
        *(f'"{one.text}"' for one in old.requirements if one not in new.requirements),
    ]
    if new.expect not in (old.expect, Expect.NEW_BEHAVIOUR):
        dropped.append(f"the evidence for `{old.expect}`")
    if old.start and not new.start:
        dropped.append("that the project starts")
    if dropped:
        message = f"Since the user added to the request, the plan no longer demands {listed(dropped)}."
        yield Finding(kind=About.LOWERED_BAR, weight=Weight.ASKS, message=message)


def settled(evidence: Proof, review: ReviewResult, requirements: Sequence[Requirement]) -> Proof:
    """Closes what a proof leaves open, its questions and its requirements, with the reviewer's answers."""
    findings = [_answered(finding, review.test_changes_justified) for finding in evidence.findings]
    answers = {answer.id: answer for answer in review.requirements}
    statuses = []
    for requirement in requirements:
        status = _status_of(requirement, answers.get(requirement.id), evidence)
        statuses.append(status)
        findings += _findings_on(requirement, status)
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
    if proving := [name for name in tests if _names_one_of(evidence.proving_tests, name)]:
        return unchecked.but(status=Standing.PROVEN, tests=proving)
    return unchecked.but(status=Standing.REVIEWED, tests=tests)


def _names_one_of(tests: Sequence[str], name: str) -> bool:
    return any(is_meant_by(test, name) or test.strip("`") == name.strip("`") for test in tests)


def _ran_and_passed(name: str, evidence: Proof) -> bool:
    """The name may also be that of a whole check."""
    outcomes = [
        passed for result in evidence.checks for test, passed in result.tests.items() if is_meant_by(test, name)
    ]
    outcomes += [result.outcome is Outcome.PASSED for result in evidence.checks if name.strip("`") == str(result.check)]
    return bool(outcomes) and all(outcomes)


def _findings_on(requirement: Requirement, status: RequirementStatus) -> Iterator[Finding]:
    """One that says what must stay as it is cannot be proven, so a test that passes is enough to raise no doubt."""
    named = f"Requirement {requirement.id} ({requirement.text.rstrip('.')})"
    if status.status is Standing.UNMET:
        yield Finding(kind=About.REQUIREMENT, weight=Weight.BLOCKS, message=f"{named} is not met.")
    elif requirement.testable and not status.tests:
        yield Finding(kind=About.REQUIREMENT, weight=Weight.DOUBTS, message=f"{named} rests on no test that ran.")
