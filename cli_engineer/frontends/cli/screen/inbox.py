"""Decides what a typed line is for: the next request, the work that is under way, or the question on the screen."""

import _thread
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from cli_engineer.frontends.chatting.approving import Answer
from cli_engineer.runs.steering import Steering

_ANSWERS = {
    **dict.fromkeys(("y", "yes"), Answer.ONCE),
    **dict.fromkeys(("n", "no"), Answer.NO),
    **dict.fromkeys(("a", "always"), Answer.FOR_THIS_CHAT),
}
_POLL_SECONDS = 0.05
_SECONDS_TO_READ_WHAT_IS_TYPED = 0.2
_SECONDS_TO_STOP = 2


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
