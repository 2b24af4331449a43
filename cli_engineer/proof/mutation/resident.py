"""Keeps a runner loaded from one mutant to the next, which saves most of a mutant's cost.

The runner finds two pipes in its folder for reports, and serves them in place of running its tests. A request is a line
of JSON, and the answer is an exit code, `hung`, or anything else if that mutant needs a run of its own. pytest forks
and patches itself (`cli_engineer_forks.py`), and vitest reads the mutant from the disk (`vitest-resident.mjs`).
"""

import json
import os
import select
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from cli_engineer.core.records.checks import Check, CheckResult, Source
from cli_engineer.proof.checks.executor import CheckExecutor
from cli_engineer.proof.checks.runner import asking_for_reports, prepare_for_a_mutant
from cli_engineer.proof.mutation.mutants import Mutant
from cli_engineer.sandbox.process import Finished

_POLL_SECONDS = 0.05
_SECONDS_TO_END_A_FORK = 30


class ResidentRunner:
    """One check's runner, which stays in the background until `close`."""

    def __init__(self, check: Check, executor: CheckExecutor, forks: bool) -> None:
        self._check = check
        self._executor = executor
        self._forks = forks
        self._cleanup = ExitStack()
        self._is_serving: bool | None = None
        """None if it is still to be started."""

    def run(
        self, mutant: Mutant | None, tests: Sequence[str], files: Sequence[str], seconds: float
    ) -> CheckResult | None:
        """With no mutant, on the real code. None if this cannot stand for a run of its own."""
        if self._is_serving is None:
            self._start()
        if not self._is_serving:
            return None
        recording = self._recording
        self._executor.fresh_place_holding(mutant.as_files(self._executor.change) if mutant and not self._forks else {})
        for report in recording.reports.glob("*.json*"):
            report.unlink()
        temp = prepare_for_a_mutant(recording, tests)
        path, text = (str(recording.seen_at / mutant.source.path), mutant.text) if mutant else ("", "")
        request = {"path": path, "text": text, "files": files, "temp": str(temp), "seconds": seconds}

        began = time.monotonic()
        self._send(f"{json.dumps(request)}\n".encode())
        answer = self._next_answer(seconds + _SECONDS_TO_END_A_FORK * self._forks)
        finished = Finished(int(answer) if answer.isdigit() else None, "", time.monotonic() - began)
        result = self._executor.runner.result_in(recording, self._check, finished)
        shutil.rmtree(temp, ignore_errors=True)
        has_hung = answer == "hung" or not (answer or self._forks or self._process.has_ended)
        if not answer:
            self.close()
        return result if has_hung or answer.isdigit() else None

    def close(self) -> None:
        self._cleanup.close()
        self._is_serving = None

    def _start(self) -> None:
        check, executor = self._check, self._executor
        runner = executor.runner
        place = replace(executor.fresh_place_holding({}), package=check.folder)
        self._recording = self._cleanup.enter_context(runner.recording(check, place, only_tests=False))
        self._requests, self._answers = (self._pipe(name) for name in ("requests", "answers"))

        def adjust(command: str, variables: dict[str, str]) -> tuple[str, dict[str, str]]:
            if not self._forks and (direct := runner.launch_of(check)):
                command, variables = direct.command, direct.variables
            return asking_for_reports(self._recording, command, variables)

        is_the_users = check.source is Source.USER
        launch = runner.shell.prepare(executor.span, check.command, by_user=is_the_users, place=place, adjust=adjust)
        log = self._recording.reports / "log"
        self._process = self._cleanup.enter_context(runner.shell.in_the_background(launch, log))
        self._is_serving = self._next_answer(runner.timeout) == "ready"

    def _pipe(self, name: str) -> int:
        """It is opened for both ends, so that neither side waits for the other to open it."""
        os.mkfifo(self._recording.reports / name)
        descriptor = os.open(self._recording.reports / name, os.O_RDWR | os.O_NONBLOCK)
        self._cleanup.callback(os.close, descriptor)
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
