"""Checks a request's examples, and reports on each as a test.

Usage: run_examples.py '[[FILE, MODULE, CALL, VALUE], ...]'
"""

import ast
import importlib
import json
import math
import os
import sys


def main() -> int:
    cases = json.loads(sys.argv.pop(1))  # the code under test must not take them for its own arguments
    sys.path[:1] = [os.getcwd(), os.path.abspath("src")]
    failures = 0
    for number, (file, module, call, value) in enumerate(cases, 1):
        problem = problem_with(module, call, value)
        record({"file": file, "name": f"example_{number}", "state": "failed" if problem else "passed"})
        if problem:
            failures += 1
            sys.stdout.write(f"\nFAILED {file}::example_{number} - {problem}\n")
    return 1 if failures else 0


def record(entry: dict[str, str]) -> None:
    with open(os.path.join(os.environ["CLI_ENGINEER_REPORTS"], "cases.jsonl"), "a") as report:
        report.write(json.dumps(entry) + "\n")


def problem_with(module: str, call: str, value: str) -> str:
    """Empty if the call gives the value."""
    try:
        actual = eval(call, vars(importlib.import_module(module)))
    except (Exception, SystemExit) as error:
        return f"{call} raised {error!r}, but should give {value}"
    if is_close(actual, ast.literal_eval(value)):
        return ""
    return f"{call} gave {actual!r}, but should give {value}"


def is_close(actual: object, expected: object) -> bool:
    """Equal, apart from rounding errors in floats."""
    if isinstance(expected, float) and isinstance(actual, (int, float)):
        return math.isclose(actual, expected, rel_tol=1e-6, abs_tol=1e-9)
    if isinstance(expected, (list, tuple)) and isinstance(actual, type(expected)):
        return len(actual) == len(expected) and all(map(is_close, actual, expected))
    return bool(actual == expected)


if __name__ == "__main__":
    sys.exit(main())
