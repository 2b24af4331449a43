"""Runs one check, in the workspace or in a scratch copy that holds other code."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cli_engineer.artifacts.changelog import Author
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.artifacts.tracking.watcher import Watcher
from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Phase, Source
from cli_engineer.core.records.files import FileStates, Origin
from cli_engineer.errors import Refusal
from cli_engineer.events import CheckCompleted, CheckStarted
from cli_engineer.proof.discovery import missing_manifest
from cli_engineer.proof.outputs import read_result
from cli_engineer.workspace.shell import Shell

_EXAMPLES_TIMEOUT = 15


class CheckRunner:
    """Runs checks and journals their results, so that a resumed run repeats none that has finished.

    Each run of a check has its own span under `parent`, named after its `phase` and its `number`.
    """

    def __init__(self, shell: Shell, artifacts: ArtifactManager, watcher: Watcher, timeout: float) -> None:
        self._shell = shell
        self._artifacts = artifacts
        self._watcher = watcher
        self._timeout = timeout

    def has_run(self, parent: Span, phase: Phase, number: int) -> bool:
        """Whether an earlier process finished this run of a check."""
        return parent.child(phase.span_name, number).recorded(CheckCompleted) is not None

    def run(self, parent: Span, phase: Phase, number: int, check: Check, iteration: int) -> CheckResult:
        """Run in the workspace. Whatever the check changes there is recorded."""
        span = parent.child(phase.span_name, number)

        def work() -> CheckCompleted:
            span.emit_once(CheckStarted(check=check, phase=phase))
            with self._watcher.watching(span, Author("checks", iteration, Origin.CHECK)) as watch:
                result = self._execute(span, check)
            return CheckCompleted(result=result, phase=phase, changed=watch.changed, touched=watch.touched)

        return span.once(CheckCompleted, work).result

    def run_in_a_copy(
        self, parent: Span, phase: Phase, number: int | None, check: Check, replaced: FileStates
    ) -> CheckResult:
        """Run in a scratch copy of the workspace, in which some files are replaced by other versions."""
        span = parent.child(phase.span_name, number)

        def work() -> CheckCompleted:
            span.emit_once(CheckStarted(check=check, phase=phase))
            with self._scratch_copy(replaced) as copy:
                return CheckCompleted(result=self._execute(span, check, copy), phase=phase)

        return span.once(CheckCompleted, work).result

    @contextmanager
    def _scratch_copy(self, replaced: FileStates) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._shell.temp, ignore_cleanup_errors=True) as parent:
            copy = Path(parent) / self._artifacts.workspace.root.name
            self._artifacts.store.copy_project(copy, replaced)
            yield copy

    def _execute(self, span: Span, check: Check, copy: Path | None = None) -> CheckResult:
        if manifest := missing_manifest(check.command, self._artifacts.workspace.root):
            return CheckResult(check=check, outcome=Outcome.CANNOT_START, output=f"No {manifest}.")
        timeout = self._timeout
        if check.source is Source.REQUEST:
            timeout = min(timeout, _EXAMPLES_TIMEOUT)
        try:
            finished = self._shell.run(span, check.command, timeout, by_user=check.source is Source.USER, copy=copy)
        except Refusal as refusal:
            return CheckResult(check=check, outcome=Outcome.NOT_ALLOWED, output=str(refusal))
        return read_result(check, finished)
