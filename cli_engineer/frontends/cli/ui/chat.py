"""The terminal's chat: takes requests one after another, and shows the model's words, commands and edits."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from cli_engineer import events
from cli_engineer.artifacts.diffs import readable_diff
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.files import Origin
from cli_engineer.core.text import counted, one_line, printable
from cli_engineer.errors import EngineerError, UsageError
from cli_engineer.frontends.chatting.commands import Output, is_a_message, respond
from cli_engineer.frontends.chatting.display import (
    SHOWN_BY_THEIR_EFFECT,
    Answer,
    LastingApprovals,
    Speech,
    about_a_run,
    about_an_edit,
    command_in,
    ends_a_reply,
    is_the_chats_own,
    what_always_allows,
)
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.ui.inbox import Inbox, PlainScreen
from cli_engineer.frontends.cli.ui.styling import diff_line, narrated, sentences
from cli_engineer.runs.active_run import Hooks
from cli_engineer.runs.chat.chat import Cancelled, Chat
from cli_engineer.runs.steering import Steering
from cli_engineer.runs.views.narration import describe_call
from cli_engineer.workspace.commands.approvals import Question

if TYPE_CHECKING:
    from cli_engineer.frontends.cli.ui.screen import LiveScreen

_WAYS_OUT = ("/exit", "/quit")
_STYLES: dict[str, Callable[[str], Text]] = {"": sentences, "diff": diff_line, "console": Text}

_LINES_OF_OUTPUT = 6
_LINES_OF_A_DIFF = 30
_DIFFS_AT_ONCE = 8
_LONGEST_LINE = 200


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
        text = f"{question.text}\n`always` allows {what_always_allows(question)}."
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


class ChatView:
    """Turns the events of a chat and of its runs into lines."""

    def __init__(self) -> None:
        self._commands: set[str] = set()
        """The spans of those that are running."""
        self._diffs_in_a_row = 0

    def lines_for(self, event: BaseEvent, store: VersionStore) -> Iterator[Text]:
        """`store` holds the versions of any file that the event is about."""
        indent = "  " if is_the_chats_own(event) else "    "
        self._diffs_in_a_row = self._diffs_in_a_row + 1 if isinstance(event, events.ArtifactEvent) else 0
        match event:
            case events.ToolStarted():
                yield from self._about_a_call(event, indent)
            case events.ToolCompleted():
                yield from self._about_its_output(event, indent)
            case events.ApprovalAnswered(granted=False):  # a notice says that it was not run
                self._commands.discard(event.span)
            case events.ArtifactEvent():
                yield Text(printable(f"{indent}{event.type.removeprefix('artifact_')} {event.path}"), "bold")
                if event.origin is Origin.STEP and event.after and self._diffs_in_a_row <= _DIFFS_AT_ONCE:
                    yield from _hunks(readable_diff(event, store), indent)
            case events.ChatEdited():
                yield sentences(about_an_edit(event.result), "yellow")
            case events.TaskCompleted(result=result):
                yield sentences(f"\n{about_a_run(result)}\n")
            case _:
                if line := narrated(event):
                    yield line

    def _about_a_call(self, started: events.ToolStarted, indent: str) -> Iterator[Text]:
        if command := command_in(started.call):
            self._commands.add(started.span)
            yield Text(printable(f"{indent}$ {command}".replace("\n", f"\n{indent}  ")), "cyan")
        elif started.call.name not in SHOWN_BY_THEIR_EFFECT:
            yield sentences(indent + describe_call(started.call, _LONGEST_LINE), "dim")

    def _about_its_output(self, completed: events.ToolCompleted, indent: str) -> Iterator[Text]:
        if completed.span not in self._commands:
            return
        self._commands.discard(completed.span)
        lines = printable(completed.output).split("\n")
        if len(lines) > _LINES_OF_OUTPUT + 1:
            lines = [f"… {counted(len(lines) - _LINES_OF_OUTPUT, 'line')} before", *lines[-_LINES_OF_OUTPUT:]]
        yield from (Text(f"{indent}  {line[:_LONGEST_LINE]}", "dim", overflow="ellipsis") for line in lines)


def _hunks(diff: str, indent: str) -> Iterator[Text]:
    _old_name, _new_name, *lines = diff.split("\n")
    yield from (diff_line(line[:_LONGEST_LINE], indent) for line in lines[:_LINES_OF_A_DIFF])
    if len(lines) > _LINES_OF_A_DIFF:
        yield Text(f"{indent}… {counted(len(lines) - _LINES_OF_A_DIFF, 'more line')}, which /diff shows", "dim")
