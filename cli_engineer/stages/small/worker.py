"""Carries out a step with a small model: one whole file, sampled afresh until a draft of it can land."""

from dataclasses import replace

from cli_engineer.agent.conversation import GaveUp
from cli_engineer.artifacts.blocks import Block
from cli_engineer.core.bus import Span
from cli_engineer.core.records.plan import Category, StepResult, StepState
from cli_engineer.stages.executor.assignment import Assignment
from cli_engineer.stages.executor.writer import StepWriter
from cli_engineer.stages.kit import StageKit
from cli_engineer.stages.small.answers import answer
from cli_engineer.stages.small.draft import Draft

_SAMPLES = 3


class SmallWorker:
    """Writes the first of a step's files. Its other files are only shown."""

    def __init__(self, kit: StageKit) -> None:
        self._kit = kit

    def perform(self, assignment: Assignment) -> StepResult:
        step = assignment.step
        if step.only_reads or not step.files:
            return answer(self._kit, assignment)
        context = assignment.context
        writer = StepWriter(self._kit, assignment, disposable=self._kit.artifacts.log.created)
        draft = self._draft(assignment)

        def land(turn: Span, code: str) -> str:
            return "\n".join(writer.land(turn, [Block(draft.path, code)]))

        for sample in range(1, _SAMPLES + 1):
            conversation = draft.conversation(land, is_first_sample=sample == 1 and context.number == 1)
            outcome = self._kit.agent.run(context.span.child("sample", sample), replace(conversation, seen=writer.seen))
            if not isinstance(outcome, GaveUp):
                return writer.result(StepState.DONE, text="")
            reason = outcome.reason
        return writer.failure(reason)

    def _draft(self, assignment: Assignment) -> Draft:
        path, *related = assignment.step.files
        for dependency in assignment.dependencies:
            related += dependency.files
        tested = None
        if assignment.step.category is Category.TESTING:
            tested = next((other for other in related if other.endswith(".py")), None)
        is_ours = path in self._kit.artifacts.log.created or not self._kit.workspace.text(path)
        return Draft(self._kit, assignment.context, path, related, tests_for=tested, from_scratch=is_ours)
