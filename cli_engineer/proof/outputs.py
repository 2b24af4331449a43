"""Turns a finished command and its runners' reports into a CheckResult."""

import re
from collections.abc import Sequence

from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Source
from cli_engineer.core.text import clip, one_line
from cli_engineer.proof.complaints import complaints_in
from cli_engineer.toolchains.registry import any_of
from cli_engineer.toolchains.reports import Case, State
from cli_engineer.workspace.process import Finished

_NOISE = re.compile(rf"^{any_of(lambda t: t.output.noise)}.*\n?", re.MULTILINE)
_NO_TESTS = re.compile(any_of(lambda t: t.output.no_tests), re.MULTILINE)
_CANNOT_START = re.compile(any_of(lambda t: t.output.cannot_start), re.MULTILINE)
_NO_SUCH_PROGRAM = re.compile(r"^\S*sh: (?:line )?(?:\d+: )?(\S+): (?:command )?not found$", re.MULTILINE)
_TESTS_THEN_ANOTHER_COMMAND = re.compile(r"test\b.*[|;]")
_CODES_FOR_NO_TESTS = (1, 5)
_CODES_FOR_NO_PROGRAM = (126, 127)
_OUTPUT_KEPT = 16_000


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
        complaints=complaints_in(finished.output) if is_unexplained else (),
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
