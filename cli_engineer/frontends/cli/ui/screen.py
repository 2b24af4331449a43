"""A terminal that can be redrawn while work goes on: output scrolls up, and the user can type meanwhile.

What is finished scrolls up for good. Below it stand the line that is being typed and, below that, a panel. With the
cursor at their top, erasing downwards removes both, however a resize has wrapped them.
"""

import asyncio
import os
import queue
import re
import signal
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum, auto
from typing import Self

from prompt_toolkit import ANSI, Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer, DynamicCompleter, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions
from prompt_toolkit.history import History
from prompt_toolkit.input import create_input, create_pipe_input
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    BufferControl,
    ConditionalContainer,
    FormattedTextControl,
    HSplit,
    Layout,
    VerticalAlign,
    Window,
)
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.output.vt100 import Vt100_Output
from rich.console import Console
from rich.text import Text

from cli_engineer.core.text import clip, joined, printable, well_formed
from cli_engineer.errors import EngineerError
from cli_engineer.frontends.chatting.display import Answer
from cli_engineer.frontends.cli.ui.inbox import Inbox

Panel = Callable[[int, int], Sequence[Text]]
"""Gives the lines that fit in so many columns and rows."""

_SECONDS_BETWEEN_FRAMES = 0.1
_SECONDS_FOR_THE_REST_OF_A_KEY = 0.05  # Esc also begins the codes of other keys
_MOST_COMPLETIONS_SHOWN = 8

_LONGEST_ECHO = 1500

_MARGIN = re.compile(r"^( *)(\S+ {2,})?")  # an indent, and any label that a column of text stands beside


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


class LiveScreen:
    """Draws and reads the keyboard in a thread of its own, from `start` until the end of a `with` block."""

    def __init__(self, inbox: Inbox, panel: Panel, line: TypingLine) -> None:
        self.console = Console(soft_wrap=True, highlight=False)
        self._inbox = inbox
        self._panel = panel
        self._line = line
        self._unprinted: list[str] = []
        self._is_paused = False
        self._lock = threading.RLock()
        self._is_to_stop = threading.Event()
        self._thread: threading.Thread | None = None
        line.echo = self.print

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def start(self) -> None:
        if self._thread is None:
            self._is_to_stop.clear()
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def print(self, text: Text) -> None:
        """From any thread. The terminal wraps it, which keeps it fit for copying, unless it has an `overflow`."""
        with self._lock:
            self._unprinted.append(self._rendered(_fitted(text, self.console.width)))
            if self._thread is None and not self._is_paused:
                self._write_the_unprinted()

    def next_request(self) -> str | None:
        return self._inbox.next_request()

    def ask(self, question: Text, choices: str) -> Answer:
        """With no keyboard, as in the background, the question waits until there is one."""
        self.start()
        return self._inbox.ask(lambda: self.print(question), choices)

    def offer(self, draft: str) -> None:
        """Put words on the line, for the user to send or change."""
        self._line.offered.put(draft)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the terminal to someone else, and hold back new lines."""
        was_started = self._thread is not None
        self._stop()
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False
            if was_started:
                self.start()

    def _stop(self) -> None:
        if self._thread:
            self._is_to_stop.set()
            self._thread.join()
        with self._lock:
            self._thread = None
            self._write_the_unprinted()

    def _run(self) -> None:
        try:
            while not self._is_to_stop.is_set():
                if self._run_once() is Ending.SUSPENDED:
                    os.kill(0, signal.SIGTSTP)
                    self._is_to_stop.wait(_SECONDS_BETWEEN_FRAMES)  # until the signal has taken hold
        except (EOFError, OSError):  # the terminal has gone
            self._inbox.stop()
            self._inbox.close()

    def _run_once(self) -> Ending:
        """Until the screen is stopped or suspended, or the program gains or loses the keyboard."""
        has_the_keyboard = _has_the_keyboard()
        output = Vt100_Output.from_pty(sys.stdout)
        output.enable_cpr = False  # nothing depends on the cursor's row, and a late answer would reach the shell
        with ExitStack() as cleanup:
            application = Application[Ending](
                layout=self._layout(has_the_keyboard),
                key_bindings=self._line.key_bindings(),
                erase_when_done=True,
                terminal_size_polling_interval=None,
                input=create_input() if has_the_keyboard else cleanup.enter_context(create_pipe_input()),
                output=output,
            )
            application.ttimeoutlen = application.timeoutlen = _SECONDS_FOR_THE_REST_OF_A_KEY

            def keep_it_up_to_date() -> None:
                application.create_background_task(self._draw_frames(application, has_the_keyboard))

            return application.run(keep_it_up_to_date, set_exception_handler=False, handle_sigint=False)

    async def _draw_frames(self, application: Application[Ending], has_the_keyboard: bool) -> None:
        size = application.output.get_size()
        while not self._is_to_stop.is_set() and _has_the_keyboard() == has_the_keyboard:
            await asyncio.sleep(_SECONDS_BETWEEN_FRAMES)
            with self._lock:
                if self._unprinted or size != application.output.get_size():
                    size = application.output.get_size()
                    application.renderer.erase()
                    self._write_the_unprinted()
            self._line.take_what_is_offered()
            application.invalidate()
        if not application.is_done:
            application.exit(result=Ending.STOPPED)

    def _layout(self, has_the_keyboard: bool) -> Layout:
        panel = Window(FormattedTextControl(self._panel_text), dont_extend_height=True)
        if not has_the_keyboard:
            return Layout(panel)
        rows = [
            Window(height=1),
            self._line.window,
            CompletionsMenu(_MOST_COMPLETIONS_SHOWN),
            ConditionalContainer(panel, ~has_completions),
        ]
        return Layout(HSplit(rows, align=VerticalAlign.TOP), self._line.window)

    def _panel_text(self) -> ANSI:
        """It takes at most half of the screen, and no line of it wraps."""
        width, height = self.console.size
        lines = list(self._panel(width - 1, max(height // 2, 2)))
        for line in lines:
            line.truncate(width - 1, overflow="ellipsis")
        return ANSI(self._rendered(Text("\n").join(lines)).rstrip("\n"))

    def _rendered(self, text: Text) -> str:
        with self.console.capture() as captured:
            self.console.print(text)
        return captured.get()

    def _write_the_unprinted(self) -> None:
        text = "".join(self._unprinted)
        self._unprinted.clear()
        with suppress(OSError):
            sys.stdout.write(text)
            sys.stdout.flush()


def _has_the_keyboard() -> bool:
    """A program in the background would be stopped for reading it."""
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:  # it is not the controlling terminal, so no job control applies
        return True


def _fitted(text: Text, width: int) -> Text:
    """`overflow="ellipsis"` cuts each line, and `"fold"` wraps it between words. A long path stays in one piece."""
    lines = text.split("\n", allow_blank=True)
    if text.overflow == "ellipsis":
        for line in lines:
            line.expand_tabs()
            line.truncate(width, overflow="ellipsis")
        return Text("\n").join(lines)
    if text.overflow == "fold":
        return Text("\n").join(_wrapped(line, width) for line in lines)
    return text


def _wrapped(line: Text, width: int) -> Text:
    indent, label = _MARGIN.findall(line.plain)[0]
    hanging = " " * min(len(indent) + len(label or indent[:2]), width // 2)
    words = textwrap.fill(line.plain, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False)
    return Text(words, line.style)
