"""A probe for a small model's code. Sampling until a few examples pass also finds code that meets them by luck.

So where examples are all the evidence there is, the file is written again, and the two versions are compared on
calls like the examples. Right attempts agree with each other, while wrong ones are mostly wrong in their own ways.
"""

from collections.abc import Iterator

from cli_engineer.agent.conversation import GaveUp
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import Outcome, Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.proof import Proof
from cli_engineer.proof.checks.examples import located_examples
from cli_engineer.proof.checks.executor import CheckExecutor
from cli_engineer.proof.differential import Answers, Differential, variations
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.small.drafting import Drafter
from cli_engineer.stages.small.file_draft import FileDraft

_MOST_ATTEMPTS = 6
_MOST_VARIATIONS = 24
_ENOUGH_EXAMPLES = 10


class SecondAttempts:
    """Leaves the code verified if a fresh attempt agrees with it, and objects if two agree with each other instead."""

    def __init__(self, kit: StageKit) -> None:
        self._kit = kit

    def examine(self, context: IterationContext, evidence: Proof, check_executor: CheckExecutor) -> Proof:
        sources = {result.check.source for result in evidence.checks if result.outcome is Outcome.PASSED}
        rests_on_examples_alone = evidence.is_shown and sources - {Source.GATE} == {Source.REQUEST}
        differential = self._differential(context, check_executor) if rests_on_examples_alone else None
        if differential is None:
            return evidence

        ours = differential.own_answers()
        if ours is None:
            return _unconfirmed(evidence)
        dissenters: list[Answers] = []
        for theirs in self._fresh_attempts(context, differential, ours):
            if theirs == ours:
                return evidence
            if theirs in dissenters:
                why = f"Two other attempts agree with each other, but {differential.first_difference(ours, theirs)}."
                return evidence.adding(Finding(kind=About.SECOND_ATTEMPT, weight=Weight.BLOCKS, message=why))
            dissenters.append(theirs)
        if dissenters:
            return _unconfirmed(evidence, differential.first_difference(ours, dissenters[0]))
        return _unconfirmed(evidence)

    def _differential(self, context: IterationContext, check_executor: CheckExecutor) -> Differential | None:
        """None unless there are few examples, all about one new file, since only that can be written afresh."""
        log = self._kit.artifacts.log
        located = located_examples(context.task, self._kit.workspace, log.state)
        paths = {path for path, _ in located}
        if len(located) >= _ENOUGH_EXAMPLES or len(paths) != 1:
            return None
        [path] = paths
        calls = [example.call for _, example in located]
        further_calls = variations(calls, _MOST_VARIATIONS)
        if path not in log.created or not further_calls:
            return None
        return Differential(check_executor, path, calls, further_calls)

    def _fresh_attempts(
        self, context: IterationContext, differential: Differential, ours: Answers
    ) -> Iterator[Answers]:
        """The answers of new drafts that meet the examples. They run in a copy, and none is applied."""
        artifacts = self._kit.artifacts
        related = [path for path in artifacts.log.created if path != differential.path]
        draft = FileDraft(self._kit, context, differential.path, related)
        drafter = Drafter(self._kit, context.task.description)
        for number in range(1, _MOST_ATTEMPTS + 1):
            outcome = drafter.write(context.span.child("sample", number), draft)
            if isinstance(outcome, GaveUp):
                continue
            theirs = differential.answers_of(outcome, ours)
            if theirs is not None and differential.agree_on_the_examples(ours, theirs):
                yield theirs


def _unconfirmed(evidence: Proof, difference: str = "") -> Proof:
    checks = [
        result.but(outcome=Outcome.UNCONFIRMED) if result.outcome is Outcome.PASSED else result
        for result in evidence.checks
    ]
    detail = f": {difference}" if difference else ""
    note = (
        f"The code meets the request's examples, but no second attempt confirmed it{detail}. "
        f"Give --check, or {_ENOUGH_EXAMPLES} examples."
    )
    return evidence.but(checks=checks).adding(Finding(kind=About.SECOND_ATTEMPT, weight=Weight.DOUBTS, message=note))
