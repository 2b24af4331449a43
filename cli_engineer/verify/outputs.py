"""Reads a test runner's output: which tests passed, and whether any ran at all."""

import re

from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Source
from cli_engineer.core.text import clip
from cli_engineer.workspace.shell import Finished

_KEPT = 16_000
_RESULTS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^(?P<verdict>PASSED|FAILED|ERROR) (?P<name>\S+\.\w+(?:::\S+?(?:\[.*?\])?)?)(?: - .*)?$",  # pytest
        r"^\w+ \((?P<name>[\w.]+)\)(?:\n.*)? \.\.\. (?P<verdict>ok|FAIL|ERROR)$",  # unittest -v
        r"^(?P<verdict>FAIL|ERROR): \w+ \((?P<name>[\w.]+)\)",  # unittest
        r"^test (?P<name>\S+) \.\.\. (?P<verdict>ok|FAILED)$",  # cargo
        r"^ *--- (?P<verdict>PASS|FAIL): (?P<name>\S+)",  # go
        r"^(?P<verdict>FAIL)\s+(?P<name>\S+) \[(?:build|setup) failed\]",
        r"^ *(?P<verdict>ok|not ok) \d+ (?:- )?(?P<name>(?!.*# (?:SKIP|TODO)).+)$",  # TAP
        r"^ *(?P<verdict>[✓✔✕✖]) (?P<name>(?!failing tests:|.*# (?:SKIP|TODO)).+?)(?: \([\d.]+ ?m?s\))?$",  # node, jest
    )
]
_GREEN = ("PASSED", "PASS", "ok", "✓", "✔")
_NO_TESTS = re.compile(
    r"no tests ran|^Ran 0 tests|No tests? (files )?found|\[no test files\]|^running 0 tests"
    r"|^. (tests|pass) 0$|^ *0 passing"
    r"|^=* ?\d+ (skipped|deselected)(, \d+ (skipped|deselected|warnings?))* in ",
    re.MULTILINE,
)
_CANNOT_START = re.compile(
    r"python[\d.]*: (No module named|can't open file)|ERROR: (file or directory not found|usage:)|Missing script"
    r"|No rule to make target 'test'|No targets specified|make: .*Error 127"
)
_ROLL_CALL = re.compile(r"^(PASSED | *(ok \d|[✓✔] |--- PASS|=== RUN)|.* \.\.\. ok$).*\n?", re.MULTILINE)


def read_result(check: Check, done: Finished) -> CheckResult:
    tests: dict[str, bool] = {}
    for found in (found for pattern in _RESULTS for found in pattern.finditer(done.output)):
        tests[found["name"]] = tests.get(found["name"], True) and found["verdict"] in _GREEN
    output = clip(_ROLL_CALL.sub("", done.output), _KEPT)
    return CheckResult(
        check=check, outcome=_outcome(check, done, tests), output=output, seconds=done.seconds, tests=tests
    )


def _outcome(check: Check, done: Finished, tests: dict[str, bool]) -> Outcome:
    if done.code is None:
        return Outcome.TIMED_OUT
    if (
        not tests
        and _NO_TESTS.search(done.output)
        and not re.search(r"^ok\s|\b[1-9]\d* passed", done.output, re.MULTILINE)
    ):
        tolerated = done.code == 0 or (check.source is not Source.USER and done.code in (1, 5))
        return Outcome.NO_TESTS if tolerated else Outcome.FAILED
    if done.code == 0:
        may_hide_failures = check.source is Source.MODEL and re.search(r"test\b.*[|;]", check.command)
        return Outcome.FAILED if may_hide_failures and not all(tests.values()) else Outcome.PASSED
    if not tests and (done.code in (126, 127) or _CANNOT_START.search(done.output)):
        return Outcome.CANNOT_START
    return Outcome.FAILED
