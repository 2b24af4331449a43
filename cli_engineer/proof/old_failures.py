"""Decides whether a suite that fails is failing only where it did before, and whether fixing that was the task.

Each function compares a check's result `before` the run with its result `now`.
"""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from cli_engineer.core.records.checks import CheckResult, Outcome
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.proof.names_of_tests import file_of, function_of, subject_of
from cli_engineer.toolchains.registry import gather

_ABOUT_THE_SUITE = re.compile(
    r"\b(failing|broken|red|fix( the| all| my| our)*) (unit )?tests?\b"  # "fix the failing tests"
    r"|\b(tests?|suite|ci)\b[^.\n]{0,30}\b(pass|green|fail)"  # "make the tests pass"
)
_MISSING_PACKAGE_PATTERNS = gather(lambda t: t.output.missing_package)


def fails_as_before(before: CheckResult, now: CheckResult) -> bool:
    if before.outcome is not Outcome.FAILED or now.outcome is not Outcome.FAILED:
        return False
    return bool(now.red) and set(now.red) <= set(before.red)


def lacks_a_dependency(task: Task, before: CheckResult, now: CheckResult, paths: Collection[str]) -> bool:
    """Whether the suite cannot run here, before or after, for want of a package that is not the project's own."""
    if before.green or now.green or _is_about_the_suite(task):
        return False
    missing = _missing_packages(before) & _missing_packages(now)
    own_names = set(re.findall(r"\w+", " ".join([task.description, *paths])))
    return bool(missing - own_names)


def unfixed_tests(task: Task, before: CheckResult, now: CheckResult, changed: Collection[str]) -> list[str]:
    """The tests that the request was about and that are still red."""
    named = [test for test in before.red if _is_named(test, task.description)]
    if named:
        return [test for test in now.red if test in named]
    if _is_about_the_suite(task):
        return now.red

    request_words = _words(task.description)
    changed_subjects = {PurePosixPath(path).stem for path in changed}
    nothing_improved = len(now.red) >= len(before.red) and not now.green

    def is_described(test: str) -> bool:
        test_words = _words(function_of(test)) - {"test"}
        return task.kind in (Kind.FIX, Kind.CREATE) and bool(test_words) and test_words <= request_words

    def tests_the_changed_code(test: str) -> bool:
        return subject_of(test) in changed_subjects

    return [test for test in now.red if is_described(test) or (nothing_improved and tests_the_changed_code(test))]


def _is_about_the_suite(task: Task) -> bool:
    return bool(_ABOUT_THE_SUITE.search(task.description.lower()))


def _is_named(test: str, request: str) -> bool:
    file_name = file_of(test).rpartition("/")[2]
    return function_of(test) in request or file_name in request


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", text.lower()))


def _missing_packages(result: CheckResult) -> set[str]:
    return {name for pattern in _MISSING_PACKAGE_PATTERNS for name in re.findall(pattern, result.output)}
