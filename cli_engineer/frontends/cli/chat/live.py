"""The chat in a terminal that can be redrawn: with Markdown, completion, history and a status line."""

from contextlib import suppress
from pathlib import Path

from prompt_toolkit.history import FileHistory
from rich.text import Text

from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import one_line
from cli_engineer.errors import UsageError
from cli_engineer.events import ApiCallCompleted, ChatRemembered
from cli_engineer.frontends.chatting.commands import COMMANDS, Output, is_a_message
from cli_engineer.frontends.chatting.prose import is_the_chats_own
from cli_engineer.frontends.cli import panel
from cli_engineer.frontends.cli.activity import Activity
from cli_engineer.frontends.cli.chat.completion import ChatCompleter
from cli_engineer.frontends.cli.chat.markdown_stream import MarkdownStream
from cli_engineer.frontends.cli.chat.plain import PlainChat
from cli_engineer.frontends.cli.screen.live import LiveScreen
from cli_engineer.frontends.cli.screen.typing_line import TypingLine
from cli_engineer.frontends.cli.styling import sentences
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.roots import is_no_place_for_a_project

_PURPOSES = {name: command.purpose for name, command in COMMANDS.items()} | {"exit": "Leave."}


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
            return [panel.figures([*status, "/help"], width)]
        status += [panel.since(activity.began), "stopping" if self.inbox.is_stopping else "Esc stops", activity.title]
        lines = panel.lines_about(activity, width, height - 1, self._markdown.pending.strip() or None)
        return [*lines, panel.figures(status, width)]
