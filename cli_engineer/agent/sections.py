"""The sections about the task, the project and its files that the prompts of several stages share.

Stages put what never changes first, and a BREAKPOINT after it, so that providers' caches hit.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from functools import cached_property, partial
from pathlib import Path

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Transcript
from cli_engineer.agent.fitting import Priority, Section, fit
from cli_engineer.artifacts.edits.loss import FilesSeen
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import EventBus
from cli_engineer.core.iteration import IterationContext
from cli_engineer.core.records.files import FileRead
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.core.text import Share, clip_together, joined, listed, size
from cli_engineer.errors import Refusal
from cli_engineer.events import ConversationOpened, Notice
from cli_engineer.workspace.commands.approvals import installs_unasked
from cli_engineer.workspace.context.excerpts import Excerpt, OpenFile, focused, merged
from cli_engineer.workspace.context.outline import outline, style
from cli_engineer.workspace.context.readable import readable, top_above
from cli_engineer.workspace.context.rules import Rules, rules_for, skills, standing_rules
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_machine_made

_BRIEF_RULES = Share(1, 6)
_HISTORY = Share(1, 6)
_OUTLINE = Share(1, 3, at_most=4000)

_SKILLS = "Skills: read one's file before work that it covers"

_Show = Callable[[OpenFile, int], Excerpt]

_SMALLEST_USEFUL_EXCERPT = 1500  # bytes; a smaller piece of a file only misleads
_ONE_FILE = Share(2, 3)  # of what is left, so that a long file does not crowd out all that follow it
_LONGEST_SHOWN_WHOLE = 12_000
_OF_A_LONG_FILE = 8000
_WITH_A_RANGE = re.compile(r"(.+):(\d{1,9})(?:-(\d{1,9}))?")


class Network(StrEnum):
    """What the model is told of its commands' access to the network."""

    ALLOWED = "Commands may use the network and install packages."
    ON_APPROVAL = "Commands reach only loopback, unless the user approves one that asks for the network."
    CLOSED = "Commands reach only loopback and cannot install packages, and nobody is here to approve more."
    TO_INSTALL = "Commands reach only loopback. Packages that the project's manifests declare are installed for you."

    @classmethod
    def under(cls, settings: Settings, project: Path, can_ask_the_user: bool) -> str:
        """With the services, if there are any."""
        without_leave = cls.ON_APPROVAL if can_ask_the_user else cls.CLOSED
        if installs_unasked(settings, project):
            without_leave = cls.TO_INSTALL
        access = cls.ALLOWED if settings.allow_network else without_leave
        services = [f"Each finds a fresh server on port {port}." for port in settings.services_by_port]
        return " ".join([access, *services])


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

    def __init__(self, task: Task, artifacts: ArtifactManager, network: str = Network.CLOSED) -> None:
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


class Guidance:
    """Reads a project's standing rules and its skills once."""

    def __init__(self, workspace: Workspace, bus: EventBus) -> None:
        self._workspace = workspace
        self._bus = bus

    def rules(self) -> Section:
        return Section("Rules", partial(self._shown, self._standing_rules), Priority.RULES, once=True)

    def skills(self) -> Section:
        return Section(_SKILLS, self._skills, Priority.RULES, once=True)

    def folder_rules(self, paths: Iterable[str], earlier: Transcript) -> Section:
        """The rules of the folders that these files lie in."""
        unknown = [rules for rules in rules_for(self._workspace, paths) if not earlier.seen.has_met(rules.name)]
        return Section("Rules of these folders", partial(self._shown, unknown) if unknown else "", Priority.RULES)

    @cached_property
    def _skills(self) -> str:
        return "\n".join(f"- {skill.file}: {skill.description}" for skill in skills(self._workspace))

    @cached_property
    def _standing_rules(self) -> list[Rules]:
        return standing_rules(self._workspace)

    def _shown(self, all_rules: Sequence[Rules], budget: int) -> Excerpt:
        texts = clip_together([str(rules) for rules in all_rules], budget)
        for rules, text in zip(all_rules, texts, strict=True):
            if text != str(rules):
                self._tell_the_user_of_a_cut(rules)
        return Excerpt("\n".join(texts), tuple(rules.file_read for rules in all_rules))

    def _tell_the_user_of_a_cut(self, rules: Rules) -> None:
        span = self._bus.span().child("rules", rules.name)
        if not span.latest(Notice):
            advice = "Shorten it, or use a model with a larger --context-window."
            span.notice(f"{rules.name} is too long for the model's window, so its middle is left out. {advice}")


def whole_files(workspace: Workspace, names: Sequence[str], cited: bool = False) -> Section:
    """Each from its start. Files that are to be `cited` get line numbers, and each may take all that is left."""

    def show(file: OpenFile, budget: int) -> Excerpt:
        return file.excerpt([file.whole], budget, numbered=cited)

    return Section("Files", partial(_as_many_as_fit, workspace, names, show, not cited), Priority.FILES)


def places_in_files(workspace: Workspace, reads: Iterable[str], subject: str, seen: FilesSeen, limit: Share) -> Section:
    """Each of the `reads` is a path or `path:10-40`. The model is spared what it has `seen`.

    Of a long file, it gets the places that have to do with the `subject`.
    """
    ranges: dict[str, list[range]] = {}
    wanted_whole = set()
    for read in reads:
        name, lines = path_and_lines(read)
        if is_machine_made(name) and not lines:
            continue
        ranges.setdefault(name, [])
        if lines:
            ranges[name].append(lines)
        else:
            wanted_whole.add(name)

    def show(file: OpenFile, budget: int) -> Excerpt:
        wanted = merged(file.whole[lines.start - 1 : lines.stop - 1] for lines in ranges[file.given_name])
        unseen = [lines for lines in wanted if not seen.saw_lines(file.name, file.sha256, lines)]
        if file.given_name not in wanted_whole or seen.saw_some(file.name, file.sha256):
            return file.excerpt(unseen, budget, numbered=True) if unseen else Excerpt("")
        if size(file.text) <= min(budget, _LONGEST_SHOWN_WHOLE):
            return file.excerpt([file.whole], budget + len(file.lines))
        asked_for = sum(size(file.lines[number - 1]) for lines in unseen for number in lines)
        return focused(file, subject, unseen, min(budget, _OF_A_LONG_FILE + 2 * asked_for))

    return Section("Files", partial(_as_many_as_fit, workspace, list(ranges), show, True), Priority.FILES, limit)


def path_and_lines(read: str) -> tuple[str, range | None]:
    found = _WITH_A_RANGE.fullmatch(read)
    if found is None:
        return read, None
    return found[1], range(max(int(found[2]), 1), int(found[3] or found[2]) + 1)


def _as_many_as_fit(workspace: Workspace, names: Sequence[str], show: _Show, shares: bool, budget: int) -> Excerpt:
    """A name that is no file yet is passed over."""
    parts = []
    file_reads: list[FileRead] = []
    left_out = []
    for name in dict.fromkeys(names):
        own_budget = _budget_for_one_of_several(budget) if shares and name != names[-1] else budget
        try:
            found = readable(workspace, name)
            if not (found.holder.root / found.path).is_file():
                continue
            shown = show(OpenFile(workspace, name), max(own_budget, _SMALLEST_USEFUL_EXCERPT))
        except Refusal as refusal:
            shown = Excerpt(f"[{refusal}]")
        if budget < _SMALLEST_USEFUL_EXCERPT and size(shown.text) > max(budget, 0):
            left_out.append(name)
        elif shown.text:
            parts.append(shown.text)
            file_reads += shown.file_reads
            budget -= size(shown.text)

    if left_out:
        parts.append(f"[No room here for {listed(left_out, 30)}. Use read_file.]")
    return Excerpt("\n".join(parts), tuple(file_reads))


def _budget_for_one_of_several(left: int) -> int:
    return max(_ONE_FILE.of(left), min(left, _SMALLEST_USEFUL_EXCERPT))
