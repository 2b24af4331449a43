"""Runs one check, has its runner report on each test, and turns the reports and the output into a CheckResult."""

import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Source
from cli_engineer.core.text import clip, joined, one_line
from cli_engineer.errors import Refusal
from cli_engineer.proof.checks.discovery import missing_manifest
from cli_engineer.sandbox.process import Finished
from cli_engineer.toolchains.registry import any_of, toolchains
from cli_engineer.toolchains.reports import Case, Recording, State, read_lines, read_tap
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.commands.shell import Shell

_EXAMPLES_TIMEOUT = 15

_NOISE = re.compile(rf"^{any_of(lambda t: t.output.noise)}.*\n?", re.MULTILINE)
_NO_TESTS = re.compile(any_of(lambda t: t.output.no_tests), re.MULTILINE)
_CANNOT_START = re.compile(any_of(lambda t: t.output.cannot_start), re.MULTILINE)
_NO_SUCH_PROGRAM = re.compile(r"^\S*sh: (?:line )?(?:\d+: )?(\S+): (?:command )?not found$", re.MULTILINE)
_TESTS_THEN_ANOTHER_COMMAND = re.compile(r"test\b.*[|;]")
_CODES_FOR_NO_TESTS = (1, 5)
_CODES_FOR_NO_PROGRAM = (126, 127)
_OUTPUT_KEPT = 16_000

_COMPLAINT = re.compile(
    r"""
    \w\.[a-zA-Z]\w{0,5} [:(] \d             # m.py:3, or m.ts(3,1)
    | ^\s* \d+:\d+ \s | ^\s* \S \s+ \d+:\d+ \s  # 3:1, under the file's name
    | ^(\[warn\]\ |[Ww]ould\ reformat:?\ |ERROR:\ )? [\w./-]+\.[a-zA-Z]\w{0,5} ($|\ Imports)  # badly formatted
    """,
    re.VERBOSE,
)
_IS_ABOUT_THE_TOOL = re.compile(r"make(\[\d+\])?: |\s+at |npm |/\S+$")
_MOST_COMPLAINTS = 5000
_LONGEST_COMPLAINT = 300
_LOCATION = re.compile(r"(?:\./)?([\w./-]+\.[a-zA-Z]\w*)(?:[:(](\d+))?")
_CANNOT_PARSE = re.compile(r"\b(parsing|parse|syntax) ?error\b", re.IGNORECASE)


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


def read_result(check: Check, finished: Finished, cases: Sequence[Case]) -> CheckResult:
    """A test that is reported more than once must have passed every time."""
    tests: dict[str, bool] = {}
    for name, state in cases:
        if state is not State.SKIPPED:
            tests[name] = state is State.PASSED and tests.get(name, True)
    skipped = [name for name, state in cases if state is State.SKIPPED and name not in tests]
    outcome = _outcome(check, finished, tests, all_skipped=bool(skipped) and not tests)
    is_unexplained = outcome is Outcome.FAILED and all(tests.values())
    return CheckResult(
        check=check,
        outcome=outcome,
        output=clip(without_noise(finished.output), _OUTPUT_KEPT),
        seconds=finished.seconds,
        tests=tests,
        skipped=tuple(dict.fromkeys(skipped)),
        unloaded=tuple(dict.fromkeys(name for name, state in cases if state is State.UNLOADED)),
        complaints=_complaints_in(finished.output) if is_unexplained else (),
    )


def without_noise(output: str) -> str:
    """A runner's output without its lines for tests that passed, and the like."""
    return _NOISE.sub("", output)


def missing_program(output: str) -> str | None:
    """The one that a shell could not find."""
    found = _NO_SUCH_PROGRAM.search(output)
    return found[1] if found else None


def last_message(output: str) -> str:
    """The line that says why a command could not start, or else the last that is not indented, as a backtrace is."""
    if missing := missing_program(output):
        return f"{missing} is not installed"
    messages = [line for line in output.strip().splitlines() if line and not line[0].isspace()]
    reasons = [line for line in messages if _CANNOT_START.search(line)]
    return one_line((reasons or messages or [""])[-1], 200)


def _outcome(check: Check, finished: Finished, tests: dict[str, bool], all_skipped: bool) -> Outcome:
    if finished.code is None:
        return Outcome.TIMED_OUT
    if not tests and (all_skipped or _NO_TESTS.search(finished.output)):
        # The user's own check has to exit with 0, whatever the reason.
        is_tolerated = check.source is not Source.USER and finished.code in _CODES_FOR_NO_TESTS
        return Outcome.NO_TESTS if finished.code == 0 or is_tolerated else Outcome.FAILED
    if finished.code == 0:
        # `pytest | tail` exits with the code of `tail`.
        may_hide_failures = check.source is Source.MODEL and _TESTS_THEN_ANOTHER_COMMAND.search(check.command)
        return Outcome.FAILED if may_hide_failures and not all(tests.values()) else Outcome.PASSED
    if not tests and (finished.code in _CODES_FOR_NO_PROGRAM or _CANNOT_START.search(finished.output)):
        return Outcome.CANNOT_START
    return Outcome.FAILED


def _complaints_in(output: str) -> tuple[str, ...]:
    lines = [line[:_LONGEST_COMPLAINT] for line in output.splitlines()]
    found = [line.strip() for line in lines if _COMPLAINT.search(line) and not _IS_ABOUT_THE_TOOL.match(line)]
    return tuple(found[:_MOST_COMPLAINTS])


def new_complaints(before: CheckResult, now: CheckResult) -> list[str]:
    """A complaint is still the old one if only its line number or its file has changed, as when code moves."""
    surplus = Counter(map(_gist, now.complaints)) - Counter(map(_gist, before.complaints))
    old_lines = set(before.complaints)
    return [complaint for complaint in now.complaints if _gist(complaint) in surplus and complaint not in old_lines]


def _gist(complaint: str) -> str:
    """A file that a tool cannot parse gets one complaint, whose wording changes with any edit near its top."""
    if _CANNOT_PARSE.search(complaint):
        place = _LOCATION.search(complaint)
        return f"cannot parse {place[1] if place else ''}"
    return re.sub(r"[\d\s]+", " ", _LOCATION.sub("", complaint))


def location_in(complaint: str) -> str | None:
    """The `path` or `path:line` that it points at."""
    found = _LOCATION.search(complaint)
    return ":".join(filter(None, found.groups())) if found else None
