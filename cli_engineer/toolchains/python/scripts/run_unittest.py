"""Runs a module or a script as Python would, and records the result of each test that unittest runs meanwhile.

Usage: run_unittest.py -m unittest ...    or    run_unittest.py manage.py test ...
"""

from __future__ import annotations

import json
import os
import runpy
import sys
import unittest
from typing import Any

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
        for method, state in STATES.items():
            record_calls(method, state, report)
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


def record_calls(method: str, state: str, report: Any) -> None:
    original = getattr(unittest.TextTestResult, method)

    def recording(result: Any, test: Any, *details: Any) -> Any:
        is_a_passing_subtest = method == "addSubTest" and details[-1] is None
        if not is_a_passing_subtest:
            report.write(json.dumps(entry(getattr(test, "test_case", test), state)) + "\n")
        return original(result, test, *details)

    setattr(unittest.TextTestResult, method, recording)


def entry(test: Any, state: str) -> dict[str, str]:
    kind = type(test)
    if kind.__module__ == "unittest.loader":  # it stands for a module that could not be imported
        file = file_of_unloaded(test._testMethodName)
        return {"file": file, "name": "", "state": "unloaded" if state == "failed" else state}
    if kind.__module__ in ("doctest", "unittest.suite", "unittest.case"):
        return {"file": "", "name": test.id(), "state": state}
    return {"file": file_of(test), "name": f"{kind.__name__}::{test._testMethodName}", "state": state}


def file_of(test: Any) -> str:
    return os.path.join(START, getattr(sys.modules.get(type(test).__module__), "__file__", ""))


def file_of_unloaded(module: str) -> str:
    candidates = [os.path.join(START, folder, module.replace(".", "/") + ".py") for folder in sys.path]
    return next(filter(os.path.isfile, candidates), module)


def leave_out_other_files() -> None:
    add = unittest.BaseTestSuite.addTest

    def add_if_wanted(suite: Any, test: Any) -> None:
        is_another_files = isinstance(test, unittest.TestCase) and file_of(test) not in WANTED
        if not is_another_files or type(test).__module__ == "unittest.loader":
            add(suite, test)

    unittest.BaseTestSuite.addTest = add_if_wanted  # type: ignore[assignment]


if __name__ == "__main__":
    main()
