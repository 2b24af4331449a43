"""A probe for a small model's code. Sampling until a few examples pass also finds code that meets them by luck.

So where examples are all the evidence there is, the file is written again, and the two versions are compared on
calls like the examples. Right attempts agree with each other, while wrong ones are mostly wrong in their own ways.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from cli_engineer.agent.conversation import GaveUp
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import Outcome, Source
from cli_engineer.core.records.files import FileStates
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.text import one_line
from cli_engineer.proof.checks.examples import located_examples
from cli_engineer.proof.checks.executor import CheckExecutor
from cli_engineer.proof.differential.calls import Call
from cli_engineer.proof.differential.examples import as_a_call, variations
from cli_engineer.proof.differential.runner import CallRunner
from cli_engineer.proof.source import SourceFile
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.small.drafting import Drafter
from cli_engineer.stages.small.file_draft import FileDraft

_MOST_ATTEMPTS = 6
_MOST_VARIATIONS = 24
_ENOUGH_EXAMPLES = 10

Answers = list[str]
"""What one attempt gives for each call."""


@dataclass(frozen=True)
class _Trial:
    """The calls on which attempts at one file are compared."""

    executor: CheckExecutor
    path: str
    examples: list[Call]
    variations: list[Call]

    def answers_of(self, text: str | None = None) -> Answers | None:
        """Of the file as it is, or with this other text. None unless each example has an answer."""
        files: FileStates = {} if text is None else {self.path: self.executor.change.version_of(self.path, text)}
        calls = [*self.examples, *self.variations]
        answers = CallRunner(self.executor).answers(files, calls)
        if any(answers[call].failure for call in self.examples):
            return None
        return [
            "no answer" if answers[call].failure else "an error" if answers[call].error else answers[call].text
            for call in calls
        ]

    def agree_on_the_examples(self, ours: Answers, theirs: Answers) -> bool:
        return ours[: len(self.examples)] == theirs[: len(self.examples)]

    def first_difference(self, ours: Answers, theirs: Answers) -> str:
        rows = zip([*self.examples, *self.variations], ours, theirs, strict=True)
        call, own, other = next(row for row in rows if row[1] != row[2])
        return f"for {call} the code gives {one_line(own, 80)}, against {one_line(other, 80)}"


class SecondAttempts:
    """Leaves the code verified if a fresh attempt agrees with it, and objects if two agree with each other instead."""

    def __init__(self, kit: StageKit) -> None:
        self._kit = kit
        self._written: dict[tuple[str, str, int], str | GaveUp] = {}
        """By the request, the code that it was to confirm, and its number. That code may be judged again."""

    def examine(self, context: IterationContext, evidence: Proof, check_executor: CheckExecutor) -> Proof:
        sources = {result.check.source for result in evidence.checks if result.outcome is Outcome.PASSED}
        rests_on_examples_alone = evidence.is_shown and sources - {Source.GATE} == {Source.REQUEST}
        trial = self._trial(context, check_executor) if rests_on_examples_alone else None
        if trial is None:
            return evidence

        ours = trial.answers_of()
        if ours is None:
            return _unconfirmed(evidence)
        dissenters: list[Answers] = []
        for theirs in self._fresh_attempts(context, trial, ours):
            if theirs == ours:
                return evidence
            if theirs in dissenters:
                why = f"Two other attempts agree with each other, but {trial.first_difference(ours, theirs)}."
                return evidence.adding(Finding(kind=About.SECOND_ATTEMPT, weight=Weight.BLOCKS, message=why))
            dissenters.append(theirs)
        if dissenters:
            return _unconfirmed(evidence, trial.first_difference(ours, dissenters[0]))
        return _unconfirmed(evidence)

    def _trial(self, context: IterationContext, check_executor: CheckExecutor) -> _Trial | None:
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
        file = SourceFile(path, "")
        given, varied = ([as_a_call(source, file) for source in sources] for sources in (calls, further_calls))
        return _Trial(check_executor, path, given, varied)

    def _fresh_attempts(self, context: IterationContext, trial: _Trial, ours: Answers) -> Iterator[Answers]:
        """The answers of new drafts that meet the examples. They run in a copy, and none is applied."""
        artifacts = self._kit.artifacts
        related = [path for path in artifacts.log.created if path != trial.path]
        draft = FileDraft(self._kit, context, trial.path, related)
        drafter = Drafter(self._kit, context.task.description)
        code = self._kit.workspace.text(trial.path)
        for number in range(1, _MOST_ATTEMPTS + 1):
            key = context.task.description, code, number
            if key not in self._written:
                self._written[key] = drafter.write(context.span.child("sample", number), draft)
            outcome = self._written[key]
            if isinstance(outcome, GaveUp):
                continue
            theirs = trial.answers_of(outcome)
            if theirs is not None and trial.agree_on_the_examples(ours, theirs):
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
