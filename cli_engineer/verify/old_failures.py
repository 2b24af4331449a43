"""Decides whether a suite that fails is failing only where it did before, and whether that was the task."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from cli_engineer.core.records.checks import CheckResult, Outcome
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.toolchains.testfiles import function_of, subject_of

_ABOUT_THE_SUITE = re.compile(
    r"\b(failing|broken|red|fix( the| all| my| our)*) (unit )?tests?\b"
    r"|\b(tests?|suite|ci)\b[^.\n]{0,30}\b(pass|green|fail)"
)
_NO_MODULE = re.compile(r"No module named '(\w+)")


def fails_as_before(before: CheckResult, now: CheckResult) -> bool:
    if before.outcome is not Outcome.FAILED or now.outcome is not Outcome.FAILED:
        return False
    return bool(now.red) and set(now.red) <= set(before.red)


def lacks_a_dependency(task: Task, before: CheckResult, now: CheckResult, paths: Collection[str]) -> bool:
    """The suite cannot run here, before or after, for want of a package that the request does not mention."""
    missing = set(_NO_MODULE.findall(now.output)) & set(_NO_MODULE.findall(before.output))
    ours = set(re.findall(r"\w+", " ".join([task.description, *paths])))
    nothing_runs = not any(before.tests.values()) and not any(now.tests.values())
    return bool(missing - ours) and nothing_runs and not _ABOUT_THE_SUITE.search(task.description.lower())


def was_the_task(task: Task, before: CheckResult, now: CheckResult, changed: Collection[str]) -> list[str]:
    """The tests that are still red and that the request was about."""
    request, mended_some = task.description, len(now.red) < len(before.red)
    words = set(re.findall(r"[a-z0-9]+", request.lower()))
    if named := [test for test in before.red if function_of(test) in request or _file(test) in request]:
        return [test for test in now.red if test in named]
    if _ABOUT_THE_SUITE.search(request.lower()):
        return now.red
    subjects = {PurePosixPath(path).stem for path in changed}

    def concerns(test: str) -> bool:
        own = set(re.findall(r"[a-z0-9]+", function_of(test).lower())) - {"test"}
        is_mentioned = bool(own) and own <= words
        untouched = not mended_some and subject_of(test) in subjects and not any(now.tests.values())
        return (is_mentioned and task.kind in (Kind.FIX, Kind.CREATE)) or untouched

    return [test for test in now.red if concerns(test)]


def _file(test: str) -> str:
    return test.partition("::")[0].rpartition("/")[2]
