"""Runs checks: in the workspace, at the start of the run, or in a copy with other code."""

import shutil
import tempfile
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path

from cli_engineer.artifacts.manager import CHECKS, ArtifactManager, Author
from cli_engineer.artifacts.watcher import Watcher
from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Source
from cli_engineer.core.records.files import Version
from cli_engineer.errors import Refusal
from cli_engineer.events import CheckCompleted, CheckStarted
from cli_engineer.verify.discovery import missing_manifest
from cli_engineer.verify.outputs import read_result
from cli_engineer.workspace.copies import copy_workspace
from cli_engineer.workspace.file_kinds import is_test, is_test_setting
from cli_engineer.workspace.shell import Shell

_EXAMPLES_LIMIT = 15


class Checker:
    def __init__(self, shell: Shell, artifacts: ArtifactManager, watcher: Watcher, limit: float) -> None:
        self.shell, self._artifacts, self._watcher, self._limit = shell, artifacts, watcher, limit

    def run(self, span: Span, check: Check, iteration: int) -> CheckResult:
        return span.once(CheckCompleted, lambda: self._run(span, check, iteration, None)).result

    def run_without_the_code(self, span: Span, check: Check) -> CheckResult:
        """The run's tests and their settings stay; all else is as it was at the start."""
        code = [c for c in self._artifacts.changes if not is_test(c.path) and not is_test_setting(c.path)]
        return self.run_in_a_copy(span, check, {change.path: change.before for change in code})

    def run_in_a_copy(self, span: Span, check: Check, replaced: Mapping[str, Version | None]) -> CheckResult:
        def work() -> CheckCompleted:
            copy = Path(tempfile.mkdtemp(dir=self.shell.temp)) / self._artifacts.workspace.root.name
            try:
                copy_workspace(self._artifacts.workspace.root, copy)
                for path, version in replaced.items():
                    self._artifacts.put(copy, path, version)
                return self._run(span, check, 0, copy)
            finally:
                shutil.rmtree(copy.parent, ignore_errors=True)

        return span.once(CheckCompleted, work).result

    def _run(self, span: Span, check: Check, iteration: int, copy: Path | None) -> CheckCompleted:
        span.emit_once(CheckStarted(check=check))
        if missing := missing_manifest(check.command, self._artifacts.workspace.root):
            return CheckCompleted(
                result=CheckResult(check=check, outcome=Outcome.CANNOT_START, output=f"No {missing}.")
            )
        limit = min(self._limit, _EXAMPLES_LIMIT) if check.source is Source.REQUEST else self._limit
        try:
            with nullcontext() if copy else self._watcher.watching(span, Author(CHECKS, iteration)):
                done = self.shell.run(span, check.command, limit, by_user=check.source is Source.USER, copy=copy)
        except Refusal as refusal:
            return CheckCompleted(result=CheckResult(check=check, outcome=Outcome.NOT_ALLOWED, output=str(refusal)))
        return CheckCompleted(result=read_result(check, done))
