"""What the stages that ask a model share: their parts, their threads, and the line that says a model is stuck."""

import re
from dataclasses import dataclass
from graphlib import TopologicalSorter

from cli_engineer.agent.sections import PromptBuilder
from cli_engineer.agent.turns import Agent
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.plan import Plan, Stuck
from cli_engineer.core.text import outside_code_blocks
from cli_engineer.workspace.files import Workspace

MAIN_THREAD = "main"
"""The planner's, and that of every step which runs alone."""

_DECLARATION = re.compile(r"^[*`# ]*(BLOCKED|REPLAN)[*`]*:[*`]*", re.MULTILINE)


@dataclass(frozen=True)
class StageKit:
    """The agent that holds conversations, the builder of their prompts, and the run's files."""

    agent: Agent
    prompt_builder: PromptBuilder
    artifacts: ArtifactManager

    @property
    def workspace(self) -> Workspace:
        return self.artifacts.workspace

    def is_ours(self, path: str) -> bool:
        """Whether replacing the file would lose nothing of the user's."""
        return path in self.artifacts.log.created or not self.workspace.text(path).strip()


def thread_of(step_id: str, plan: Plan, context: IterationContext) -> str:
    """A step that may run beside another has a thread of its own, which its repairs carry on."""
    iteration = context.number
    if plan.repairs and plan.repairs <= len(context.attempts):
        iteration = plan.repairs
        plan = context.attempts[iteration - 1].plan
    before = _steps_before_each(plan)
    others = before.keys() - {step_id}
    if all(other in before.get(step_id, ()) or step_id in before[other] for other in others):
        return MAIN_THREAD
    return f"{iteration}/{step_id}"


def _steps_before_each(plan: Plan) -> dict[str, set[str]]:
    needs = {step.id: step.depends_on for step in plan.steps}
    before: dict[str, set[str]] = {}
    for step_id in TopologicalSorter(needs).static_order():
        before[step_id] = set(needs[step_id]).union(*(before[needed] for needed in needs[step_id]))
    return before


def declared_stuck(prose: str) -> tuple[Stuck, str] | None:
    """How it is stuck, and its reason, which runs to the end of the reply."""
    declarations = outside_code_blocks(_DECLARATION, prose)
    if not declarations:
        return None
    first = declarations[0]
    return Stuck(first[1].lower()), prose[first.end() :].strip() or "The model gave no reason."
