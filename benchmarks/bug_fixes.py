"""Bug fixes as exercises, read from a copy of QuixBugs: small Python programs that each have one wrong line.

The project that a contestant gets has the program and half of its cases as tests, of which at least one fails.
The other half is hidden.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from exercise import Exercise

SECONDS_A_CALL = 2
PRINT_THE_ANSWER = """import inspect
from {name} import {name}
answer = {call}
is_lazy = inspect.isgenerator(answer)
print(is_lazy, repr(list(answer) if is_lazy else answer))
"""
# Several of the bugs are endless loops.
CONFTEST = f"""import signal

import pytest


@pytest.fixture(autouse=True)
def time_limit():
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("No answer in time.", pytrace=False))
    signal.alarm({SECONDS_A_CALL})
    yield
    signal.alarm(0)
"""


class Case(NamedTuple):
    """One assertion about a program, and whether its bug breaks it."""

    assertion: str
    fails: bool


def holds_bug_fixes(folder: Path) -> bool:
    return (folder / "json_testcases").is_dir()


def load_bug_fixes(folder: Path) -> list[Exercise]:
    """The programs whose cases are plain data."""
    names = sorted(file.stem for file in (folder / "json_testcases").glob("*.json"))
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(lambda name: _exercise(folder, name), names))


def _exercise(folder: Path, name: str) -> Exercise:
    cases = _cases(folder, name)
    failing = [case for case in cases if case.fails]
    passing = [case for case in cases if not case.fails]
    shown = [case for case in cases if case in failing[::2] + passing[::2]]
    program = f"{name}.py"
    tests = f"test_{name}.py"
    return Exercise(
        id=name,
        request=f"A test fails. Fix the bug in {program}.",
        solution=[program],
        starter={
            program: (folder / "python_programs" / program).read_bytes(),
            tests: _test_file(name, shown),
            "conftest.py": CONFTEST.encode(),
        },
        hidden={tests: _test_file(name, cases)},
        command="python -m pytest -q",
    )


def _cases(folder: Path, name: str) -> list[Case]:
    """The right answers are those of the corrected program. A case that is too slow even for that is left out."""
    cases = []
    for line in (folder / "json_testcases" / f"{name}.json").read_text().splitlines():
        arguments, _ = json.loads(line)
        call = f"{name}({', '.join(map(repr, arguments))})"
        if right := _answer(folder / "correct_python_programs", name, call):
            is_lazy, _, value = right.partition(" ")
            assertion = f"assert list({call}) == {value}" if is_lazy == "True" else f"assert {call} == {value}"
            cases.append(Case(assertion, fails=_answer(folder / "python_programs", name, call) != right))
    return cases


def _answer(programs: Path, name: str, call: str) -> str:
    """Empty if the call fails or does not end."""
    command = [sys.executable, "-B", "-c", PRINT_THE_ANSWER.format(name=name, call=call)]
    try:
        return subprocess.run(
            command, cwd=programs, capture_output=True, text=True, timeout=SECONDS_A_CALL
        ).stdout.strip()
    except subprocess.TimeoutExpired:
        return ""


def _test_file(name: str, cases: list[Case]) -> bytes:
    tests = [f"def test_{number}():\n    {case.assertion}\n" for number, case in enumerate(cases, 1)]
    return "\n\n".join([f"from {name} import {name}\n", *tests]).encode()
