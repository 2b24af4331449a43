"""The sections about the task and the project that the prompts of several stages share.

Stages put what never changes first, and a BREAKPOINT after it, so that providers' caches hit.
"""

import os
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property

from cli_engineer.agent import prompts
from cli_engineer.agent.fitting import Priority, Section, fit
from cli_engineer.agent.guidance import Guidance
from cli_engineer.agent.transcript import Transcript
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.config.settings import Settings
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.core.shares import Share
from cli_engineer.core.text import joined, listed
from cli_engineer.events import ConversationOpened
from cli_engineer.workspace.excerpts import Excerpt
from cli_engineer.workspace.outline import outline
from cli_engineer.workspace.reach import top_above
from cli_engineer.workspace.style import style

_BRIEF_RULES = Share(1, 6)
_HISTORY = Share(1, 6)
_OUTLINE = Share(1, 3, at_most=4000)


class Network(StrEnum):
    """What the model is told of its commands' access to the network."""

    ALLOWED = "Commands may use the network and install packages."
    ON_APPROVAL = "Commands reach only loopback, unless the user approves one that asks for the network."
    CLOSED = "Commands reach only loopback and cannot install packages, and nobody is here to approve more."

    @classmethod
    def under(cls, settings: Settings, can_ask_the_user: bool) -> "Network":
        if settings.allow_network:
            return cls.ALLOWED
        return cls.ON_APPROVAL if can_ask_the_user else cls.CLOSED


def opening(
    system: str, sections: Sequence[Section], budget: int, earlier: Transcript | None = None
) -> ConversationOpened:
    """The first prompt of a conversation, or the message that carries an `earlier` one on."""
    fitted = fit(sections, budget, earlier.said_to_the_model if earlier else "")
    return ConversationOpened(
        system=system, prompt=fitted.text, sights=fitted.file_reads, breakpoints=fitted.breakpoints
    )


class PromptBuilder:
    """Looks at the project once for the whole run."""

    def __init__(self, task: Task, artifacts: ArtifactManager, network: Network = Network.CLOSED) -> None:
        self._task = task
        self._artifacts = artifacts
        self._workspace = artifacts.workspace
        self._network = network
        self.guidance = Guidance(artifacts.workspace, artifacts.bus)
        self._outlines: dict[object, str] = {}

    def background(self) -> list[Section]:
        """The request, the project with its rules, and the conversation that led to the request."""
        return [
            Section("Request", self._task.description, once=True),
            Section("Project", self._project, once=True),
            self.guidance.rules(),
            self._history(),
        ]

    def brief_background(self) -> list[Section]:
        """The background with no general guidance, for models that pay dearly for each token."""

        def project(budget: int) -> Excerpt:
            return Excerpt(joined([self.guidance.rules().within(budget).text, self._style]))

        request = Section("Request", self._task.description)
        return [request, Section("Project", project, Priority.RULES, _BRIEF_RULES), self._history()]

    def what_to_hand_over(self) -> Section:
        is_a_build = self._task.from_scratch and self._task.kind is Kind.CREATE
        return Section("What to hand over", prompts.render("new_project") if is_a_build else "", once=True)

    def outline(self) -> Section:
        return Section("Outline", self._outline, Priority.BACKGROUND, _OUTLINE, once=True)

    def progress(self, context: IterationContext) -> Section:
        """A resume may change what commands are allowed, so that stands here and not with the project."""
        changed = listed(self._artifacts.log.state, 50) or "nothing"
        title = f"Iteration {context.number} of {context.limit}"
        return Section(title, f"Changed so far: {changed}. {self._network}")

    def _history(self) -> Section:
        return Section("Earlier conversation", self._task.history, Priority.EVIDENCE, _HISTORY, once=True)

    @cached_property
    def _project(self) -> str:
        task = self._task
        root = self._workspace.root
        place = f"{root.name}, an existing project." if task.workspace and not task.from_scratch else "A new project."
        lines = [f"{place} Paths are relative to its root."]
        if top := top_above(self._workspace):
            way_up = os.path.relpath(top, root)
            lines.append(f"It is {root.relative_to(top)} of a repository. The rest, under {way_up}, can only be read.")
        lines += [self._style, prompts.render(f"kinds/{task.kind}")]
        if task.write_limit:
            lines.append(f"Only {task.write_limit} may be written.")
        return joined(lines)

    @cached_property
    def _style(self) -> str:
        return style(self._workspace, self._workspace.listing()) if self._task.workspace else ""

    def _outline(self, budget: int) -> Excerpt:
        """Ranking reads every file, so it is done again only when the run has changed one."""
        key = (budget, *self._artifacts.log.state.items())
        if key not in self._outlines:
            self._outlines[key] = outline(self._workspace, self._workspace.listing(), self._task.description, budget)
        return Excerpt(self._outlines[key])
