"""Results from pytest, which writes JUnit's XML, and from unittest, which is started through a script of ours."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from cli_engineer.core.text import joined
from cli_engineer.toolchains.reports import Case, JUnitTest, Recording, Report, State, is_one_command, read_junit

SCRIPTS = Path(__file__).with_name("scripts")

_STARTS_UNITTEST = re.compile(r"(python3?) (-m unittest\b|\S*manage\.py test\b|\S*test\w*\.py( |$))")
_STARTS_PYTEST = re.compile(r"(python3? -m )?pytest\b")


def variables(recording: Recording, inherited: Mapping[str, str]) -> dict[str, str]:
    options = ["--continue-on-collection-errors", f"--junitxml={recording.reports / 'pytest.xml'}"]
    changed = {"PYTEST_ADDOPTS": joined([inherited.get("PYTEST_ADDOPTS", ""), shlex.join(options)], " ")}
    if recording.only_tests:
        changed["PYTHONPATH"] = joined([inherited.get("PYTHONPATH", ""), str(SCRIPTS)], ":")  # for coverage marks
    return changed


def command(recording: Recording, given: str) -> str:
    if not is_one_command(given):
        return given
    if found := _STARTS_UNITTEST.match(given):
        return f"{found[1]} {shlex.quote(str(SCRIPTS / 'run_unittest.py'))} {given[found.start(2) :]}"
    if _STARTS_PYTEST.match(given):
        return joined([given, shlex.join(file for file in recording.files if file.endswith(".py"))], " ")
    return given


def read(recording: Recording) -> Report:
    return Report(read_junit(recording.reports / "pytest.xml", lambda test: _from_pytest(recording, test)))


def _from_pytest(recording: Recording, test: JUnitTest) -> Case:
    """The report has `tests.test_calc.TestAdd` where pytest's own name has `tests/test_calc.py::TestAdd`."""
    is_a_whole_file = not test.class_name
    file, classes = _file_and_classes(recording, test.class_name or test.name)
    if is_a_whole_file:
        return recording.case(file, "", State.UNLOADED if test.state is State.FAILED else test.state)
    return recording.case(file, "::".join([*classes, test.name]), test.state)


def _file_and_classes(recording: Recording, dotted: str) -> tuple[Path, list[str]]:
    parts = dotted.split(".")
    for start in (recording.folder, recording.root):  # pytest counts from the folder that holds its settings
        for length in range(len(parts), 0, -1):
            file = start / f"{'/'.join(parts[:length])}.py"
            if file.is_file():
                return file, parts[length:]
    return recording.folder / dotted, []
