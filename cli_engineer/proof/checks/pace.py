"""Watches a running suite, to give up early on one that has no hope of finishing within its time limit."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.checks import Check, CheckResult, Outcome
from cli_engineer.core.storage import digest, user_folder, write_atomically
from cli_engineer.errors import StorageError
from cli_engineer.proof.checks.names import file_of
from cli_engineer.toolchains.reports import Recording, State, read_lines

_LOOKS_IN_A_TIME_LIMIT = 20
_MARGIN = 2
_SECONDS_REMEMBERED = 24 * 3600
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


class _Note(Record):
    """What has been seen of a suite that is too slow."""

    would_take: float
    test_files: tuple[str, ...]


def remember(project: Path, result: CheckResult) -> None:
    """That the suite is too slow on the old code, which can take minutes to find out."""
    if result.would_take and result.tests:
        files = sorted({file_of(test) for test in (*result.tests, *result.unreached)})
        note = _Note(would_take=result.would_take, test_files=tuple(files))
        with suppress(StorageError):
            write_atomically(_note_on(project, result.check), note.model_dump_json().encode(), durably=False)


def known_to_be_hopeless(project: Path, check: Check, time_limit: float) -> CheckResult | None:
    """What would come of starting it, if that has been seen lately."""
    file = _note_on(project, check)
    with suppress(OSError, ValueError):
        note = _Note.model_validate_json(file.read_bytes())
        if note.would_take > _MARGIN * time_limit and file.stat().st_mtime > time.time() - _SECONDS_REMEMBERED:
            output = f"It was not started, as it would take about {note.would_take / 60:,.0f} minutes."
            result = CheckResult(check=check, outcome=Outcome.TIMED_OUT, output=output)
            return result.but(would_take=note.would_take, unreached=note.test_files)
    return None


def _note_on(project: Path, check: Check) -> Path:
    """Where no command can write."""
    return user_folder("cache") / "slow-suites" / digest(os.fsencode(f"{project / check.folder} {check.command}"))[:16]
