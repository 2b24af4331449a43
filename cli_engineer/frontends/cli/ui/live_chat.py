"""The chat in a terminal that can be redrawn: with Markdown, completion, history and a status line."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from heapq import nsmallest
from pathlib import Path

from markdown_it import MarkdownIt
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from rich.console import Console
from rich.markdown import Markdown
from rich.syntax import Syntax
from rich.text import Text

from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.messages import Role, Usage
from cli_engineer.core.text import one_line, printable
from cli_engineer.errors import UsageError
from cli_engineer.events import ApiCallCompleted, ChatRemembered
from cli_engineer.frontends.chatting.commands import COMMANDS, Output, is_a_message
from cli_engineer.frontends.chatting.display import is_the_chats_own
from cli_engineer.frontends.cli.ui.chat import PlainChat
from cli_engineer.frontends.cli.ui.dashboard import Activity, figures, lines_about, since
from cli_engineer.frontends.cli.ui.screen import LiveScreen, TypingLine
from cli_engineer.frontends.cli.ui.styling import sentences
from cli_engineer.runs.chat.prompt import mention_of
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.roots import is_no_place_for_a_project

_PURPOSES = {name: command.purpose for name, command in COMMANDS.items()} | {"exit": "Leave."}

_MENTION_BEING_TYPED = re.compile(r"(?:^|[\s(])(@\S*)$")
_MOST_OFFERED = 50

_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([^\s`]*)[^`]*")
_STARTS_A_BLOCK = re.compile(r"([-*+]|\d+[.)]|#+) ")
_THEME = "ansi_dark"  # the terminal's own colours, which suit its background
_LINES_THAT_SET_THE_COLOUR = 60


class LiveChat(PlainChat):
    """Adds a panel under the line that is being typed."""

    keys = (
        "Type while it works to steer it. Esc or Ctrl-C stops the turn. Ctrl-D leaves.\n"
        "Alt-Enter, or \\ and Enter, starts a new line. Tab completes, and Up recalls."
    )

    def __init__(self, configuration: Configuration, workspace: Path | None) -> None:
        super().__init__(configuration, workspace)
        self._activity = Activity()
        self._spent_before_this_turn = Usage()
        self._context_used = 0.0
        self._line = TypingLine(self.inbox, FileHistory(self.chat.folder.path / "input-history"))
        self.screen = self._live_screen = LiveScreen(self.inbox, self._panel, self._line)
        self._markdown = MarkdownStream(self._live_screen.console)

    def next_request(self) -> str | None:
        self._line.completer = ChatCompleter(_PURPOSES, self._files)
        self._live_screen.start()
        return super().next_request()

    def respond(self, request: str) -> Output:
        self._spent_before_this_turn += self._activity.usage
        self._activity = Activity()
        if is_a_message(request) and self.chat.state.pool.has_a_model_to_load:
            with self._live_screen.paused():  # a download draws its own progress bar
                self.chat.open_models(self.chat.state.bus.span("chat"))
        return super().respond(request)

    def show(self, event: BaseEvent) -> None:
        self._activity.update(event)
        if isinstance(event, ApiCallCompleted) and is_the_chats_own(event) and event.role is Role.EXECUTOR:
            self._context_used = self._activity.context_used or 0
        elif isinstance(event, ChatRemembered) and event.replaces_all:
            self._context_used = 0
        super().show(event)

    def print_words(self, words: str) -> None:
        for line in self._markdown.feed(words):
            self.screen.print(line)

    def end_the_words(self) -> None:
        for line in self._markdown.finish():
            self.screen.print(line)

    def print_problem(self, problem: str) -> None:
        self.screen.print(sentences(problem, "red"))

    def _files(self) -> list[str]:
        with suppress(UsageError):
            project = self.chat.state.project
            return [] if is_no_place_for_a_project(project) else Workspace(project).listing()
        return []

    def _panel(self, width: int, height: int) -> list[Text]:
        activity = self._activity
        status = [
            one_line(str(self.chat.state.pool.endpoints[Role.EXECUTOR]), width // 3),
            f"context {self._context_used:.0%}",
            (self._spent_before_this_turn + activity.usage).price,
        ]
        if not self.inbox.is_working:
            return [figures([*status, "/help"], width)]
        status += [since(activity.began), "stopping" if self.inbox.is_stopping else "Esc stops", activity.title]
        lines = lines_about(activity, width, height - 1, self._markdown.pending.strip() or None)
        return [*lines, figures(status, width)]


class ChatCompleter(Completer):
    """Lists the project's files once, when the first `@` is typed."""

    def __init__(self, commands: Mapping[str, str], list_files: Callable[[], list[str]]) -> None:
        """`commands` holds the purpose of each."""
        self._commands = commands
        self._list_files = list_files

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        for name, purpose in self._commands.items():
            if typed and f"/{name}".startswith(typed):
                yield Completion(f"/{name}", -len(typed), display_meta=purpose)
        if mention := _MENTION_BEING_TYPED.search(typed):
            for path in self._matching(mention[1][1:].lower()):
                yield Completion(mention_of(path), -len(mention[1]), display=printable(path))

    @cached_property
    def _files(self) -> list[str]:
        return self._list_files()

    def _matching(self, part: str) -> list[str]:
        """A match at the start of a file's name comes first, and then the shortest paths."""

        def rank(path: str) -> tuple[bool, int]:
            return not path.rpartition("/")[2].lower().startswith(part), len(path)

        return nsmallest(_MOST_OFFERED, (path for path in self._files if part in path.lower()), key=rank)


class MarkdownStream:
    """Gives a paragraph, a table or an item once it is whole, and code a line at a time."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
        self._partial_line = ""
        self._block: list[str] = []
        self._fence = ""
        self._language = ""
        self._has_printed = False
        self._owes_a_blank_line = False

    @property
    def pending(self) -> str:
        """What has arrived and has not been given yet."""
        return "\n".join([*([] if self._fence else self._block), self._partial_line])

    def feed(self, piece: str) -> list[Text]:
        *lines, self._partial_line = (self._partial_line + piece).split("\n")
        return [shown for line in lines for shown in self._take(printable(line.rstrip("\r")))]

    def finish(self) -> list[Text]:
        """The rest. The stream is then ready for another text."""
        lines = self.feed("\n") if self._partial_line else []
        if not self._fence:
            lines += self._end_the_block()
        self._block = []
        self._fence = ""
        self._has_printed = self._owes_a_blank_line = False
        return lines

    def _take(self, line: str) -> list[Text]:
        if self._fence:
            return self._take_code(line)
        fence = _FENCE.fullmatch(line)
        finished = self._end_the_block() if fence or not line.strip() or _STARTS_A_BLOCK.match(line) else []
        if fence:
            self._fence, self._language = fence.groups()
        elif line.strip():
            self._block.append(line)
        else:
            self._owes_a_blank_line = self._has_printed
        return finished

    def _take_code(self, line: str) -> list[Text]:
        if line.strip().startswith(self._fence) and not line.strip().strip(self._fence[0]):
            self._fence = ""
            self._block = []
            return []
        self._block.append(line)
        code = "\n".join(self._block[-_LINES_THAT_SET_THE_COLOUR:])
        highlighted = Syntax("", self._language or "text", theme=_THEME).highlight(f"{code}\n")
        return self._spaced([Text("  ") + highlighted.split("\n")[-1]])

    def _end_the_block(self) -> list[Text]:
        markdown = Markdown("", code_theme=_THEME, hyperlinks=False)
        markdown.parsed = self._parser.parse("\n".join(self._block))  # rich's own parser would drop `<anything>`
        self._block = []
        lines = []
        for segments in self._console.render_lines(markdown, pad=False):
            line = Text.assemble(*((printable(segment.text), segment.style or "") for segment in segments))
            line.rstrip()
            lines.append(line)
        return self._spaced([line for line in lines if line])

    def _spaced(self, lines: list[Text]) -> list[Text]:
        if lines and self._owes_a_blank_line:
            self._owes_a_blank_line = False
            return [Text(), *lines]
        self._has_printed = self._has_printed or bool(lines)
        return lines
