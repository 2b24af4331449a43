"""Decides what a typed line is for, and is the screen of a pipe or a dumb terminal, on which nothing is redrawn."""

import _thread
import os
import queue
import sys
import termios
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from cli_engineer.frontends.chatting.display import Answer
from cli_engineer.frontends.cli import terminal
from cli_engineer.runs.steering import Steering

if TYPE_CHECKING:
    from rich.text import Text

_ANSWERS = {
    **dict.fromkeys(("y", "yes"), Answer.ONCE),
    **dict.fromkeys(("n", "no"), Answer.NO),
    **dict.fromkeys(("a", "always"), Answer.ALWAYS),
}
_POLL_SECONDS = 0.05
_SECONDS_TO_READ_WHAT_IS_TYPED = 0.2
_SECONDS_TO_STOP = 2

_LONGEST_LINE = 65536


@dataclass(frozen=True)
class OpenQuestion:
    """A question that is on the screen."""

    choices: str
    asked_at: float = field(default_factory=time.monotonic)
    answers: queue.SimpleQueue[Answer] = field(default_factory=queue.SimpleQueue)


class Inbox:
    """The screen's thread puts lines in, and the threads that work take them out."""

    def __init__(self, steering: Steering, is_a_message: Callable[[str], bool] = lambda line: True) -> None:
        """A line that is no message, such as a slash command, waits until the work has ended."""
        self.is_working = False
        self.question: OpenQuestion | None = None
        self._steering = steering
        self._is_a_message = is_a_message
        self._requests = queue.SimpleQueue[str | None]()
        self._stopped_at = 0.0
        self._is_closed = False
        self._one_question_at_a_time = threading.Lock()
        self._one_change_at_a_time = threading.RLock()

    def submit(self, line: str, begun_at: float) -> None:
        """A line answers a question only if it was begun after that was shown. Any other words then mean no."""
        question = self.question
        if question and begun_at > question.asked_at:
            self.question = None
            answer = _ANSWERS.get(line.lower())
            if answer is None:
                self._pass_on(line)
            question.answers.put(answer or Answer.NO)
        else:
            self._pass_on(line)

    def stop(self) -> None:
        """The first call cancels the work. If that does not stop it, a later call interrupts the main thread."""
        if not self.is_working:
            return
        if not self._steering.was_cancelled:
            self._stopped_at = time.monotonic()
            self._steering.cancel()
        elif time.monotonic() > self._stopped_at + _SECONDS_TO_STOP:
            _thread.interrupt_main()

    def close(self) -> None:
        """No more will be typed, so the answer to any question is no."""
        self._is_closed = True
        self._requests.put(None)

    def next_request(self) -> str | None:
        """Waits for one. None if the user has left."""
        return self._requests.get()

    @property
    def is_stopping(self) -> bool:
        return self.is_working and self._steering.was_cancelled

    @contextmanager
    def working(self) -> Iterator[None]:
        self._steering.reset()
        self.is_working = True
        try:
            yield
        finally:
            with self._one_change_at_a_time:
                self.is_working = False

    def ask(self, show: Callable[[], None], choices: str) -> Answer:
        """Raises KeyboardInterrupt if the work is stopped instead."""
        with self._one_question_at_a_time:
            time.sleep(_SECONDS_TO_READ_WHAT_IS_TYPED)
            question = self.question = OpenQuestion(choices)
            try:
                show()
                while not self._steering.interrupted.is_set():
                    with suppress(queue.Empty):
                        return question.answers.get(timeout=_POLL_SECONDS)
                    if self._is_closed:
                        return Answer.NO
            finally:
                self.question = None
        raise KeyboardInterrupt

    def _pass_on(self, line: str) -> None:
        with self._one_change_at_a_time:
            if self.is_working and self._is_a_message(line):
                self._steering.say(line)
            else:
                self._requests.put(line)


class PlainScreen:
    """In a terminal, lines are read as they are typed. From a pipe, each waits until the one before it is done."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._is_typed = terminal.is_interactive()

    def __enter__(self) -> Self:
        if self._is_typed:
            threading.Thread(target=self._read_the_keyboard, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def print(self, text: "Text") -> None:
        terminal.say(text.plain)

    def next_request(self) -> str | None:
        if not self._is_typed:
            return sys.stdin.readline() or None
        terminal.tell("\n>", end=" ")
        return self._inbox.next_request()

    def ask(self, question: "Text", choices: str) -> Answer:
        def show() -> None:
            terminal.tell(f"{question.plain} {choices}", end=" ")

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what has been typed of a line cannot be told from its rest
        return self._inbox.ask(show, choices)

    def offer(self, draft: str) -> None:
        terminal.tell(f"Not sent: {draft}")

    def paused(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _read_the_keyboard(self) -> None:
        with suppress(OSError):
            while typed := os.read(sys.stdin.fileno(), _LONGEST_LINE):
                if line := typed.decode(errors="replace").strip():
                    self._inbox.submit(line, begun_at=time.monotonic())
        self._inbox.close()
