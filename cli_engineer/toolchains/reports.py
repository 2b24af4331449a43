"""Test results as runners report them, and readers for the formats that several ecosystems share.

A test is named `path::name` wherever its file is known, with the path taken from the project's root.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

_TAP_PLAN = re.compile(r"^1\.\.\d+$", re.MULTILINE)
_TAP_RESULT = re.compile(r"^(not )?ok \d+ (?:- )?(.+?)( # (?i:skip|todo).*)?$", re.MULTILINE)
_AVAS_SEPARATOR = " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} "
_SHELL_SYNTAX = re.compile(r"[|;&<>`\n]")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")


class State(StrEnum):
    """How a test came out."""

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    UNLOADED = "unloaded"
    """This is no test, but a file or package whose tests could not be loaded."""


class Case(NamedTuple):
    """One entry of a report."""

    name: str
    state: State


class JUnitTest(NamedTuple):
    """One entry of a report in JUnit's XML, where each runner fills the fields in its own way."""

    file: str
    class_name: str
    name: str
    state: State


@dataclass(frozen=True)
class Report:
    """What a toolchain has read of one run."""

    cases: Iterable[Case] = ()
    log: str = ""
    """The output for people to read, if asking for a report took it away from the terminal."""


@dataclass(frozen=True, kw_only=True)
class Recording:
    """One run of a check whose results are wanted test by test."""

    root: Path
    """The project, or a scratch copy of it."""
    folder: Path
    """The package in it where the command runs."""
    reports: Path
    """A new, empty folder for the runner to report into."""
    began: float
    """When that folder was made, by the file system's clock."""
    files: tuple[str, ...] = ()
    """The only test files that are wanted, relative to `folder`. A runner that cannot be told so runs them all."""
    only_tests: bool = False
    """Whether a linter that the test script also starts may be passed over."""

    @property
    def variables(self) -> dict[str, str]:
        """The same, for our scripts inside the runner."""
        return {
            "CLI_ENGINEER_REPORTS": str(self.reports),
            "CLI_ENGINEER_TEST_FILES": json.dumps(self.files),
            "CLI_ENGINEER_ONLY_TESTS": "1" if self.only_tests else "",
        }

    def path_of(self, file: str | Path) -> str:
        """The path from the root, for one that is absolute or relative to `folder`."""
        return os.path.relpath(self.folder / file, self.root)

    def case(self, file: str | Path, name: str, state: State) -> Case:
        parts = [self.path_of(file) if file else "", name]
        return Case("::".join(filter(None, parts)), state)

    def text(self, report: str) -> str:
        file = self.reports / report
        return file.read_text(errors="replace") if file.is_file() else ""


def is_one_command(command: str) -> bool:
    """Whether options can be added at its end, as they cannot after a pipe."""
    return not _SHELL_SYNTAX.search(_QUOTED.sub("", command))


def json_object(line: str) -> dict[str, Any]:
    """Empty for a line of plain text, which runners mix into their JSON."""
    with suppress(ValueError):
        if line.startswith("{"):
            return dict(json.loads(line))
    return {}


def read_lines(recording: Recording) -> Iterator[Case]:
    """What our own reporters write to `cases.jsonl`: a line with `file`, `name` and `state` for each test."""
    for entry in map(json_object, recording.text("cases.jsonl").split("\n")):
        if entry:
            yield recording.case(entry["file"], entry["name"], State(entry["state"]))


def read_junit(file: Path, as_case: Callable[[JUnitTest], Case]) -> Iterator[Case]:
    """A runner that was cut off leaves no report, or half of one."""
    with suppress(OSError, ElementTree.ParseError):
        for test in ElementTree.parse(file).iter("testcase"):
            class_name = test.get("classname", "")
            yield as_case(JUnitTest(test.get("file", ""), class_name, test.get("name", ""), _junit_state(test)))


def read_tap(output: str) -> Iterator[Case]:
    """The Test Anything Protocol, which is written to standard output."""
    if not _TAP_PLAN.search(output):
        return
    for failed, name, directive in _TAP_RESULT.findall(output):
        state = State.FAILED if failed else State.PASSED
        yield Case(name.replace(_AVAS_SEPARATOR, "::"), State.SKIPPED if directive else state)


def _junit_state(test: ElementTree.Element) -> State:
    tags = {child.tag for child in test}
    if tags & {"failure", "error"}:
        return State.FAILED
    if "skipped" in tags or test.get("status") == "disabled":
        return State.SKIPPED
    return State.PASSED
