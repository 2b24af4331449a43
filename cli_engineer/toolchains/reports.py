"""Test results as runners report them, and readers for the formats that several ecosystems share.

A test is named `path::name` wherever its file is known, with the path taken from the project's root.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from cli_engineer.core.records.checks import Failure
from cli_engineer.core.storage import write_atomically
from cli_engineer.core.text import joined, printable

_TAP_PLAN = re.compile(r"^1\.\.(\d+)$", re.MULTILINE)
_TAP_RESULT = re.compile(r"^(not )?ok \d+ (?:- )?(.+?)( # (?i:skip|todo).*)?$((?:\n[ #].*)*)", re.MULTILINE)
_AVAS_SEPARATOR = " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} "
_SHELL_SYNTAX = re.compile(r"[|;&<>`\n]")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")

_EXCEPTION = re.compile(r"\A\W*([\w.:$]*(?:Error|Exception))\b")
_IS_AN_ASSERTION = re.compile(r"[^\n]{0,80}(assert|expect(ation|\()|ComparisonFailure)", re.IGNORECASE)

_WRAPPER = """#!/bin/sh
case "${variable}" in
  *{value}*) ;;
  *) [ -n "$CLI_ENGINEER_IN_RUNNER" ] || export {variable}="${{{variable}:+${variable}{gap}}}"{value} ;;
esac
exec "$(PATH={path}; command -v {name})" "$@"
"""


class State(StrEnum):
    """How a test came out."""

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    COLLECTED = "collected"
    """The runner means to run it. If no other entry follows, it never got that far."""
    UNLOADED = "unloaded"
    """This is no test, but a file or package whose tests could not be loaded."""


class Case(NamedTuple):
    """One entry of a report."""

    name: str
    state: State
    detail: Failure = Failure()
    """How it failed or, in its message, why it was skipped."""


class JUnitTest(NamedTuple):
    """One entry of a report in JUnit's XML, where each runner fills the fields in its own way."""

    file: str
    class_name: str
    name: str
    state: State
    text: str


class Launch(NamedTuple):
    """How a script has started its runner."""

    command: str
    variables: dict[str, str]
    can_stay: bool
    """Whether the runner can stay loaded from one mutant to the next, as `mutation/resident.py` describes."""


class Mark(NamedTuple):
    """One arrival at a mark in instrumented code."""

    number: int
    test: str
    """A test function or a test file, `*` for any test once all are loaded, or nothing if that is not known."""
    in_a_subprocess: bool


@dataclass(frozen=True)
class Report:
    """What a toolchain has read of one run."""

    cases: Iterable[Case] = ()
    log: str = ""
    """The output for people to read, if asking for a report took it away from the terminal."""
    can_go_on: bool = False
    """Whether the runner ended early, and can be started again with the `tests` that it did not reach."""
    launch: Launch | None = None
    """If the command has started just one runner, through a script that may do much else."""


@dataclass(frozen=True, kw_only=True)
class Recording:
    """One run of a check whose results are wanted test by test."""

    root: Path
    """The project, or a scratch copy of it."""
    seen_at: Path
    """The path that `root` has for the runner."""
    folder: Path
    """The package in `root` where the command runs."""
    reports: Path
    """A new, empty folder for the runner to report into."""
    began: float
    """When that folder was made, by the file system's clock."""
    files: tuple[str, ...] = ()
    """The only test files that are wanted, relative to `folder`. A runner that cannot be told so runs them all."""
    tests: tuple[str, ...] = ()
    """The only test functions that are wanted, in this order. A runner that cannot be told so runs their files."""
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
        full = self.folder / file
        return os.path.relpath(full, self.root if full.is_relative_to(self.root) else self.seen_at)

    def case(self, file: str | Path, name: str, state: State, text: str = "", **known: object) -> Case:
        """`text` is what the runner says about it. What is `known` of a Failure need not be read from that."""
        full_name = joined([self.path_of(file) if file else "", name], "::")
        if not text and not known:
            return Case(full_name, state)
        return Case(full_name, state, failure_in(text, Path(file).name).but(**known))

    def read_marks(self) -> Iterator[Mark]:
        """Each line of a mark's file has a test, with `+` in front if it has reached the mark through a subprocess."""
        for file in self.reports.glob("mark-*"):
            for line in set(file.read_text(errors="replace").splitlines()) or {""}:
                path, separator, name = line.removeprefix("+").partition("::")
                test = self.path_of(path) + separator + name if path.startswith("/") else path
                yield Mark(int(file.name.removeprefix("mark-")), test, line.startswith("+"))

    def text(self, report: str) -> str:
        file = self.reports / report
        return file.read_text(errors="replace") if file.is_file() else ""


def failure_in(text: str, test_file: str = "") -> Failure:
    """Reads an exception and its stack, in the usual order that has the test's own frame last."""
    text = printable(text).strip()
    exception = _EXCEPTION.match(text)
    kind = exception[1] if exception and not _IS_AN_ASSERTION.match(text) else ""
    lines = re.findall(rf"(?<![\w.-]){re.escape(test_file)}:(\d+)", text) if test_file else []
    return Failure(kind=kind, line=int(lines[-1]) if lines else 0, message=text)


def always_adding(
    recording: Recording, inherited: Mapping[str, str], variable: str, value: str, gap: str, programs: Iterable[str]
) -> dict[str, str]:
    """Variables by which these programs find `value` at the end of `variable`, even if a script has replaced that.

    Each program gets a wrapper at the front of PATH, which puts the value back.
    """
    wrappers = recording.reports / "bin"
    path = inherited.get("PATH", os.defpath).removeprefix(f"{wrappers}{os.pathsep}")
    for name in programs:
        if shutil.which(name, path=path):
            script = _WRAPPER.format(
                variable=variable, value=shlex.quote(value), gap=gap, path=shlex.quote(path), name=name
            )
            write_atomically(wrappers / name, os.fsencode(script), 0o755, durably=False)
    return {variable: joined([inherited.get(variable, ""), value], gap), "PATH": f"{wrappers}{os.pathsep}{path}"}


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
    """What our own reporters write to `cases.jsonl`: a line with the arguments of `Recording.case` for each test."""
    for entry in map(json_object, recording.text("cases.jsonl").split("\n")):
        if entry:
            yield recording.case(**entry | {"state": State(entry["state"])})


def read_junit(file: Path, as_case: Callable[[JUnitTest], Case]) -> Iterator[Case]:
    """A runner that was cut off leaves no report, or half of one."""
    with suppress(OSError, ElementTree.ParseError):
        for test in ElementTree.parse(file).iter("testcase"):
            names = (test.get("file", ""), test.get("classname", ""), test.get("name", ""))
            yield as_case(JUnitTest(*names, _junit_state(test), _junit_text(test)))


def read_tap(output: str) -> Iterator[Case]:
    """The Test Anything Protocol, which is written to standard output."""
    planned = sum(map(int, _TAP_PLAN.findall(output)))
    results = _TAP_RESULT.findall(output) if planned else []
    for failed, name, directive, diagnosis in results:
        name = name.replace(_AVAS_SEPARATOR, "::")
        if directive:
            yield Case(name, State.SKIPPED, Failure(message=directive.removeprefix(" # ")))
        elif failed:
            yield Case(name, State.FAILED, Failure(message=diagnosis.strip()))
        else:
            yield Case(name, State.PASSED)
    results_without_a_name = len(re.findall(r"^(?:not )?ok(?: \d+)?$", output, re.MULTILINE))
    if results and len(results) + results_without_a_name < planned:
        yield Case(f"the tests after {results[-1][1]}", State.COLLECTED)


def _junit_state(test: ElementTree.Element) -> State:
    tags = {child.tag for child in test}
    if tags & {"failure", "error"}:
        return State.FAILED
    if test.get("status") == "notrun" and "SKIP_" not in _junit_text(test):  # CTest could not find its program
        return State.COLLECTED
    if "skipped" in tags or test.get("status") == "disabled":
        return State.SKIPPED
    return State.PASSED


def _junit_text(test: ElementTree.Element) -> str:
    details = [child for child in test if child.tag in ("failure", "error", "skipped")]
    if test.get("status") == "fail":  # CTest has nothing but the output
        details += test.findall("system-out")
    return joined([(detail.text or "").strip() or detail.get("message", "") for detail in details])
