"""One step, as it is handed to a worker."""

from collections.abc import Mapping
from dataclasses import dataclass

from cli_engineer.artifacts.changelog import Author
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.plan import Plan, Step, StepResult
from cli_engineer.stages.executor.locks import FileLocks


@dataclass(frozen=True)
class Assignment:
    """A step, with its plan and with what the other steps have done so far."""

    context: IterationContext
    """Its span is the step's own."""
    plan: Plan
    step: Step
    results: Mapping[str, StepResult]
    """By id, the steps that had finished when this one started."""
    locks: FileLocks

    @property
    def dependencies(self) -> list[StepResult]:
        """The results of the steps that this one depends on."""
        return [self.results[step_id] for step_id in self.step.depends_on]

    @property
    def author(self) -> Author:
        return Author(self.step.id, self.context.number)

    @property
    def subject(self) -> str:
        """What the step's conversation is for."""
        return f"{self.context.task.description}\nThe current step: {self.step.description}"
