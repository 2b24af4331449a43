"""What the model is told with each message of a chat. A conversation that is carried on gets only what is new."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from cli_engineer.agent import prompts
from cli_engineer.agent.file_section import path_and_lines, places_in_files, whole_files
from cli_engineer.agent.fitting import Priority, Section
from cli_engineer.agent.guidance import Guidance
from cli_engineer.agent.prompt_builder import Network, opening
from cli_engineer.agent.transcript import Transcript
from cli_engineer.core.bus import EventBus
from cli_engineer.core.shares import Share
from cli_engineer.core.text import listed
from cli_engineer.errors import Refusal
from cli_engineer.events import ConversationOpened
from cli_engineer.runs.chat.memory import ChatMemory
from cli_engineer.runs.chat.mentions import mentioned, named
from cli_engineer.workspace.excerpts import Excerpt, OpenFile
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.outline import outline
from cli_engineer.workspace.roots import is_no_place_for_a_project

_CONVERSATION_SO_FAR = Share(2, 3)
_OUTLINE = Share(1, 6, at_most=3000)
_NAMED_FILES = Share(1, 2, at_most=24_000)


@dataclass(frozen=True, kw_only=True)
class ChatPrompt:
    """The opening of one exchange."""

    message: str
    memory: ChatMemory
    workspace: Workspace
    bus: EventBus
    network: Network
    is_for_a_small_model: bool

    def build(self, budget: int, earlier: Transcript) -> ConversationOpened:
        guidance = Guidance(self.workspace, self.bus)
        remembered = self.memory.news if earlier.turns else self.memory.entries
        attached = mentioned(self.message)
        paths = [path_and_lines(name)[0] for name in attached]
        whole = [name for name in attached if name in paths and not self._is_known(name, earlier)]
        ranges = [name for name in attached if name not in paths]
        merely_named = [name for name in named(self.message, self.workspace) if name not in paths]

        sections = [
            *([] if earlier.turns else self._about_the_project(guidance)),
            Section(
                "Since your last reply" if earlier.turns else "Conversation so far",
                "\n\n".join(remembered),
                Priority.EVIDENCE,
                _CONVERSATION_SO_FAR,
            ),
            Section("Changed since you saw them", listed(self._stale(earlier), 30)),
            guidance.folder_rules([*paths, *merely_named], earlier),
            whole_files(self.workspace, whole),
            places_in_files(self.workspace, [*ranges, *merely_named], self.message, earlier.seen, _NAMED_FILES),
            Section(f"The user says, on {datetime.now():%A %Y-%m-%d at %H:%M}", self.message),
        ]
        return opening(self._system(), sections, budget, earlier)

    def _system(self) -> str:
        if self.is_for_a_small_model:
            return prompts.render("small/chat")
        return prompts.render("chat", blocks=prompts.render("blocks"))

    def _about_the_project(self, guidance: Guidance) -> list[Section]:
        root = self.workspace.root
        if is_no_place_for_a_project(root):
            return [Section("Project", "There is none here, so anything to be built is a new project.")]
        if self.is_for_a_small_model:
            return [Section("Project", root.name)]

        def files(budget: int) -> Excerpt:
            return Excerpt(outline(self.workspace, self.workspace.listing(), self.message, budget))

        return [
            Section("Project", f"{root.name}. Paths are relative to its root. {self.network}"),
            guidance.rules(),
            guidance.skills(),
            Section("Outline", files, Priority.BACKGROUND, _OUTLINE),
        ]

    def _is_known(self, name: str, earlier: Transcript) -> bool:
        with suppress(Refusal):
            file = OpenFile(self.workspace, name)
            return earlier.seen.saw_whole(file.name, file.sha256)
        return False

    def _stale(self, earlier: Transcript) -> list[str]:
        """People go on editing between two messages."""
        stale = []
        for path, sha256 in {file_read.path: file_read.sha256 for file_read in earlier.file_reads}.items():
            with suppress(Refusal):
                if OpenFile(self.workspace, path).sha256 != sha256:
                    stale.append(path)
        return stale
