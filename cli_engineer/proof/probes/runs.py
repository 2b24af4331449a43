"""Does the project start, answer and load in a browser, and does a new one install from its own manifest?"""

import tempfile
import time
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cli_engineer.core.bus import Span
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Page, Recipe, Source, Start
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.text import fingerprint, listed
from cli_engineer.errors import Refusal
from cli_engineer.proof.app import verdicts
from cli_engineer.proof.app.installing import as_a_check, as_typed, setup_of, typed_at_the_root, undeclared_packages
from cli_engineer.proof.app.observation import Observation
from cli_engineer.proof.app.starting import Opening, is_served, known_start, observe, opening_of
from cli_engineer.proof.change import Part
from cli_engineer.proof.checks.discovery import is_the_same_suite, project_checks
from cli_engineer.proof.checks.runner import missing_program
from cli_engineer.proof.checks.scenarios import keep_a_picture
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.prepare.outcome import Setback
from cli_engineer.workspace.commands.environment import Place
from cli_engineer.workspace.copies import ProjectCopy, Purpose
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_run_folder


class Installs:
    """Reports why a project does not have its packages, and what else there is to know of its environment."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        preparation = inquiry.lab.preparation
        for setback in preparation.setbacks:
            inquiry.further_results += filter(None, [setback.result])
            if setback.result and inquiry.change.workspace.from_scratch:
                yield verdicts.on_setup(setback.result)
            else:
                check = str(setback.result.check) if setback.result else None
                yield Finding(kind=About.NOT_RUN, weight=_weight_of(setback, inquiry), message=setback.why, check=check)
        yield from (Finding(kind=About.CHECK, weight=Weight.NOTE, message=note) for note in preparation.notes)


def _weight_of(setback: Setback, inquiry: Inquiry) -> Weight:
    """A run's writer can mend a manifest that it has broken."""
    if setback.is_the_changes_fault and inquiry.intent.request is not None:
        return Weight.BLOCKS
    if not setback.is_decisive:
        return Weight.NOTE
    return Weight.UNKNOWN if inquiry.is_held_up else Weight.DOUBTS


class Runs:
    """An existing project is started with the packages that it has, if the way is known or its pages have changed."""

    def examine(self, inquiry: Inquiry) -> list[Finding]:
        change = inquiry.change
        project = change.workspace
        if project.from_scratch:
            return _NewProject(inquiry).findings()
        served = [edit.path for edit in change.edits if edit.part is not Part.TEST and is_served(edit.path, project)]
        if not served and not change.changes_code:
            return []
        if start := inquiry.intent.start:
            return _existing_project(inquiry, opening_of(project, start) or Opening(start), Weight.DOUBTS)
        known = known_start(project)
        opening = opening_of(project, known) if known or served else None
        if opening and (known or not opening.start.command.endswith("--help")):
            return _existing_project(inquiry, opening, Weight.NOTE)
        message = f"The program was not started to see {listed(served, 2)} at work, as the way to do so is not known."
        return [verdicts.untried(message).but(weight=Weight.NOTE)] if served else []


class _NewProject:
    """Does in a clean copy what the owner will be told to do, and stops at the first thing that does not work."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._project = inquiry.change.workspace
        self._setup = setup_of(self._project)
        self._opening = opening_of(self._project, inquiry.intent.start)
        self._suites = [
            suite
            for package in ("", *inquiry.packages)
            for suite in project_checks(self._project, package)
            if self._outcome_in_place(suite) not in (None, Outcome.NO_TESTS)
        ]
        self._done: list[str] = []

    def findings(self) -> list[Finding]:
        inquiry = self._inquiry
        inquiry.recipe = Recipe(
            setup=tuple(typed_at_the_root(setup.typed, setup.folder) for setup in self._setup),
            tests=tuple(typed_at_the_root(as_typed(suite, self._project), suite.folder) for suite in self._suites),
            start=self._opening.start if self._opening else None,
        )
        if inquiry.lab.preparation.hindrance:
            return []
        with tempfile.TemporaryDirectory(dir=inquiry.lab.runner.shell.temp, ignore_cleanup_errors=True) as parent:
            place = Place(Path(parent, self._project.root.name), is_clean=True)
            place.root.mkdir()
            ProjectCopy(self._project, place.root, Purpose.CLEAN, written=inquiry.change.new_files)
            findings = (
                self._set_up(place)
                or list(undeclared_packages(Workspace(place.root)))
                or self._start(place)
                or self._test(place)
            )
        return [*findings, *_holds(self._done, "in a clean copy, ")]

    def _set_up(self, place: Place) -> list[Finding]:
        for setup in (setup for setup in self._setup if setup.command):
            if failure := self._run(as_a_check(setup), place, offline=not setup.downloads):
                return failure
            if setup.is_worth_telling:
                self._done.append(f"`{typed_at_the_root(setup.typed, setup.folder)}` works")
        return []

    def _start(self, place: Place) -> list[Finding]:
        """This comes before the tests, which may leave behind a file that it needs."""
        if self._opening is None:
            return []
        start = _OneStart(self._inquiry, self._opening, place, any(setup.downloads for setup in self._setup))
        start.put_on_record()
        self._done += start.successes
        if start.successes:
            _trace_the_start(self._inquiry, self._opening)
        if self._inquiry.recipe and start.answered_at:
            served = Start(command=self._opening.start.command, url=start.answered_at)
            self._inquiry.recipe = self._inquiry.recipe.but(start=served)
        return start.faults

    def _test(self, place: Place) -> list[Finding]:
        for suite in (suite for suite in self._suites if self._outcome_in_place(suite) is Outcome.PASSED):
            command = as_typed(suite, self._project)
            check = suite.but(command=command, source=Source.MANIFEST, title=f"{command}, in a clean copy")
            if failure := self._run(check, place, offline=True):
                return failure
        return []

    def _run(self, check: Check, place: Place, offline: bool) -> list[Finding]:
        executor = self._inquiry.lab
        result = executor.run_uncached(check, lambda span: executor.runner.run(span, check, place, offline=offline))
        if result.outcome is Outcome.PASSED:
            return []
        self._inquiry.further_results.append(result)
        return [verdicts.on_setup(result)]

    def _outcome_in_place(self, suite: Check) -> Outcome | None:
        for comparison in self._inquiry.comparisons:
            if comparison.check.folder == suite.folder and is_the_same_suite(comparison.check.command, suite.command):
                return comparison.now.outcome
        return None


def _existing_project(inquiry: Inquiry, opening: Opening, if_untried: Weight) -> list[Finding]:
    """It may need a database or a key that is not here, so a fault blocks only if the old code does not have it."""
    start = _OneStart(inquiry, opening, inquiry.lab.place_holding({}), installs_programs=False)
    if start.lacks_its_program and is_run_folder(inquiry.change.workspace.root.parent):
        return _NewProject(inquiry).findings()  # which installs it, as the run that built it did
    start.put_on_record()
    if start.successes:
        _trace_the_start(inquiry, opening)
    faults = [fault if fault.blocks else fault.but(weight=if_untried) for fault in start.faults]
    if start.result.outcome is not Outcome.FAILED:
        return [*faults, *_holds(start.successes)]
    old = _OneStart(inquiry, opening, inquiry.lab.place_holding(inquiry.change.old_files), installs_programs=False)
    if old.result.outcome is not Outcome.FAILED:
        return faults
    old_faults = {fingerprint(fault.message) for fault in old.faults}
    excuse = "It did not work before the change either."
    return [
        fault
        if old.successes and fingerprint(fault.message) not in old_faults
        else fault.but(weight=if_untried, message=f"{fault.message} {excuse}")
        for fault in faults
    ]


def _trace_the_start(inquiry: Inquiry, opening: Opening) -> None:
    """A line that the start runs has been run. That is worth a second start only if the tests leave some line out."""
    if not any(comparison.now.green for comparison in inquiry.checks_and_scenarios) or not inquiry.uncovered:
        return
    executor = inquiry.lab
    place = executor.place_holding(inquiry.instrumented_files())
    check = Check(command=opening.start.command, source=Source.START)
    with executor.runner.recording(check, place, only_tests=False) as recording, suppress(Refusal):
        observe(executor.span, executor.runner, opening, place, recording)
        inquiry.reached_by_the_start = {mark.number for mark in recording.read_marks()}


class _OneStart:
    """Starts the project when it is made, and holds what came of that."""

    def __init__(self, inquiry: Inquiry, opening: Opening, place: Place, installs_programs: bool) -> None:
        self._inquiry = inquiry
        self._seen: Observation | None = None
        self._verdicts: list[Finding] = []
        check = Check(command=opening.start.command, source=Source.START)

        def run(span: Span) -> CheckResult:
            began = time.monotonic()
            try:
                self._seen = observe(span, inquiry.lab.runner, opening, place)
                self._verdicts = list(verdicts.on_start(opening, self._seen, installs_programs))
            except Refusal as refusal:
                self._verdicts = [verdicts.untried(f"`{check}` was not tried. {refusal}")]
            output = verdicts.details(self._seen) if self._seen else ""
            return CheckResult(check=check, outcome=self._outcome, output=output, seconds=time.monotonic() - began)

        self.result = inquiry.lab.run_uncached(check, run)

    @property
    def successes(self) -> list[str]:
        return [verdict.message for verdict in self._verdicts if verdict.weight is Weight.HOLDS]

    @property
    def faults(self) -> list[Finding]:
        check = str(self.result.check)
        return [verdict.but(check=check) for verdict in self._verdicts if verdict.weight is not Weight.HOLDS]

    @property
    def lacks_its_program(self) -> bool:
        return self.result.outcome is Outcome.CANNOT_START and bool(missing_program(self.result.output))

    @property
    def answered_at(self) -> str | None:
        return self._seen.url if self._seen else None

    def put_on_record(self) -> None:
        """Make its result and the pictures of its pages part of the proof."""
        self._inquiry.further_results.append(self.result)
        folder = self._inquiry.lab.run_folder
        for visit in self._seen.visits if self._seen else ():
            if folder and visit.png:
                picture = keep_a_picture(b64decode(visit.png), folder)
                self._inquiry.pages.append(Page(path=visit.path, picture=picture, has_controls=visit.has_controls))

    @property
    def _outcome(self) -> Outcome:
        weights = {verdict.weight for verdict in self._verdicts}
        if Weight.BLOCKS in weights:
            return Outcome.FAILED
        return Outcome.PASSED if Weight.HOLDS in weights else Outcome.CANNOT_START


def _holds(successes: list[str], opening: str = "") -> list[Finding]:
    return [Finding(kind=About.RUNS, weight=Weight.HOLDS, message=opening + ", ".join(successes))] if successes else []
