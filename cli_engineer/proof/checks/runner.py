"""Runs one check, has its runner report on each test, and turns the reports and the output into a CheckResult."""

import json
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import Check, CheckResult, Failure, Outcome, Scenario, Source
from cli_engineer.core.text import clip, joined, one_line
from cli_engineer.errors import Refusal
from cli_engineer.proof.checks.discovery import missing_manifest, runs_a_suite
from cli_engineer.proof.checks.names import without_subtest
from cli_engineer.proof.checks.pace import Pace, known_to_be_hopeless
from cli_engineer.proof.checks.scenarios import ScenarioSuite, scenarios_of
from cli_engineer.sandbox.process import Finished
from cli_engineer.toolchains.registry import any_of, toolchains
from cli_engineer.toolchains.reports import Case, Launch, Mark, Recording, State, read_lines, read_tap
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.commands.shell import Shell

_EXAMPLES_TIMEOUT = 15
_MOST_RESTARTS = 10

_NOISE = re.compile(rf"^{any_of(lambda t: t.output.noise)}.*\n?", re.MULTILINE)
_NO_TESTS = re.compile(any_of(lambda t: t.output.no_tests), re.MULTILINE)
_CANNOT_START = re.compile(any_of(lambda t: t.output.cannot_start), re.MULTILINE)
_NO_SUCH_PROGRAM = re.compile(
    r"^(?:\S*sh|make): (?:line )?(?:\d+: )?(\S+): (?:(?:command )?not found|No such file or directory)$", re.MULTILINE
)
_ERROR = re.compile(r"(?:E +)?([\w.]*(?:Error|Exception)\b.*: .*|.*: error: .*)")
_TESTS_THEN_ANOTHER_COMMAND = re.compile(r"test\b.*[|;]")
_CODES_FOR_NO_TESTS = (1, 5)
_CODES_FOR_NO_PROGRAM = (126, 127)
_OUTPUT_KEPT = 16_000
_STACK = re.compile(r"\n(?:\s+at |Require stack:|\S+:\d+:in )")
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
_LONGEST_MESSAGE = 300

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


@dataclass(frozen=True)
class Focus:
    """How a check is run for a mutant, which also has a folder of its own for temporary files."""

    tests: tuple[str, ...] = ()
    """If there are any, a runner that can be told so runs only these functions, and stops at the first that fails."""
    is_direct: bool = False
    """Whether the runner is started as its script has started it before, but without the script."""


@dataclass(frozen=True)
class _Job:
    """A check, and how it is to be run."""

    span: Span
    check: Check
    place: Place
    timeout: float
    only_tests: bool = False
    offline: bool = False
    focus: Focus | None = None

    @property
    def is_a_whole_suite(self) -> bool:
        return self.check.source is Source.PROJECT and not self.check.files and not self.focus


class _Run(NamedTuple):
    """How a command ended, and what its runner has reported."""

    finished: Finished
    cases: list[Case]
    marks: set[Mark]
    can_go_on: bool
    ends: Sequence[Scenario] = ()
    would_take: float = 0


class CheckRunner:
    """Knows nothing of what a result means, and keeps none."""

    def __init__(self, shell: Shell, timeout: float) -> None:
        self.shell = shell
        self.timeout = timeout
        self._upset_by_reporting: set[tuple[str, str]] = set()
        """The command and the folder of each check that passes only if it is not asked for a report."""
        self._launches: dict[tuple[str, str], Launch] = {}
        self._suites: dict[Check, ScenarioSuite] = {}

    def check_for(self, suite: ScenarioSuite) -> Check:
        """Only this runner can run it, since a check does not hold the scenarios themselves."""
        self._suites[suite.check] = suite
        return suite.check

    def run(
        self,
        span: Span,
        check: Check,
        place: Place,
        *,
        only_tests: bool = False,
        timeout: float | None = None,
        offline: bool = False,
        focus: Focus | None = None,
    ) -> CheckResult:
        """`timeout` can only shorten the usual one. `only_tests` is for code that no linter would pass."""
        if manifest := missing_manifest(check.command, place.root / check.folder):
            return CheckResult(check=check, outcome=Outcome.CANNOT_START, output=f"No {manifest}.")
        limits = [self.timeout, timeout, _EXAMPLES_TIMEOUT if check.source is Source.REQUEST else None]
        job = _Job(
            span, check, replace(place, package=check.folder), min(filter(None, limits)), only_tests, offline, focus
        )
        if job.is_a_whole_suite and (foregone := known_to_be_hopeless(self.shell.site().origin, check, job.timeout)):
            return foregone
        try:
            run = self._with_a_report_if_possible(job)
            is_on_real_code = not (only_tests or focus)
            if is_on_real_code and run.finished.code and self.shell.opens_a_port_for(span, _all_said_in(run)):
                run = self._with_a_report_if_possible(job)
        except Refusal as refusal:
            return CheckResult(check=check, outcome=Outcome.NOT_ALLOWED, output=str(refusal))
        result = _with_marks(read_result(check, run.finished, run.cases), run.marks).but(would_take=run.would_take)
        return result.but(scenarios=list(scenarios_of(result, run.ends))) if check in self._suites else result

    def launch_of(self, check: Check) -> Launch | None:
        """How its script has started its runner in the scratch copy, if that is known."""
        return self._launches.get((check.command, check.folder))

    @contextmanager
    def recording(self, check: Check, place: Place, *, only_tests: bool) -> Iterator[Recording]:
        """A folder for one run's reports, which lasts until the block ends."""
        with tempfile.TemporaryDirectory(dir=self.shell.temp, ignore_cleanup_errors=True) as reports:
            yield Recording(
                root=place.root,
                seen_at=place.seen_at,
                folder=place.root / check.folder,
                reports=Path(reports),
                began=Path(reports).stat().st_mtime,
                files=check.files,
                only_tests=only_tests,
            )

    def result_in(self, recording: Recording, check: Check, finished: Finished) -> CheckResult:
        """For a runner that somebody else has started."""
        run = self._read(finished, recording)
        return read_result(check, run.finished, run.cases)

    def _with_a_report_if_possible(self, job: _Job) -> _Run:
        """A suite that fails before its first test may have tripped over our options, and is then run as it stands."""
        check = job.check
        if (check.command, check.folder) in self._upset_by_reporting:
            return self._start(job, asks_for_reports=False)
        run = self._to_the_last_test(job)
        is_a_suite = check.source is Source.PROJECT or (check.source is Source.USER and runs_a_suite(check.command))
        if run.cases or not run.finished.code or not is_a_suite or job.only_tests or check.files:
            return run
        plain = self._start(job, asks_for_reports=False)
        if plain.finished.code == 0:
            self._upset_by_reporting.add((check.command, check.folder))
        return plain

    def _to_the_last_test(self, job: _Job) -> _Run:
        """A test that crashes its runner must not keep the others from running."""
        run = self._start(job)
        for _ in range(0 if job.focus else _MOST_RESTARTS):
            rest = _unreached_among(run.cases)
            if not (run.can_go_on and rest and run.finished.code):
                break
            more = self._start(job, tests=rest)
            wanted = set(rest)
            cases = [case for case in run.cases if case.name not in wanted]
            cases += [case for case in more.cases if wanted.intersection((case.name, without_subtest(case.name)))]
            output = joined([run.finished.output, more.finished.output])
            finished = Finished(run.finished.code, output, run.finished.seconds + more.finished.seconds)
            run = _Run(finished, cases, run.marks | more.marks, more.can_go_on)
        return run

    def _start(self, job: _Job, tests: tuple[str, ...] = (), asks_for_reports: bool = True) -> _Run:
        check = job.check
        suite = self._suites.get(check)
        with self.recording(check, job.place, only_tests=job.only_tests) as recording:
            recording = replace(recording, tests=tests)

            def adjust(command: str, variables: dict[str, str]) -> tuple[str, dict[str, str]]:
                if job.focus and job.focus.is_direct:
                    command, variables, _ = self._launches[check.command, check.folder]
                if job.focus:
                    variables = variables | {"TMPDIR": str(prepare_for_a_mutant(recording, job.focus.tests))}
                if suite:
                    command, settings = suite.launch(recording, is_for_a_mutant=job.focus is not None)
                    return command, asking_for_reports(recording, "", variables)[1] | settings
                return asking_for_reports(recording, command, variables) if asks_for_reports else (command, variables)

            is_the_users = check.source is Source.USER
            pace = Pace(recording, job.timeout)
            finished = self.shell.run(
                job.span,
                check.command,
                job.timeout,
                by_user=is_the_users,
                place=job.place,
                adjust=adjust,
                offline=job.offline,
                gives_up=pace.is_hopeless if job.is_a_whole_suite else None,
            )
            if suite:
                finished = replace(finished, output=_without_the_way_to(recording.reports, finished.output))
                ends = list(suite.ends_in(recording, self.shell.without_secrets))
                return self._read(finished, recording)._replace(ends=ends)
            run = self._read(finished, recording, None if job.focus or job.place.builds is None else check)
            return run._replace(would_take=pace.would_take) if finished.code is None else run

    def _read(self, finished: Finished, recording: Recording, launched: Check | None = None) -> _Run:
        def as_it_is_kept(text: str) -> str:
            return self.shell.without_secrets(text).replace(f"{recording.seen_at}/", "")

        reports = [toolchain.reporting.read(recording) for toolchain in toolchains()]
        if launched and (launch := next((report.launch for report in reports if report.launch), None)):
            self._launches[launched.command, launched.folder] = launch
        logs = [as_it_is_kept(report.log) for report in reports if report.log]
        output = joined([*logs, finished.output.replace(f"{recording.seen_at}/", "")])
        cases = [*read_lines(recording), *(case for report in reports for case in report.cases)]
        return _Run(
            finished=replace(finished, output=output),
            cases=[_abridged(case, as_it_is_kept) for case in cases or read_tap(output)],
            marks=set(recording.read_marks()),
            can_go_on=any(report.can_go_on for report in reports),
        )


def _without_the_way_to(folder: Path, output: str) -> str:
    """Paths in the folder become relative to it, whether they were absolute or led there from elsewhere."""
    return re.sub(rf"[^\s'\"]*/{re.escape(folder.name)}/", "", output)


def _all_said_in(run: _Run) -> str:
    return "\n".join([run.finished.output, *(case.detail.message for case in run.cases)])


def prepare_for_a_mutant(recording: Recording, tests: Sequence[str]) -> Path:
    """Tells the runner which tests are wanted, and returns a new folder for their temporary files."""
    wanted = recording.reports / "wanted.json"
    wanted.unlink(missing_ok=True)  # a command may have put a link there
    if tests:
        wanted.write_text(json.dumps([f"{recording.seen_at}/{test}" for test in tests]))
    return Path(tempfile.mkdtemp(prefix="", dir=recording.reports))


def _with_marks(result: CheckResult, marks: set[Mark]) -> CheckResult:
    by_test = defaultdict(set)
    for mark in marks:
        by_test[mark.test].add(mark.number)
    return result.but(
        marks=sorted({mark.number for mark in marks}),
        marks_by_test={test: sorted(by_test[test]) for test in sorted(by_test)},
        marks_in_subprocesses=sorted({mark.number for mark in marks if mark.in_a_subprocess}),
    )


def asking_for_reports(recording: Recording, command: str, variables: dict[str, str]) -> tuple[str, dict[str, str]]:
    variables = variables | recording.variables
    for toolchain in toolchains():
        command = toolchain.reporting.command(recording, command)
        variables |= toolchain.reporting.variables(recording, variables)
    return command, variables


def _abridged(case: Case, as_it_is_kept: Callable[[str], str]) -> Case:
    """The message without its stack. A subtest's name can hold an address, which differs from run to run."""
    if not (case.detail.message or case.detail.subtest):
        return case
    message = _STACK.split(as_it_is_kept(case.detail.message[:_OUTPUT_KEPT]))[0]
    subtest = _ADDRESS.sub("", case.detail.subtest)
    return case._replace(detail=case.detail.but(message=one_line(message, _LONGEST_MESSAGE), subtest=subtest))


def read_result(check: Check, finished: Finished, cases: Sequence[Case]) -> CheckResult:
    """A test that is reported more than once must have passed every time."""
    tests: dict[str, bool] = {}
    failures: dict[str, list[Failure]] = defaultdict(list)
    for name, state, detail in cases:
        if state is State.PASSED:
            tests.setdefault(name, True)
        elif state in (State.FAILED, State.UNLOADED):
            tests[name] = False
            failures[name].append(detail.but(in_set_up=True) if state is State.UNLOADED else detail)
    skipped = {name: detail.message for name, state, detail in cases if state is State.SKIPPED and name not in tests}
    outcome = _outcome(check, finished, tests, all_skipped=bool(skipped) and not tests)
    is_unexplained = outcome is Outcome.FAILED and all(tests.values())
    return CheckResult(
        check=check,
        outcome=outcome,
        output=clip(without_noise(finished.output), _OUTPUT_KEPT),
        seconds=finished.seconds,
        tests=tests,
        failures={name: tuple(ways) for name, ways in failures.items()},
        skipped=tuple(skipped),
        reasons={name: reason for name, reason in skipped.items() if reason},
        unreached=_unreached_among(cases),
        unloaded=tuple(dict.fromkeys(case.name for case in cases if case.state is State.UNLOADED)),
        refused_hosts=finished.refused_hosts,
        complaints=_complaints_in(finished.output) if is_unexplained else (),
    )


def _unreached_among(cases: Sequence[Case]) -> tuple[str, ...]:
    settled = {case.name for case in cases if case.state is not State.COLLECTED}
    return tuple(dict.fromkeys(case.name for case in cases if case.name not in settled))


def without_noise(output: str) -> str:
    """A runner's output without its lines for tests that passed, and the like."""
    return _NOISE.sub("", output)


def missing_program(output: str) -> str | None:
    """The one that a shell could not find."""
    found = _NO_SUCH_PROGRAM.search(output)
    return found[1] if found else None


def last_message(output: str) -> str:
    """The line that says why a command could not start, or else the last that is no backtrace and no echo."""
    if missing := missing_program(output):
        return f"{missing} is not installed"
    messages = [line for line in output.strip().splitlines() if line and line[0] not in " \t>$"]
    reasons = [line for line in messages if _CANNOT_START.search(line) and "usage:" not in line]
    errors = [found[1] for found in map(_ERROR.match, messages) if found]
    return one_line((reasons or errors or messages or [""])[-1], 200)


def _outcome(check: Check, finished: Finished, tests: dict[str, bool], all_skipped: bool) -> Outcome:
    if finished.code is None:
        return Outcome.TIMED_OUT
    if not tests and (all_skipped or _NO_TESTS.search(finished.output)):
        # The user's own check has to exit with 0, whatever the reason.
        is_tolerated = check.source is not Source.USER and finished.code in _CODES_FOR_NO_TESTS
        return Outcome.NO_TESTS if finished.code == 0 or is_tolerated else Outcome.FAILED
    if finished.code == 0:
        # `pytest | tail` exits with the code of `tail`, and a project's script or settings may ignore failures.
        is_piped = check.source is Source.MODEL and _TESTS_THEN_ANOTHER_COMMAND.search(check.command)
        may_hide_failures = is_piped or check.source is Source.PROJECT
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
