"""What the model is told with each message of a chat. A conversation that is carried on gets only what is new."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from cli_engineer.agent import prompts
from cli_engineer.agent.conversation import Transcript
from cli_engineer.agent.fitting import Priority, Section
from cli_engineer.agent.sections import Guidance, opening, path_and_lines, places_in_files, whole_files
from cli_engineer.core.bus import EventBus
from cli_engineer.core.text import Share, listed
from cli_engineer.errors import Refusal, UsageError
from cli_engineer.events import ConversationOpened
from cli_engineer.runs.chat.state import ChatMemory
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.context.excerpts import Excerpt, OpenFile
from cli_engineer.workspace.context.outline import outline
from cli_engineer.workspace.context.readable import readable
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_prose
from cli_engineer.workspace.roots import is_no_place_for_a_project

_CONVERSATION_SO_FAR = Share(2, 3)
_OUTLINE = Share(1, 6, at_most=3000)
_NAMED_FILES = Share(1, 2, at_most=24_000)

_CODE = re.compile(r"^```.*?(^```|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]+)"|([^\s,;!?()"']*[^\s,;!?()"'.:]))""")
_LOOKS_LIKE_A_PATH = re.compile(r"[\w./-]+\.\w+")
_MOST_NAMED = 5


@dataclass(frozen=True, kw_only=True)
class ChatPrompt:
    """The opening of one exchange."""

    message: str
    memory: ChatMemory
    workspace: Workspace
    bus: EventBus
    network: str
    is_for_a_small_model: bool

    def build(self, budget: int, earlier: Transcript) -> ConversationOpened:
        guidance = Guidance(self.workspace, self.bus)
        remembered = self.memory.news if earlier.turns else self.memory.entries
        attached = _mentioned(self.message)
        paths = [path_and_lines(name)[0] for name in attached]
        whole = [name for name in attached if name in paths and not self._is_known(name, earlier)]
        ranges = [name for name in attached if name not in paths]
        merely_named = [name for name in _named(self.message, self.workspace) if name not in paths]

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


def mention_of(path: str) -> str:
    return f"@{path}" if _MENTION.fullmatch(f"@{path}") else f'@"{path}"'


def _mentioned(message: str) -> list[str]:
    """Each as `path` or `path:10-40`. Some may be no file at all, such as a decorator."""
    return [quoted or bare for quoted, bare in _MENTION.findall(_CODE.sub("", message))]


def _named(message: str, workspace: Workspace) -> list[str]:
    """The first few of the project's files whose paths stand in the message."""
    words = dict.fromkeys(_LOOKS_LIKE_A_PATH.findall(message))
    return [word for word in words if os.path.isfile(workspace.root / word)][:_MOST_NAMED]


def check_mentions(message: str, workspace: Workspace) -> None:
    """Raises UsageError for a file that the model could not be shown, before a call is paid for."""
    for mention in _mentioned(message):
        name, lines = path_and_lines(mention)
        if os.path.isfile(workspace.root / name):
            _check_the_file(name, lines, workspace)
        elif not os.path.isdir(workspace.root / name) and _is_meant_as_a_file(name, workspace):
            namesakes = [path for path in workspace.listing() if os.path.basename(path) == os.path.basename(name)]
            advice = f"Did you mean @{namesakes[0]}?" if namesakes else "Leave out the @ for a file that is to be made."
            raise UsageError(f"Not sent, as there is no file {name}. {advice}")


def _check_the_file(name: str, lines: range | None, workspace: Workspace) -> None:
    try:
        readable(workspace, name)
        if lines is not None and (whole := OpenFile(workspace, name).whole) and (not lines or lines.start not in whole):
            raise Refusal(f"the lines of {name} go from 1 to {len(whole)}.")
    except Refusal as refusal:
        raise UsageError(f"Not sent: {refusal}") from None


def _is_meant_as_a_file(name: str, workspace: Workspace) -> bool:
    """`@app.route` and `@types/node` end as no file does."""
    suffix = os.path.splitext(name)[1]
    is_a_usual_one = is_source_code(name) or is_prose(name)
    return bool(suffix) and (is_a_usual_one or any(path.endswith(suffix) for path in workspace.listing()))
