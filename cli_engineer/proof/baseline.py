"""How the checks stood before the run changed anything."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import Check, CheckResult, Phase, Source
from cli_engineer.proof.runner import CheckRunner
from cli_engineer.workspace.file_kinds import is_test


class Baseline:
    """Runs the checks in the background, so that the planner can think meanwhile."""

    def __init__(self, span: Span, checks: Sequence[Check], runner: CheckRunner, artifacts: ArtifactManager) -> None:
        self.checks = checks
        self._cancelled = threading.Event()
        self._span = replace(span, cancelled=self._cancelled)
        self._runner = runner
        self._artifacts = artifacts
        self._thread = ThreadPoolExecutor(1)
        self._results: Future[dict[Check, CheckResult]] | None = None

    @property
    def has_started(self) -> bool:
        return self._results is not None

    def start(self) -> None:
        if self._results is None:
            self._results = self._thread.submit(self._run)

    def results(self) -> dict[Check, CheckResult]:
        """Wait for the results. There are none if it was never started."""
        return self._results.result() if self._results else {}

    def close(self) -> None:
        self._cancelled.set()
        self._thread.shutdown()

    def _run(self) -> dict[Check, CheckResult]:
        is_too_late = bool(self._artifacts.log.changes)  # as in a resumed run
        results = {}
        for number, check in enumerate(self.checks, 1):
            is_on_record = self._runner.has_run(self._span, Phase.BASELINE, number)
            if is_on_record or (not is_too_late and self._is_worth_running(check)):
                results[check] = self._runner.run(self._span, Phase.BASELINE, number, check, iteration=0)
        return results

    def _is_worth_running(self, check: Check) -> bool:
        """The user's check must pass however it stood before, so its baseline serves only to protect tests."""
        return check.source is not Source.USER or any(map(is_test, self._artifacts.workspace.listing()))
