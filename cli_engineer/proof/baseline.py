"""How the project's tests stand before a run has changed anything."""

from collections.abc import Sequence

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import Check, CheckResult, Phase, Source
from cli_engineer.events import CheckCompleted, CheckStarted
from cli_engineer.proof.lab import InPlace, baseline_key
from cli_engineer.workspace.file_kinds import is_test


class Baseline:
    """Runs the checks before anything is written. The CheckExecutor finds their results in the journal."""

    def __init__(self, span: Span, checks: Sequence[Check], in_place: InPlace, artifacts: ArtifactManager) -> None:
        self._checks = checks
        self._span = span
        self._in_place = in_place
        self._artifacts = artifacts
        self.was_taken = False

    def take(self) -> tuple[CheckResult, ...]:
        """No check runs twice, and none once it is too late, as in a resumed run."""
        self.was_taken = True
        results = []
        for number, check in enumerate(self._checks, 1):
            span = self._span.child(Phase.BASELINE.span_name, number)
            completed = span.latest(CheckCompleted)
            if completed is None and not self._artifacts.log.changes and self._is_worth_running(check):
                span.emit_once(CheckStarted(check=check, phase=Phase.BASELINE))
                key = span.bus.hash_of(baseline_key(check))
                completed = span.emit(self._in_place(span, check, Phase.BASELINE).but(key=key))
            if completed:
                results.append(completed.result)
        return tuple(results)

    def _is_worth_running(self, check: Check) -> bool:
        """The user's check must pass however it stood before, so its baseline serves only to protect tests."""
        return check.source is not Source.USER or any(map(is_test, self._artifacts.workspace.listing()))
