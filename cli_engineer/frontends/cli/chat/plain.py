"""Takes requests one after another, and shows what comes of each."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.text import one_line, printable
from cli_engineer.errors import EngineerError, UsageError
from cli_engineer.frontends.chatting.approving import Answer, LastingApprovals
from cli_engineer.frontends.chatting.commands import Output, is_a_message, respond
from cli_engineer.frontends.chatting.prose import Speech, ends_a_reply
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.chat.view import ChatView
from cli_engineer.frontends.cli.screen.inbox import Inbox
from cli_engineer.frontends.cli.screen.plain import PlainScreen
from cli_engineer.frontends.cli.styling import diff_line, sentences
from cli_engineer.runs.chat.chat import Cancelled, Chat
from cli_engineer.runs.hooks import Hooks
from cli_engineer.runs.steering import Steering
from cli_engineer.workspace.approvals import Question

if TYPE_CHECKING:
    from cli_engineer.frontends.cli.screen.live import LiveScreen

_WAYS_OUT = ("/exit", "/quit")
_STYLES: dict[str, Callable[[str], Text]] = {"": sentences, "diff": diff_line, "console": Text}


class PlainChat:
    """A chat that prints the model's words as they are, and redraws nothing."""

    keys = "Type while it works to steer it. Ctrl-C stops the turn, and Ctrl-D or /exit leaves."

    def __init__(self, configuration: Configuration, workspace: Path | None) -> None:
        steering = Steering()
        approver = LastingApprovals(self._ask) if terminal.is_interactive() else None
        self.inbox = Inbox(steering, is_a_message)
        self._speech = Speech()
        self._view = ChatView()
        self._is_mid_line = False
        self.chat = Chat(configuration, Hooks(subscribers=[self.show], approver=approver, steering=steering), workspace)
        self.screen: PlainScreen | LiveScreen = PlainScreen(self.inbox)

    def run(self) -> None:
        with self.chat:
            self._say_where_things_stand()
            with self.screen:
                while (request := self.next_request()) is not None and request.strip() not in _WAYS_OUT:
                    while request.strip():
                        request = self._turn(request.strip())

    def next_request(self) -> str | None:
        return self.screen.next_request()

    def show(self, event: BaseEvent) -> None:
        self.print_words(self._speech.words_in(event))
        if ends_a_reply(event):
            self.end_the_words()
        for line in self._view.lines_for(event, self.chat.state.store):
            self.screen.print(line)

    def print_words(self, words: str) -> None:
        if words:
            terminal.say(words, end="")
            self._is_mid_line = not words.endswith("\n")

    def end_the_words(self) -> None:
        if self._is_mid_line:
            self.print_words("\n")

    def print_problem(self, problem: str) -> None:
        terminal.tell(problem)

    def respond(self, request: str) -> Output:
        return respond(self.chat, request)

    def _turn(self, request: str) -> str:
        """Whatever goes wrong ends the turn, and not the chat. Returns what was typed too late to be part of it."""
        try:
            with self.inbox.working():
                output = self.respond(request)
        except (KeyboardInterrupt, EngineerError) as error:
            self.end_the_words()
            self.print_problem(str(error if isinstance(error, EngineerError) else Cancelled()))
            if late := self._late_messages():
                self.screen.offer(late)
            return ""
        text = f"{output.text}\n{self.keys}" if request in ("/", "/help") else output.text
        for line in printable(text).split("\n") if text else ():
            self.screen.print(_STYLES[output.language](line))
        return self._late_messages()

    def _late_messages(self) -> str:
        return "\n".join(self.chat.steering.take_what_waits())

    def _ask(self, question: Question) -> Answer:
        text = f"{question.text}\n`always` allows {question.scope} for this chat."
        return self.screen.ask(Text(printable(text), "yellow"), "[y]es, [n]o or [a]lways?")

    def _say_where_things_stand(self) -> None:
        self.chat.catch_up()
        for warning in self.chat.state.configuration.warnings:
            terminal.tell(warning)
        with suppress(UsageError):  # the first message will report it, and /new can then fix it
            terminal.tell(f"Project: {self.chat.state.project}")
            if self.chat.memory.entries:
                terminal.tell("Carrying on from before; /new starts afresh.")
            if said := [event.message for event in self.chat.memory.since_it_was_cleared if event.message]:
                terminal.tell(f"You last said: {one_line(said[-1], 64)}")
