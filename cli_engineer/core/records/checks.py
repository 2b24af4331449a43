"""The commands that are run on a project: checks and their results, and the way to set it up and start it."""

from collections.abc import Collection
from enum import StrEnum
from typing import Literal
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator

from cli_engineer.core.records.base import Record
from cli_engineer.core.text import listed

PORT = "$PORT"
"""Stands for a free port. The command gets it as a variable."""
THIS_MACHINE = ("127.0.0.1", "localhost", "0.0.0.0", "::1")
ROOT_URL = f"http://127.0.0.1:{PORT}/"

_PORT_FOR_PEOPLE = "8000"


class Source(StrEnum):
    """Who chose a check."""

    USER = "user"
    """It was given with `--check`."""
    PROJECT = "project"
    """It is the project's own test command."""
    REQUEST = "request"
    """It runs the examples that the request holds."""
    MODEL = "model"
    """The plan named it."""
    GATE = "gate"
    """It is the project's own linter, formatter check, type checker or build."""
    MANIFEST = "manifest"
    """It installs a project, or builds or tests a new one, as its manifest implies."""
    START = "start"
    """It starts the project."""
    SCENARIO = "scenario"
    """It runs the scenarios, which use the running program from outside."""


class Phase(StrEnum):
    """Why a check is being run."""

    BASELINE = "baseline"
    """To see how it stands before the run has changed anything."""
    INSTALL = "install"
    """To give a project the packages that it declares."""
    NEAREST = "nearest"
    """To try the tests nearest to the change before all of a slow suite."""
    CHECK = "check"
    """To judge the files after an iteration's last edit."""
    RERUN = "rerun"
    """To see whether a new failure happens again."""
    RUNS = "runs"
    """To see that the project can be installed and started."""
    CONTROL = "control"
    """To see that it passes in a scratch copy too, and which of the changed lines it runs."""
    WITHOUT_THE_CODE = "without_the_code"
    """To see whether the new tests fail on the old code."""
    MUTANT = "break"
    """To see whether it kills a mutant."""
    REPRODUCTION = "reproduction"
    """To see a fault that an audit reports."""
    REPRODUCTION_BEFORE = "reproduction_before"
    """To see whether the old code has that fault too."""
    DRAFT = "draft"
    """To see whether a small model's draft is worth applying."""
    ANSWERS = "answers"
    """To collect what a small model's code gives for calls like the request's examples."""
    SECOND_ATTEMPT = "second_attempt"
    """To see whether a fresh draft of that code gives the same."""

    @property
    def words(self) -> str:
        return self.replace("_", " ")

    @property
    def span_name(self) -> str:
        return self.replace("_", "-")


class Outcome(StrEnum):
    """How a check came out."""

    PASSED = "passed"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANNOT_START = "cannot_start"
    NO_TESTS = "no_tests"
    NOT_ALLOWED = "not_allowed"
    """It needed an approval that it did not get."""
    PROVES_NOTHING = "proves_nothing"
    """It also passes without the run's code."""
    ALREADY_FAILING = "already_failing"
    """It fails only where it failed before the run, and that was not the task."""
    UNCONFIRMED = "unconfirmed"
    """A small model's code meets the request's examples, but no second attempt gave the same answers beyond them."""

    @property
    def words(self) -> str:
        return self.replace("_", " ")


class Check(Record):
    """A shell command that exits with 0 if the work is right."""

    command: str
    source: Source
    title: str = ""
    """Shown in place of a command that would mean nothing to a reader."""
    folder: str = ""
    """The package that it runs in, if that is not the whole project."""
    files: tuple[str, ...] = ()
    """If there are any, the runner is asked for these test files alone."""
    scenarios: str = ""
    """A hash of the scenarios that it runs, since those are not among the project's files."""

    def __str__(self) -> str:
        name = self.title or self.command
        if self.files:
            name += f" (only {listed(self.files, 2)})"
        return f"{name} (in {self.folder})" if self.folder else name


class Failure(Record):
    """One way in which a test failed. A test with subtests can have several."""

    kind: str = ""
    """The name of the exception. It is empty for a plain assertion, and where the runner does not say."""
    line: int = 0
    """How far the test got in its own file, or 0 if that is not known."""
    subtest: str = ""
    message: str = ""
    in_set_up: bool = False
    """Whether it was a fixture, a hook or the loading of the file that failed, so that the test never began."""


class Scenario(Record):
    """How one scenario ended, and what its user would then have seen."""

    name: str
    status: Literal["passed", "failed"]
    picture: str = ""
    """A PNG of its page, relative to the run's folder."""
    transcript: str = ""
    """Its commands, with what they printed."""


class CheckResult(Record):
    """What came of running a check once."""

    check: Check
    outcome: Outcome
    output: str = ""
    seconds: float = 0
    would_take: float = 0
    """For a suite that ran out of time with thousands of tests to go, the seconds that all of it would need."""
    tests: dict[str, bool] = {}
    """Whether each test passed, by its name. Empty if the runner does not say."""
    failures: dict[str, tuple[Failure, ...]] = {}
    """How each of the red ones failed."""
    skipped: tuple[str, ...] = ()
    """The runner knows of these, and was told to leave them out."""
    reasons: dict[str, str] = {}
    """Why each of those was left out, where the runner says."""
    unreached: tuple[str, ...] = ()
    """The runner meant to run these, and ended before it had a result for them."""
    unloaded: tuple[str, ...] = ()
    """The files and packages whose tests could not even be loaded. Each is also in `tests`, as one that failed."""
    complaints: tuple[str, ...] = ()
    """If it failed without naming a test, the lines of its output that point at a file."""
    marks: tuple[int, ...] = ()
    """Its coverage: the numbers of the marks in instrumented code that it reached."""
    marks_by_test: dict[str, tuple[int, ...]] = {}
    """The same by who reached them: a test function or file, `*` for any test, or nothing if that is not known."""
    marks_in_subprocesses: tuple[int, ...] = ()
    refused_hosts: tuple[str, ...] = ()
    """For an install, those that it asked for and may not reach."""
    scenarios: tuple[Scenario, ...] = ()

    @property
    def red(self) -> list[str]:
        """The tests that failed."""
        return [name for name, passed in self.tests.items() if not passed]

    @property
    def green(self) -> list[str]:
        """The tests that passed."""
        return [name for name, passed in self.tests.items() if passed]

    def who_reached(self, marks: Collection[int]) -> set[str]:
        wanted = set(marks)
        return {test for test, reached in self.marks_by_test.items() if not wanted.isdisjoint(reached)}

    @property
    def blocks(self) -> bool:
        """Whether this result keeps the work from being ready."""
        if self.outcome is Outcome.CANNOT_START:
            return self.check.source in (Source.USER, Source.REQUEST)
        return self.outcome in (Outcome.FAILED, Outcome.TIMED_OUT)


class Start(Record):
    """The command that starts a project."""

    model_config = ConfigDict(str_strip_whitespace=True, extra="forbid")

    command: str = Field(min_length=1)
    url: str | None = None
    """Where a service answers. Without one, the command has to exit with 0."""

    @field_validator("url")
    @classmethod
    def _is_on_this_machine(cls, url: str | None) -> str | None:
        if not url:
            return None
        url = url.replace("${PORT}", PORT)
        if url.startswith("/"):
            return ROOT_URL + url[1:]
        parts = urlsplit(url.replace(PORT, _PORT_FOR_PEOPLE))
        if parts.scheme != "http" or parts.hostname not in THIS_MACHINE or parts.port is None:
            raise ValueError(f"must be on this machine, as {ROOT_URL} is")
        return url


class Recipe(Record):
    """What a new project's owner types in its folder."""

    setup: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    start: Start | None = None

    @property
    def commands(self) -> list[str]:
        """A service does not return, so it comes last."""
        if self.start is None:
            return [*self.setup, *self.tests]
        needs_a_port = "PORT" in f"{self.start.command} {self.start.url}"
        port = [f"export PORT={_PORT_FOR_PEOPLE}"] if needs_a_port else []
        return [*self.setup, *self.tests, *port, self.start.command]

    @property
    def address(self) -> str | None:
        """Where the service answers after those commands."""
        if self.start is None or self.start.url is None:
            return None
        return self.start.url.replace(PORT, _PORT_FOR_PEOPLE)


class Page(Record):
    """A page that was loaded in a browser."""

    path: str
    """As in its address, such as `/about.html`."""
    picture: str
    """A PNG of it, relative to the run's folder."""
    has_controls: bool = False
    """Whether there is anything to click or to fill in, beside links."""
