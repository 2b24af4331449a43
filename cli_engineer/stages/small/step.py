"""A step for a small model: one whole file, sampled afresh until a draft of it can land."""

from collections.abc import Sequence
from dataclasses import replace

from cli_engineer.agent.turns import GaveUp, Script
from cli_engineer.artifacts.blocks import Block
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.plan import Category
from cli_engineer.stages.executor.step import StepWork
from cli_engineer.stages.small.draft import Draft

_SAMPLES = 3


class SmallStepWork(StepWork):
    def _converse(self, span: Span) -> None:
        if self._task.report or self._step.only_reads or not self._step.files:
            self._bench.conversations.hold(
                span, Script(Role.EXECUTOR, self._task.description, self._opening, self._react, sights=self._sights)
            )
            return
        for sample in range(1, _SAMPLES + 1):
            script = self._draft().script(self._take, is_first=sample == 1 and self._assignment.context.number == 1)
            try:
                self._bench.conversations.hold(span.child("sample", sample), replace(script, sights=self._sights))
                return
            except GaveUp:
                if sample == _SAMPLES:
                    raise

    def _draft(self) -> Draft:
        path, *related = [*self._step.files, *(path for result in self._assignment.inputs for path in result.files)]
        tested = [path for path in related if path.endswith(".py") and self._step.category is Category.TESTING]
        module = tested[0].removeprefix("src/").removesuffix(".py").replace("/", ".") if tested else None
        is_ours = path in self._disposable() or not self._bench.artifacts.workspace.text(path)
        return Draft(self._bench.briefing, self._assignment.context, path, related, module, from_scratch=is_ours)

    def _disposable(self) -> Sequence[str]:
        return [*super()._disposable(), *self._bench.artifacts.created]

    def _take(self, turn: Span, code: str) -> str:
        return "\n".join(self._land(turn, [Block(self._step.files[0], code)]))
