"""Has a runner load its tests once, and then fork for each mutant, which saves nearly all of a mutant's cost.

The runner finds two pipes in its folder for reports, and serves them in place of running its tests. Only pytest does so
at present, with `toolchains/python/scripts/cli_engineer_forks.py`.
"""

import json
import os
import select
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from cli_engineer.core.records.checks import Check, CheckResult, Source
from cli_engineer.proof.checks.executor import CheckExecutor
from cli_engineer.proof.checks.runner import asking_for_reports, prepare_for_a_mutant
from cli_engineer.proof.mutation.mutants import Mutant
from cli_engineer.sandbox.process import Finished

_POLL_SECONDS = 0.05
_SECONDS_TO_ANSWER = 30


class Forks:
    """One check's runner, which stays in the background until `cleanup` closes."""

    def __init__(self, check: Check, executor: CheckExecutor, cleanup: ExitStack) -> None:
        self._check = check
        self._executor = executor
        runner = executor.runner
        place = replace(executor.fresh_place_holding({}), package=check.folder)
        self._recording = cleanup.enter_context(runner.recording(check, place, only_tests=False))
        self._requests, self._answers = (self._pipe(name, cleanup) for name in ("requests", "answers"))
        adjust = partial(asking_for_reports, self._recording)
        is_the_users = check.source is Source.USER
        launch = runner.shell.prepare(executor.span, check.command, by_user=is_the_users, place=place, adjust=adjust)
        self._process = cleanup.enter_context(runner.shell.in_the_background(launch, self._recording.reports / "log"))
        self._is_serving = self._next_answer(runner.timeout) == "ready"

    def run(self, mutant: Mutant | None, tests: Sequence[str], seconds: float) -> CheckResult | None:
        """With no mutant, on the real code. None if a fork cannot stand for a run of its own."""
        if not self._is_serving:
            return None
        recording = self._recording
        self._executor.fresh_place_holding({})
        (recording.reports / "cases.jsonl").unlink(missing_ok=True)
        temp = prepare_for_a_mutant(recording, tests)
        path, text = (str(recording.seen_at / mutant.source.path), mutant.text) if mutant else ("", "")
        request = json.dumps({"path": path, "text": text, "temp": str(temp), "seconds": seconds})

        began = time.monotonic()
        self._send(f"{request}\n".encode())
        answer = self._next_answer(seconds + _SECONDS_TO_ANSWER)
        shutil.rmtree(temp, ignore_errors=True)
        self._is_serving = bool(answer)
        if answer != "hung" and not answer.isdigit():
            return None
        finished = Finished(None if answer == "hung" else int(answer), "", time.monotonic() - began)
        return self._executor.runner.result_in(recording, self._check, finished)

    def _pipe(self, name: str, cleanup: ExitStack) -> int:
        """It is opened for both ends, so that neither side waits for the other to open it."""
        os.mkfifo(self._recording.reports / name)
        descriptor = os.open(self._recording.reports / name, os.O_RDWR | os.O_NONBLOCK)
        cleanup.callback(os.close, descriptor)
        return descriptor

    def _send(self, data: bytes) -> None:
        while data and not self._process.has_ended:
            if select.select([], [self._requests], [], _POLL_SECONDS)[1]:
                data = data[os.write(self._requests, data) :]

    def _next_answer(self, seconds: float) -> str:
        """Empty if the runner has died or fallen silent."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self._process.has_ended:
            self._executor.span.raise_if_cancelled()
            if select.select([self._answers], [], [], _POLL_SECONDS)[0]:
                return os.read(self._answers, 100).decode(errors="replace").strip()
        return ""
