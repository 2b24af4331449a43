"""Evidence for a small model's code. Sampling until a few examples pass also finds code that meets them by luck.

So where examples are all the evidence there is, the file is written again, and the two are compared on calls like
the examples. Right attempts agree with each other, while wrong ones are mostly wrong in their own ways.
"""

import json
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files

from cli_engineer.agent.turns import GaveUp
from cli_engineer.core.bus import Span
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.checks import Check, CheckResult, Evidence, Outcome, Source
from cli_engineer.core.records.plan import Plan, StepResult
from cli_engineer.core.records.review import Issue
from cli_engineer.core.records.task import Task
from cli_engineer.stages.executor.step import Workbench
from cli_engineer.stages.small.draft import Draft
from cli_engineer.toolchains.python.syntax import module_name
from cli_engineer.verify.examples import examples
from cli_engineer.verify.runner import Checker
from cli_engineer.verify.variations import variations
from cli_engineer.verify.verifier import Verifier

_ATTEMPTS, _VARIATIONS = 6, 24
_ENOUGH_EXAMPLES = 10


@dataclass(frozen=True)
class _Questions:
    path: str
    examples: list[str]
    further: list[str]

    def check(self, title: str, *expected: list[str]) -> Check:
        script, calls = files("cli_engineer.verify.scripts") / "run_calls.py", [*self.examples, *self.further]
        command = shlex.join(["python", str(script), module_name(self.path), *map(json.dumps, [calls, *expected])])
        return Check(command=command, source=Source.REQUEST, title=title)

    def answers(self, result: CheckResult) -> list[str]:
        """Empty unless every call was made."""
        with suppress(ValueError):
            found = json.loads(result.output.strip().rpartition("\n")[2])
            if isinstance(found, list) and len(found) == len(self.examples) + len(self.further):
                return found
        return []

    def difference(self, ours: list[str], theirs: list[str]) -> str:
        rows = zip([*self.examples, *self.further], ours, theirs, strict=True)
        return next(f"for {call} the code gives {mine}, against {other}" for call, mine, other in rows if mine != other)


class SmallVerifier(Verifier):
    def __init__(self, task: Task, checker: Checker, bench: Workbench, given: Sequence[str] = ()) -> None:
        super().__init__(task, checker, bench.artifacts, given)
        self._bench = bench

    def _weigh(self, span: Span, context: IterationContext, plan: Plan, steps: Sequence[StepResult]) -> Evidence:
        evidence = super()._weigh(span, context, plan, steps)
        passed = {result.check.source for result in evidence.checks if result.outcome is Outcome.PASSED}
        if not evidence.verified or passed != {Source.REQUEST} or not (questions := self._questions()):
            return evidence
        check = questions.check("the code's answers to calls like the examples")
        ours = questions.answers(self._checker.run_in_a_copy(span.child("answers"), check, {}))
        dissent: list[list[str]] = []
        for theirs in self._second_attempts(span, context, questions, ours) if ours else ():
            if theirs == ours:
                return evidence
            if theirs in dissent:
                why = f"Two other attempts agree with each other, but {questions.difference(ours, theirs)}."
                return evidence.but(objections=(Issue(category="check", description=why),))
            dissent.append(theirs)
        return _unconfirmed(evidence, questions.difference(ours, dissent[0]) if dissent else "")

    def _questions(self) -> _Questions | None:
        """None unless there are few examples, all about one new file, as only that can be written afresh."""
        modules = self._modules()
        cases = [(modules[name], call) for name, call, _ in examples(self._task) if name in modules]
        paths, calls = {path for path, _ in cases}, [call for _, call in cases]
        if len(calls) >= _ENOUGH_EXAMPLES or len(paths) != 1 or not paths <= set(self._artifacts.created):
            return None
        further = variations(calls, _VARIATIONS)
        return _Questions(paths.pop(), calls, further) if further else None

    def _second_attempts(
        self, span: Span, context: IterationContext, questions: _Questions, ours: list[str]
    ) -> Iterator[list[str]]:
        """The answers of fresh drafts that meet the examples. They run in a copy, and none of them lands."""
        path, given = questions.path, len(questions.examples)
        draft = Draft(
            self._bench.briefing, context, path, [other for other in self._artifacts.created if other != path]
        )
        check = questions.check("gives the same answers", ours)
        for number in range(1, _ATTEMPTS + 1):
            with suppress(GaveUp):
                reply = self._bench.conversations.hold(span.child("sample", number), draft.script())
                version = self._artifacts.version_for(draft.code(reply).encode())
                result = self._checker.run_in_a_copy(span.child("second-attempt", number), check, {path: version})
                if (theirs := questions.answers(result))[:given] == ours[:given]:
                    yield theirs


def _unconfirmed(evidence: Evidence, difference: str) -> Evidence:
    checks = [r.but(outcome=Outcome.UNCONFIRMED) if r.outcome is Outcome.PASSED else r for r in evidence.checks]
    note = (
        "The code meets the request's examples, but no second attempt confirmed it"
        f"{difference and f': {difference}'}. Give --check, or {_ENOUGH_EXAMPLES} examples."
    )
    return evidence.but(checks=tuple(checks), notes=(*evidence.notes, note))
