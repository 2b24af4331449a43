"""Watches a running suite, to give up early on one that has no hope of finishing within its time limit."""

import time
from dataclasses import dataclass, field

from cli_engineer.toolchains.reports import Recording, State, read_lines

_LOOKS_IN_A_TIME_LIMIT = 20
_MARGIN = 2
_FEWEST_TESTS_LEFT = 2000
"""With fewer, the tests that are running now say too little about the rest."""


@dataclass
class Pace:
    """It works for runners that say beforehand which tests they mean to run. Any other gets its whole time."""

    recording: Recording
    time_limit: float
    would_take: float = 0
    """In seconds, as of the latest look. It is 0 where there is no telling."""
    _began: float = field(default_factory=time.monotonic)
    _last_look: float = field(default_factory=time.monotonic)
    _first_progress: tuple[float, int] | None = None
    """When results were first seen, and how many. Collecting the tests comes before, and says nothing of the pace."""

    def is_hopeless(self) -> bool:
        now = time.monotonic()
        if now - self._last_look < self.time_limit / _LOOKS_IN_A_TIME_LIMIT:
            return False
        self._last_look = now
        cases = list(read_lines(self.recording))
        done = len({case.name for case in cases if case.state is not State.COLLECTED})
        left = len({case.name for case in cases}) - done
        if self._first_progress is None:
            self._first_progress = (now, done) if done else None
            return False
        then, done_then = self._first_progress
        if left < _FEWEST_TESTS_LEFT or done == done_then:  # one that hangs is left to its time limit
            self.would_take = 0
        else:
            self.would_take = now - self._began + left * (now - then) / (done - done_then)
        return self.would_take > _MARGIN * self.time_limit
