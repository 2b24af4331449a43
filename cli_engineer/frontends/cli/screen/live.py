"""The screen of a terminal that can be redrawn.

What is finished scrolls up for good. Below it stand the line that is being typed and, below that, a panel. With the
cursor at their top, erasing downwards removes both, however a resize has wrapped them.
"""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

from prompt_toolkit import ANSI, Application
from prompt_toolkit.filters import has_completions
from prompt_toolkit.input import create_input, create_pipe_input
from prompt_toolkit.layout import ConditionalContainer, FormattedTextControl, HSplit, Layout, VerticalAlign, Window
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.output.vt100 import Vt100_Output
from rich.console import Console
from rich.text import Text

from cli_engineer.frontends.chatting.approving import Answer
from cli_engineer.frontends.cli.screen.fitting import fitted
from cli_engineer.frontends.cli.screen.inbox import Inbox
from cli_engineer.frontends.cli.screen.typing_line import Ending, TypingLine

Panel = Callable[[int, int], Sequence[Text]]
"""Gives the lines that fit in so many columns and rows."""

_SECONDS_BETWEEN_FRAMES = 0.1
_SECONDS_FOR_THE_REST_OF_A_KEY = 0.05  # Esc also begins the codes of other keys
_MOST_COMPLETIONS_SHOWN = 8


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
            self._unprinted.append(self._rendered(fitted(text, self.console.width)))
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
