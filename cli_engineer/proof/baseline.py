"""How the project's tests stand before a run has changed anything."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import Check, Phase, Source
from cli_engineer.events import CheckCompleted, CheckStarted
from cli_engineer.proof.lab import InPlace, baseline_key
from cli_engineer.workspace.file_kinds import is_test


class Baseline:
    """Runs the checks in the background while the planner thinks. The Lab finds their results in the journal."""

    def __init__(self, span: Span, checks: Sequence[Check], in_place: InPlace, artifacts: ArtifactManager) -> None:
        self._checks = checks
        self._cancelled = threading.Event()
        self._span = replace(span, cancelled=self._cancelled)
        self._in_place = in_place
        self._artifacts = artifacts
        self._thread = ThreadPoolExecutor(1)
        self._running: Future[None] | None = None

    @property
    def has_started(self) -> bool:
        return self._running is not None

    def start(self) -> None:
        if self._running is None:
            self._running = self._thread.submit(self._run)

    def wait(self) -> None:
        if self._running:
            self._running.result()

    def close(self) -> None:
        self._cancelled.set()
        self._thread.shutdown()

    def _run(self) -> None:
        if self._artifacts.log.changes:  # it is too late, as in a resumed run
            return
        for number, check in enumerate(self._checks, 1):
            span = self._span.child(Phase.BASELINE.span_name, number)
            if self._is_worth_running(check) and not span.recorded(CheckCompleted):
                span.emit_once(CheckStarted(check=check, phase=Phase.BASELINE))
                span.emit(self._in_place(span, check, Phase.BASELINE).but(key=baseline_key(check)))

    def _is_worth_running(self, check: Check) -> bool:
        """The user's check must pass however it stood before, so its baseline serves only to protect tests."""
        return check.source is not Source.USER or any(map(is_test, self._artifacts.workspace.listing()))
