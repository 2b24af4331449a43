"""Runs one check, and has its runner report on each test."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Source
from cli_engineer.core.text import joined
from cli_engineer.errors import Refusal
from cli_engineer.proof.discovery import missing_manifest
from cli_engineer.proof.outputs import read_result
from cli_engineer.toolchains.registry import toolchains
from cli_engineer.toolchains.reports import Recording, read_lines, read_tap
from cli_engineer.workspace.environment import Place
from cli_engineer.workspace.process import Finished
from cli_engineer.workspace.shell import Shell

_EXAMPLES_TIMEOUT = 15


class CheckRunner:
    """Knows nothing of what a result means, and keeps none."""

    def __init__(self, shell: Shell, timeout: float) -> None:
        self.shell = shell
        self.timeout = timeout

    def run(
        self,
        span: Span,
        check: Check,
        place: Place,
        *,
        only_tests: bool = False,
        timeout: float | None = None,
        offline: bool = False,
    ) -> CheckResult:
        """`timeout` can only shorten the usual one. `only_tests` is for code that no linter would pass."""
        place = replace(place, package=check.folder)
        if manifest := missing_manifest(check.command, place.root / check.folder):
            return CheckResult(check=check, outcome=Outcome.CANNOT_START, output=f"No {manifest}.")
        limits = [self.timeout, timeout, _EXAMPLES_TIMEOUT if check.source is Source.REQUEST else None]
        with tempfile.TemporaryDirectory(dir=self.shell.temp, ignore_cleanup_errors=True) as reports:
            recording = Recording(
                root=place.root,
                folder=place.root / check.folder,
                reports=Path(reports),
                began=Path(reports).stat().st_mtime,
                files=check.files,
                only_tests=only_tests,
            )
            try:
                finished = self.shell.run(
                    span,
                    check.command,
                    min(filter(None, limits)),
                    by_user=check.source is Source.USER,
                    place=place,
                    adjust=partial(_asking_for_reports, recording),
                    offline=offline,
                )
            except Refusal as refusal:
                return CheckResult(check=check, outcome=Outcome.NOT_ALLOWED, output=str(refusal))
            return self._result(check, finished, recording)

    def _result(self, check: Check, finished: Finished, recording: Recording) -> CheckResult:
        reports = [toolchain.reporting.read(recording) for toolchain in toolchains()]
        cases = [*read_lines(recording), *(case for report in reports for case in report.cases)]
        logs = [self.shell.without_secrets(report.log) for report in reports if report.log]
        output = joined([*logs, finished.output]).replace(f"{recording.root}/", "")
        result = read_result(check, replace(finished, output=output), cases or list(read_tap(output)))
        marks = [int(file.name.removeprefix("mark-")) for file in recording.reports.glob("mark-*")]
        return result.but(marks=sorted(marks))


def _asking_for_reports(recording: Recording, command: str, variables: dict[str, str]) -> tuple[str, dict[str, str]]:
    variables = variables | recording.variables
    for toolchain in toolchains():
        command = toolchain.reporting.command(recording, command)
        variables |= toolchain.reporting.variables(recording, variables)
    return command, variables
