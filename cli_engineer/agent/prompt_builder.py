"""Builds the prompts of every stage from titled sections and the project's files.

What never changes comes first, so that providers' prefix caches hit. The request, the plan and the open issues stay
word for word. Every other section is clipped to its share of the budget, and the files get what is left.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

from cli_engineer.agent import prompts
from cli_engineer.agent.file_section import file_section
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.plan import Plan, StepResult
from cli_engineer.core.records.task import Task
from cli_engineer.core.shares import Share
from cli_engineer.core.text import clip, clip_together, joined, listed, one_line, size
from cli_engineer.events import ConversationOpened
from cli_engineer.workspace.conventions import conventions

Sections = dict[str, str]
"""Texts by title, in the order in which a prompt has them. An empty one is left out."""

_CONVENTIONS = Share(1, 5)
_BRIEF_CONVENTIONS = Share(1, 6)
_HISTORY = Share(1, 6)
_FAILING_OUTPUT = Share(1, 4, at_most=12_000)
_LONGEST_ISSUE = 2000
_NETWORK_ALLOWED = "Commands may use the network and install packages."
_ADD_A_TEST = (
    "The work was found ready, but no test shows it yet. Add one that calls the changed code and asserts its result. "
    "If that test fails, suspect the test first: change the code only where it departs from the request."
)
_STUCK = "This exact state was reached before. Take a different approach now, or the run stops."


class PromptBuilder:
    """Offers the sections that several stages share, and assembles a stage's choice of sections into a prompt."""

    def __init__(self, task: Task, artifacts: ArtifactManager, network_allowed: bool = False) -> None:
        self._task = task
        self._artifacts = artifacts
        self._network_allowed = network_allowed

    def background(self, budget: int) -> Sections:
        """The request, the project with its rules, and the conversation that led to the request."""
        return {
            "Request": self._task.description,
            "Project": self._project(budget),
            "Earlier conversation": clip(self._task.history, _HISTORY.of(budget)),
        }

    def brief_background(self, budget: int) -> Sections:
        """The background with no general guidance, for models that pay dearly for each token."""
        return self.background(budget) | {"Project": clip(self._conventions, _BRIEF_CONVENTIONS.of(budget))}

    def progress(self, context: IterationContext) -> Sections:
        changed = listed(self._artifacts.log.state, 50) or "nothing"
        return {f"Iteration {context.number} of {context.limit}": f"Changed so far: {changed}."}

    def assemble(
        self,
        budget: int,
        *,
        system: str,
        sections: Mapping[str, str],
        files: Sequence[str] = (),
        files_are_cited: bool = False,
        closing: str,
    ) -> ConversationOpened:
        """The sections, then as much of the files as fits, then `closing`, which says what to do."""
        head = "\n\n".join(f"# {title}\n{text}" for title, text in sections.items() if text)
        left = budget - size(head) - size(closing)
        shown, sights = file_section(self._artifacts.workspace, files, left, files_are_cited)
        return ConversationOpened(system=system, prompt=joined([head, shown, closing], "\n\n"), sights=tuple(sights))

    @cached_property
    def _conventions(self) -> str:
        return conventions(self._artifacts.workspace) if self._task.workspace else ""

    def _project(self, budget: int) -> str:
        task = self._task
        place = f"{self._artifacts.workspace.root.name}, an existing project." if task.workspace else "A new project."
        lines = [f"{place} Paths are relative to its root.", prompts.render(f"kinds/{task.kind}")]
        if task.write_limit:
            lines.append(f"Only {task.write_limit} may be written.")
        if self._network_allowed:
            lines.append(_NETWORK_ALLOWED)
        lines.append(clip(self._conventions, _CONVENTIONS.of(budget)))
        return joined(lines)


def open_problems(context: IterationContext, budget: int) -> Sections:
    """What was wrong after the previous iteration."""
    return {
        "Open issues": previous_issues(context),
        "Missing evidence": _missing_evidence(context),
        "Failing output": failing_output(context, _FAILING_OUTPUT.of(budget)),
        "Warning": _STUCK if context.repeats else "",
    }


def _missing_evidence(context: IterationContext) -> str:
    """For ready work that has been sent back for a test."""
    ready = next((attempt for attempt in context.attempts if attempt.ready), None)
    if ready is None:
        return ""
    return "\n".join([*(f"- {finding.message}" for finding in ready.evidence.missing_evidence), _ADD_A_TEST])


def previous_issues(context: IterationContext) -> str:
    if context.previous is None:
        return ""
    return "\n".join(f"- {clip(str(issue), _LONGEST_ISSUE)}" for issue in context.previous.issues)


def failing_output(context: IterationContext, budget: int) -> str:
    if context.previous is None:
        return ""
    outputs = [f"$ {result.check}\n{result.output.strip()}" for result in context.previous.evidence.failing]
    return "\n".join(clip_together(outputs, budget))


def plan_outline(plan: Plan, results: Sequence[StepResult]) -> str:
    """Each step on a line, with how it ended if it has."""
    states = {result.step.id: result.state.value for result in results}
    lines = []
    for step in plan.steps:
        files = f" ({listed(step.files)})" if step.files else ""
        lines.append(f"{step.id}. [{states.get(step.id, 'to do')}] {step.description}{files}")
    lines += [f"Check: {one_line(check, 300)}" for check in plan.checks]
    return "\n".join(lines)
