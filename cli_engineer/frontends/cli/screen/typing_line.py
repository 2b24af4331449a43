"""The line on which the user types, and what its keys do."""

import queue
import time
from collections.abc import Callable
from enum import Enum, auto

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer, DynamicCompleter, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, Window
from rich.text import Text

from cli_engineer.core.text import clip, joined, printable, well_formed
from cli_engineer.errors import EngineerError
from cli_engineer.frontends.cli.screen.inbox import Inbox

_LONGEST_ECHO = 1500


class Ending(Enum):
    """Why the screen stops drawing."""

    STOPPED = auto()
    SUSPENDED = auto()


class TypingLine:
    """It keeps what has been typed while the screen is paused."""

    def __init__(self, inbox: Inbox, history: History | None = None) -> None:
        self.completer: Completer | None = None
        self.echo: Callable[[Text], None] = lambda text: None
        self.offered = queue.SimpleQueue[str]()
        self._inbox = inbox
        self._begun_at: float | None = None
        self._buffer = Buffer(
            history=history,
            completer=ThreadedCompleter(DynamicCompleter(lambda: self.completer)),
            complete_while_typing=True,
            on_text_changed=self._note_the_first_key,
        )
        self.window = Window(
            BufferControl(self._buffer), get_line_prefix=self._prefix, wrap_lines=True, dont_extend_height=True
        )

    def take_what_is_offered(self) -> None:
        while not self.offered.empty():
            self._buffer.document = Document(joined([self.offered.get(), self._buffer.text]) + " ")

    def key_bindings(self) -> KeyBindings:
        keys = KeyBindings()
        keys.add("enter")(self._enter)
        keys.add("escape", "enter")(lambda press: self._buffer.insert_text("\n"))
        keys.add("tab")(self._complete)
        keys.add("escape")(self._escape)
        keys.add("c-c")(self._interrupt)
        keys.add("c-d", filter=Condition(lambda: not self._buffer.text))(lambda press: self._inbox.close())
        keys.add("c-z")(lambda press: press.app.exit(result=Ending.SUSPENDED))
        return keys

    def _prefix(self, line_number: int, wraps: int) -> str:
        if line_number or wraps:
            return "  "
        question = self._inbox.question
        return f"{question.choices} " if question and self._would_answer else "> "

    @property
    def _would_answer(self) -> bool:
        question = self._inbox.question
        return question is not None and (self._begun_at is None or self._begun_at > question.asked_at)

    def _note_the_first_key(self, buffer: Buffer) -> None:
        self._begun_at = (self._begun_at or time.monotonic()) if buffer.text else None

    def _enter(self, press: KeyPressEvent) -> None:
        buffer = self._buffer
        chosen = buffer.complete_state.current_completion if buffer.complete_state else None
        if chosen and chosen.text != buffer.text:
            buffer.insert_text(" ")
        elif buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif buffer.text.strip():
            self._send(well_formed(buffer.text).strip())

    def _send(self, line: str) -> None:
        begun_at = self._begun_at or 0
        shown = clip(printable(line), _LONGEST_ECHO).replace("\n", "\n  ")
        gap = "" if self._would_answer else "\n"
        self.echo(Text(gap + self._prefix(0, 0) + shown, "bold", overflow="fold"))
        self._buffer.reset(append_to_history=not self._would_answer)
        self._begun_at = None
        try:
            self._inbox.submit(line, begun_at)
        except EngineerError as error:
            self.echo(Text(printable(str(error)), "red"))

    def _complete(self, press: KeyPressEvent) -> None:
        if self._buffer.complete_state:
            self._buffer.complete_next()
        else:
            self._buffer.start_completion(select_first=True)

    def _escape(self, press: KeyPressEvent) -> None:
        if self._buffer.complete_state:
            self._buffer.cancel_completion()
        else:
            self._inbox.stop()

    def _interrupt(self, press: KeyPressEvent) -> None:
        """With no work to stop it clears the line, which the history keeps."""
        if self._inbox.is_working:
            self._inbox.stop()
        elif self._buffer.text:
            self._buffer.reset(append_to_history=True)
            self._begun_at = None
        else:
            self.echo(Text("Ctrl-D or /exit leaves.", "dim"))
