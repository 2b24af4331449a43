"""Runs a module or a script as Python would, and records the result of each test that unittest runs meanwhile.

Usage: run_unittest.py -m unittest ...    or    run_unittest.py manage.py test ...
"""

from __future__ import annotations

import json
import os
import re
import runpy
import sys
import traceback
import unittest
from collections.abc import Iterator
from typing import Any

from cli_engineer_marks import now_running

REPORT = os.path.join(os.environ["CLI_ENGINEER_REPORTS"], "cases.jsonl")
WANTED = [os.path.abspath(file) for file in json.loads(os.environ.get("CLI_ENGINEER_TEST_FILES", "[]"))]
START = os.getcwd()
STATES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def main() -> None:
    with open(REPORT, "a", buffering=1) as report:
        record_suites(report)
        if WANTED:
            leave_out_other_files()
        del sys.argv[0]
        if sys.argv[0] == "-m":
            del sys.argv[0]
            sys.path[0] = START
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
            runpy.run_path(sys.argv[0], run_name="__main__")


def record_suites(report: Any) -> None:
    """Every runner calls its suite with a result. Only the outermost is recorded, as a test may run one of its own."""
    call = unittest.BaseTestSuite.__call__

    def recording(suite: Any, result: Any, *more: Any, **options: Any) -> Any:
        unittest.BaseTestSuite.__call__ = call  # type: ignore[method-assign]
        Recorder(suite, report).listen_to(result)
        result.failfast = suite.failfast = False
        try:
            return call(suite, result, *more, **options)
        finally:
            unittest.BaseTestSuite.__call__ = recording  # type: ignore[method-assign, assignment]

    unittest.BaseTestSuite.__call__ = recording  # type: ignore[method-assign, assignment]


class Recorder:
    """Records the tests of one suite, and then their results."""

    def __init__(self, suite: Any, report: Any) -> None:
        self.report = report
        self.names = {test.id(): name_of(test) for test in tests_in(suite) if not stands_for_a_module(test)}
        for name in self.names.values():
            self.write({**name, "state": "collected"})

    def listen_to(self, result: Any) -> None:
        start_test, stop_test = result.startTest, result.stopTest

        def starting(test: Any) -> Any:
            now_running(name_of(test)["file"])
            return start_test(test)

        def stopping(test: Any) -> Any:
            now_running("*")  # what comes next may be the set-up of a whole class
            return stop_test(test)

        result.startTest, result.stopTest = starting, stopping
        for method, state in STATES.items():
            if hasattr(result, method):
                self.listen_to_calls(result, method, state)

    def listen_to_calls(self, result: Any, method: str, state: str) -> None:
        original = getattr(result, method)

        def recording(test: Any, *details: Any, **options: Any) -> Any:
            if method != "addSubTest":
                self.record(test, state, *details[:1])
            elif details[1] is not None:
                self.record(details[0], state, details[1])
            return original(test, *details, **options)

        setattr(result, method, recording)

    def record(self, test: Any, state: str, reason_or_error: Any = "") -> None:
        whole = getattr(test, "test_case", test)
        name = name_of(whole)
        details = details_of(reason_or_error, name["file"])
        if whole is not test:
            details["subtest"] = test.id()[len(whole.id()) :].strip()
        if stands_for_a_module(test):
            last_line = details["text"].splitlines()[-1:]
            self.write({**name, "state": "unloaded" if state == "failed" else state, "text": "".join(last_line)})
        elif held_up := self.held_up_by(test):
            for name in held_up:
                self.write({**name, "state": state, "in_set_up": True, **details})
        else:
            self.write({**name, "state": state, **details})

    def held_up_by(self, test: Any) -> list[dict[str, str]]:
        """A class or a module whose set-up fails gets one result, under a name such as `setUpClass (a.B)`."""
        found = re.fullmatch(r"setUp(?:Class|Module) \((.*)\)", test.id())
        return [name for test_id, name in self.names.items() if test_id.startswith(f"{found[1]}.")] if found else []

    def write(self, entry: dict[str, Any]) -> None:
        self.report.write(json.dumps(entry) + "\n")


def tests_in(suite: Any) -> Iterator[Any]:
    for member in suite:
        if isinstance(member, unittest.BaseTestSuite):
            yield from tests_in(member)
        elif isinstance(member, unittest.TestCase):
            yield member


def stands_for_a_module(test: Any) -> bool:
    """One that could not be imported."""
    return type(test).__module__ == "unittest.loader"


def name_of(test: Any) -> dict[str, str]:
    kind = type(test)
    if stands_for_a_module(test):
        return {"file": file_of_unloaded(test._testMethodName), "name": ""}
    if kind.__module__ in ("doctest", "unittest.suite", "unittest.case"):
        return {"file": "", "name": test.id()}
    return {"file": file_of(test), "name": f"{kind.__name__}::{test._testMethodName}"}


def details_of(reason_or_error: Any, file: str) -> dict[str, Any]:
    if not isinstance(reason_or_error, tuple):
        return {"text": str(reason_or_error)} if reason_or_error else {}
    kind, error, stack = reason_or_error
    lines = [line for frame, line in traceback.walk_tb(stack) if frame.f_code.co_filename == file]
    return {
        "kind": "" if issubclass(kind, AssertionError) else kind.__name__,
        "line": lines[0] or 0 if lines else 0,
        "text": "".join(traceback.format_exception_only(kind, error)).strip(),
    }


def file_of(test: Any) -> str:
    return os.path.join(START, getattr(sys.modules.get(type(test).__module__), "__file__", ""))


def file_of_unloaded(module: str) -> str:
    candidates = [os.path.join(START, folder, module.replace(".", "/") + ".py") for folder in sys.path]
    return next(filter(os.path.isfile, candidates), module)


def leave_out_other_files() -> None:
    add = unittest.BaseTestSuite.addTest

    def add_if_wanted(suite: Any, test: Any) -> None:
        is_another_files = isinstance(test, unittest.TestCase) and file_of(test) not in WANTED
        if not is_another_files or stands_for_a_module(test):
            add(suite, test)

    unittest.BaseTestSuite.addTest = add_if_wanted  # type: ignore[assignment]


if __name__ == "__main__":
    main()
