"""Reads a test runner's output with the toolchains' patterns: which tests passed, and whether any ran at all."""

import re

from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Source
from cli_engineer.core.text import clip
from cli_engineer.toolchains.registry import any_of, gather
from cli_engineer.workspace.process import Finished

_RESULTS = [re.compile(pattern, re.MULTILINE) for pattern in gather(lambda t: t.output.results)]
_NOISE = re.compile(rf"^{any_of(lambda t: t.output.noise)}.*\n?", re.MULTILINE)
_NO_TESTS = re.compile(any_of(lambda t: t.output.no_tests), re.MULTILINE)
_SOME_PASSED = re.compile(any_of(lambda t: t.output.some_passed), re.MULTILINE)
_CANNOT_START = re.compile(any_of(lambda t: t.output.cannot_start), re.MULTILINE)
_TESTS_THEN_ANOTHER_COMMAND = re.compile(r"test\b.*[|;]")
_CODES_FOR_NO_TESTS = (1, 5)
_CODES_FOR_NO_PROGRAM = (126, 127)
_OUTPUT_KEPT = 16_000


def read_result(check: Check, finished: Finished) -> CheckResult:
    tests = _tests_in(finished.output)
    return CheckResult(
        check=check,
        outcome=_outcome(check, finished, tests),
        output=clip(_NOISE.sub("", finished.output), _OUTPUT_KEPT),
        seconds=finished.seconds,
        tests=tests,
    )


def _tests_in(output: str) -> dict[str, bool]:
    """Whether each test passed. One that is reported more than once must have passed every time."""
    tests: dict[str, bool] = {}
    for pattern in _RESULTS:
        for found in pattern.finditer(output):
            passed = found.groupdict().get("passed") is not None
            tests[found["name"]] = passed and tests.get(found["name"], True)
    return tests


def _outcome(check: Check, finished: Finished, tests: dict[str, bool]) -> Outcome:
    if finished.code is None:
        return Outcome.TIMED_OUT
    if not tests and _NO_TESTS.search(finished.output) and not _SOME_PASSED.search(finished.output):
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
