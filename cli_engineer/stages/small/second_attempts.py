"""A probe for a small model's code. Sampling until a few examples pass also finds code that meets them by luck.

So where examples are all the evidence there is, the file is written again, and the two versions are compared on
calls like the examples. Right attempts agree with each other, while wrong ones are mostly wrong in their own ways.
"""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from cli_engineer.agent.conversation import GaveUp
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Phase, Source
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.proof import Evidence
from cli_engineer.proof.examples import SCRIPTS, located_examples
from cli_engineer.proof.lab import Lab
from cli_engineer.proof.variations import variations
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.small.drafting import Drafter
from cli_engineer.stages.small.file_draft import FileDraft
from cli_engineer.toolchains.python.syntax import module_name

_MOST_ATTEMPTS = 6
_MOST_VARIATIONS = 24
_ENOUGH_EXAMPLES = 10

Answers = list[str]
"""What one version of the code gives for each call."""


@dataclass(frozen=True)
class _Quiz:
    """The calls on which versions of one file are compared."""

    path: str
    examples: list[str]
    variations: list[str]

    @property
    def calls(self) -> list[str]:
        return [*self.examples, *self.variations]

    def check(self, title: str, expected: Answers | None = None) -> Check:
        """A check that prints the answers, and fails if other ones were expected."""
        arguments = ["python", str(SCRIPTS / "run_calls.py"), module_name(self.path), json.dumps(self.calls)]
        if expected is not None:
            arguments.append(json.dumps(expected))
        return Check(command=shlex.join(arguments), source=Source.REQUEST, title=title)

    def answers(self, result: CheckResult) -> Answers | None:
        """None unless every call was made."""
        last_line = result.output.strip().rpartition("\n")[2]
        try:
            answers = json.loads(last_line)
        except ValueError:
            return None
        return answers if isinstance(answers, list) and len(answers) == len(self.calls) else None

    def agree_on_the_examples(self, ours: Answers, theirs: Answers) -> bool:
        return ours[: len(self.examples)] == theirs[: len(self.examples)]

    def first_difference(self, ours: Answers, theirs: Answers) -> str:
        rows = zip(self.calls, ours, theirs, strict=True)
        return next(f"for {call} the code gives {own}, against {other}" for call, own, other in rows if own != other)


class SecondAttempts:
    """Leaves the code verified if a fresh attempt agrees with it, and objects if two agree with each other instead."""

    def __init__(self, kit: StageKit) -> None:
        self._kit = kit

    def examine(self, context: IterationContext, evidence: Evidence, lab: Lab) -> Evidence:
        sources = {result.check.source for result in evidence.checks if result.outcome is Outcome.PASSED}
        rests_on_examples_alone = evidence.verified and sources - {Source.GATE} == {Source.REQUEST}
        quiz = self._quiz(context) if rests_on_examples_alone else None
        if quiz is None:
            return evidence

        check = quiz.check("the code's answers to calls like the examples")
        ours = quiz.answers(lab.trial(check, Phase.ANSWERS, {}))
        if ours is None:
            return _unconfirmed(evidence)
        dissenters: list[Answers] = []
        for theirs in self._fresh_attempts(context, lab, quiz, ours):
            if theirs == ours:
                return evidence
            if theirs in dissenters:
                why = f"Two other attempts agree with each other, but {quiz.first_difference(ours, theirs)}."
                return evidence.adding(Finding(kind=About.SECOND_ATTEMPT, weight=Weight.BLOCKS, message=why))
            dissenters.append(theirs)
        if dissenters:
            return _unconfirmed(evidence, quiz.first_difference(ours, dissenters[0]))
        return _unconfirmed(evidence)

    def _quiz(self, context: IterationContext) -> _Quiz | None:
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
        return _Quiz(path, calls, further_calls)

    def _fresh_attempts(self, context: IterationContext, lab: Lab, quiz: _Quiz, ours: Answers) -> Iterator[Answers]:
        """The answers of new drafts that meet the examples. They run in a copy, and none of them lands."""
        artifacts = self._kit.artifacts
        related = [path for path in artifacts.log.created if path != quiz.path]
        draft = FileDraft(self._kit, context, quiz.path, related)
        drafter = Drafter(self._kit, context.task.description)
        check = quiz.check("gives the same answers", expected=ours)
        for number in range(1, _MOST_ATTEMPTS + 1):
            outcome = drafter.write(context.span.child("sample", number), draft)
            if isinstance(outcome, GaveUp):
                continue
            version = lab.change.version_of(quiz.path, outcome)
            result = lab.trial(check, Phase.SECOND_ATTEMPT, {quiz.path: version})
            theirs = quiz.answers(result)
            if theirs is not None and quiz.agree_on_the_examples(ours, theirs):
                yield theirs


def _unconfirmed(evidence: Evidence, difference: str = "") -> Evidence:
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
