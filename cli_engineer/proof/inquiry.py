"""What the probes share while they examine one change. Each part is worked out when it is first needed."""

import re
from functools import cached_property

from cli_engineer.artifacts.scenarios import FOLDER_NAME
from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Page, Phase, Recipe, Source
from cli_engineer.core.records.files import Change, FileStates
from cli_engineer.core.records.lines import ChangedLine, Difference, MutantCounts
from cli_engineer.core.records.plan import Expect
from cli_engineer.proof.app.starting import scenario_suite
from cli_engineer.proof.bearing import Bearing
from cli_engineer.proof.change import ChangeSet, Edit, Part
from cli_engineer.proof.checks.comparison import Comparison, compare
from cli_engineer.proof.checks.discovery import (
    is_the_same_suite,
    packages_holding,
    packages_that_use,
    project_checks,
    project_gates,
    runs_a_suite,
)
from cli_engineer.proof.checks.executor import CheckExecutor
from cli_engineer.proof.checks.experiment import Experiment, passing_in
from cli_engineer.proof.checks.names import file_of, is_within, subject_of
from cli_engineer.proof.differential.comparison import Differential
from cli_engineer.proof.differential.runner import CallRunner
from cli_engineer.proof.intent import Intent
from cli_engineer.proof.obstacles import Obstacles
from cli_engineer.proof.source import CodePlace, SourceFile, instrumented, places_in_functions
from cli_engineer.toolchains.registry import is_source_code, toolchains
from cli_engineer.workspace.index import LARGE_PROJECT
from cli_engineer.workspace.paths import is_test

_MOST_FILES_UNDER_TEST = 5


class Inquiry:
    """A change, its intent, and the results so far."""

    def __init__(self, change: ChangeSet, intent: Intent, executor: CheckExecutor) -> None:
        self.change = change
        self.intent = intent
        self.lab = executor
        """Runs a check on any version of the change."""
        self.further_results: list[CheckResult] = []
        """Those of the gates, and of installing and starting."""
        self.recipe: Recipe | None = None
        self.pages: list[Page] = []
        self.proving_tests: tuple[str, ...] = ()
        self.lines: tuple[ChangedLine, ...] = ()
        self.mutants = MutantCounts()
        self.differences: tuple[Difference, ...] = ()
        self.unchanged: tuple[str, ...] = ()
        self.reached_by_the_start: set[int] = set()
        """The marks that the project has come to when it was started."""
        self.a_test_would_tell = False
        """Whether the tests that did not run could be done without, if the change had a test that does."""

    @cached_property
    def expect(self) -> Expect:
        """To declare that no code changes is no way to spare changed code its proof."""
        declared = self.intent.expect
        if declared in (Expect.NO_CODE, Expect.TESTS_ONLY) and self.change.changes_code:
            return Expect.NEW_BEHAVIOUR
        return declared

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """The user's checks, or else the suites of the project and of the packages concerned, then the plan's."""
        if self._users_checks:
            return [compare(check, self.lab) for check in self._users_checks]
        if self.is_held_up:
            return []
        further = list(self.intent.checks)
        suites = self._suites(further)
        found = [compare(check, self.lab) for check in suites]
        for package in (*self.packages, *packages_that_use(self.packages, self.change.workspace)):
            if not any(_covers(suite, package) for suite in found):
                found += [compare(check, self.lab) for check in project_checks(self.change.workspace, package)]
        others = [check for check in further if not any(is_the_same_suite(check.command, s.command) for s in suites)]
        return [*found, *(compare(check, self.lab) for check in others)]

    @cached_property
    def scenarios(self) -> Comparison | None:
        """None if there are none, or if the project lacks its packages."""
        intent = self.intent
        suite = scenario_suite(self.change.workspace, intent.scenarios, intent.start, self.lab.run_folder)
        if suite is None or self.lab.preparation.hindrance:
            return None
        return compare(self.lab.runner.check_for(suite), self.lab)

    @property
    def checks_and_scenarios(self) -> list[Comparison]:
        return [*self.comparisons, *filter(None, [self.scenarios])]

    @cached_property
    def edits_of_scenarios(self) -> list[Edit]:
        """Those that an earlier run has left, and that this one has changed."""
        edits = []
        for name, old in self.intent.old_scenarios.items():
            new = self.intent.scenarios.get(name)
            if new != old:
                before, after = (self.change.store.add(text.encode()) if text else None for text in (old, new))
                change = Change(path=f"{FOLDER_NAME}/{name}", before=before, after=after)
                edits.append(Edit(change, Part.TEST, SourceFile(name, old), SourceFile(name, new or "")))
        return edits

    @property
    def is_held_up(self) -> bool:
        """Whether there is no point in running a test, for want of packages. A new project's may not all need them."""
        could_do_without = self._users_checks or self.change.workspace.from_scratch
        return bool(self.lab.preparation.hindrance) and not could_do_without

    @cached_property
    def gates(self) -> list[Check]:
        if self._users_checks or self.change.is_only_prose or self.lab.preparation.hindrance:
            return []
        gates = [gate for package in ("", *self.packages) for gate in project_gates(self.change.workspace, package)]
        return list(map(self._narrowed, gates)) if len(self.change.listing) >= LARGE_PROJECT else gates

    def _narrowed(self, gate: Check) -> Check:
        changed = [edit.path for edit in self.change.edits if edit.part is not Part.PROSE]
        for toolchain in toolchains():
            if command := toolchain.gates.narrowed(gate.command, changed):
                return gate.but(command=command, title=f"{gate.command}, on the changed files")
        return gate

    @cached_property
    def places(self) -> list[CodePlace]:
        """The changed code or, where only tests change, the code that they are about."""
        if self.expect is Expect.TESTS_ONLY:
            return self._places_under_test()
        return self.change.places

    @cached_property
    def experiments(self) -> list[Experiment]:
        """One for each check in which something passes, unless no check is worth a copy of the project."""
        comparisons = self.checks_and_scenarios
        if all(map(self._cannot_show_the_change, comparisons)):
            return []
        return [Experiment(found, self._instrumented_files) for found in comparisons if passing_in(found.now)]

    @cached_property
    def uncovered(self) -> list[CodePlace] | None:
        """The changed statements that no test runs, red tests included. None if that cannot be measured."""
        statements = {number: place for number, place in enumerate(self.places) if place.statement}
        controls = [experiment.control for experiment in self.experiments if experiment.control]
        covered = {mark for control in controls for mark in control.result.marks}
        if covered.issuperset(statements):
            return []
        if not all(control.is_instrumented for control in controls) or (self.experiments and not controls):
            return None
        traced = {control.result.check for control in controls}
        others = [found for found in self.checks_and_scenarios if found.now.tests and found.check not in traced]
        for comparison in others:
            covered.update(self.lab.trial(comparison.check, Phase.CONTROL, self._instrumented_files).marks)
        return [place for number, place in statements.items() if number not in covered] if controls or others else None

    @cached_property
    def differential(self) -> Differential | None:
        """None if made-up calls could do harm here."""
        checks = [
            found.control.result.check for found in self.experiments if found.control and not found.is_of_scenarios
        ]
        return Differential(self.change, checks, CallRunner(self.lab)) if self.lab.runner.shell.can_seal else None

    @cached_property
    def bearing(self) -> Bearing:
        return Bearing(self.change, self.tests_not_checked_out)

    @cached_property
    def obstacles(self) -> Obstacles:
        return Obstacles(self.change, self.lab.runner.shell, self.bearing, self.intent.request, self.lab.preparation)

    @cached_property
    def tests_not_checked_out(self) -> dict[str, str]:
        """The text of each test file that a sparse checkout leaves out. It is empty if git would have to fetch it."""
        git = self.change.workspace.git
        entries = git.not_checked_out() if git else {}
        ids = {path: entry.object_id for path, entry in entries.items() if is_test(path) and is_source_code(path)}
        contents = git.objects(ids.values()) if git and ids and not git.is_partial() else {}
        return {path: contents.get(object_id, b"").decode(errors="replace") for path, object_id in ids.items()}

    @cached_property
    def _instrumented_files(self) -> FileStates:
        return self.instrumented_files()

    def instrumented_files(self, first: int = 0) -> FileStates:
        texts = instrumented(self.places, first)
        return {path: self.change.version_of(path, text) for path, text in texts.items()}

    @property
    def has_a_fail_to_pass_test(self) -> bool:
        return self.change.changes_code and any(experiment.fail_to_pass.names for experiment in self.experiments)

    @property
    def _users_checks(self) -> list[Check]:
        return [check for check in self.intent.checks if check.source is Source.USER]

    @cached_property
    def packages(self) -> list[str]:
        """The folders below the root that are projects of their own, and hold part of the change."""
        paths = [edit.path for edit in self.change.edits if edit.part is not Part.PROSE]
        return packages_holding(paths, self.change.workspace.root)

    def _cannot_show_the_change(self, comparison: Comparison) -> bool:
        """Whether it is a check of the user's that runs no suite, such as a build, and that passed before too."""
        check = comparison.check
        if check.source is not Source.USER or comparison.now.tests or runs_a_suite(check.command):
            return False
        before = self.lab.before_in_place(check)
        has_the_old_tests = self.change.old_code_with_new_tests == self.change.old_files
        passed_before = before is not None and before.outcome is Outcome.PASSED
        return self.expect is Expect.NEW_BEHAVIOUR and has_the_old_tests and passed_before

    def _suites(self, given: list[Check]) -> list[Check]:
        """The suites found when the run began, even if the change has removed one, and any that the change adds."""
        suites = {check.command: check for check in given if check.source is Source.PROJECT}
        programs = {check.command.split()[0] for check in suites.values()}
        for found in project_checks(self.change.workspace):
            planned = [check for check in given if is_the_same_suite(check.command, found.command)]
            if found.command.split()[0] not in programs:
                suites[found.command] = planned[0] if planned else found
        return list(suites.values())

    def _places_under_test(self) -> list[CodePlace]:
        """The functions that the new lines of the tests call, in the files that are likeliest to be meant."""
        tests = [edit for edit in self.change.edits if edit.changes_tests]
        added = [line for edit in tests for line in _lines_added(*edit.test_texts)]
        called = set(re.findall(r"\w+", "\n".join(added)))
        subjects = {subject_of(edit.path) for edit in tests}
        named = set(re.findall(r"\w+", "\n".join(edit.new.text for edit in tests)))
        code = [path for path in self.change.listing if is_source_code(path) and not self.change.is_test(path)]
        code.sort(key=lambda path: (subject_of(path) not in subjects, subject_of(path) not in named))
        places: list[CodePlace] = []
        for path in code[: _MOST_FILES_UNDER_TEST * 10]:
            places += places_in_functions(self.change.source(path, self.change.store.keep(path)), called)
            if len({place.source.path for place in places}) == _MOST_FILES_UNDER_TEST:
                break
        return places


def _covers(suite: Comparison, package: str) -> bool:
    """Tests that have never loaded from above may only need their own folder, with its settings."""
    tests = [test for test in suite.now.tests if is_within(file_of(test), package)]
    return bool(tests) and not any(test in suite.now.unloaded and suite.was_red(test) for test in tests)


def _lines_added(old: str, new: str) -> list[str]:
    known = set(old.splitlines())
    return [line for line in new.splitlines() if line not in known]
