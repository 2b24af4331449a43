"""Do the tests kill mutants of the changed code? Chooses which to try, runs them, and says what came of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from cli_engineer.core.records.checks import Outcome, Phase
from cli_engineer.core.records.files import FileStates
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.text import counted, listed
from cli_engineer.proof.assertions import body_of
from cli_engineer.proof.checks.experiment import Experiment, could_not_start, passing_in
from cli_engineer.proof.checks.names import file_of, function_of
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.mutation.mutants import Damage, Mutant, mutants_in
from cli_engineer.proof.source import CodePlace, function_names, name_of

_GRACE_FOR_A_MUTANT = 2  # seconds

_MOST_MUTANTS = 6
_MUTANTS_BEFORE_GIVING_UP = 3
"""So many are tried, whatever the time, before the tests are said to kill none."""
_MOST_TRIES = 10
"""Some mutants do not compile."""
_MOST_SURVIVORS_NAMED = 3


class MutantOutcome(Enum):
    """What came of running the tests on one mutant."""

    KILLED = auto()
    """A test that counts has failed, or the tests did not end in time."""
    SURVIVED = auto()
    INVALID = auto()
    """It cannot be built or loaded, which says nothing about the tests."""


class MutantRunner:
    """Runs the tests on mutants, and knows whose failure counts.

    If the new tests show only that the code exists, the old tests do not count.
    """

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._change = inquiry.change
        self.needs_a_fail_to_pass_test = inquiry.expect in (Expect.NEW_BEHAVIOUR, Expect.NO_CODE)
        self.experiments = list(filter(self._has_a_say, inquiry.experiments))
        self._controls = [experiment.control for experiment in self.experiments if experiment.control]

    @property
    def seconds(self) -> float:
        """What it takes to try one mutant."""
        return sum(control.result.seconds for control in self._controls)

    @property
    def places(self) -> list[CodePlace]:
        """The changed code that the tests cover. The functions that the fail-to-pass tests call by name come first."""
        named = {word for words in self._words_of_fail_to_pass_tests.values() for word in words}
        return sorted(self._covered(), key=lambda place: not (place.function and name_of(place.function) in named))

    @cached_property
    def shows_only_that_the_code_exists(self) -> bool:
        """Whether each fail-to-pass test would fail on the old code anyway, as it uses a name that is not there."""
        if not self.needs_a_fail_to_pass_test:
            return False
        edits = [edit for edit in self._change.edits if edit.changes_code]
        new_names = function_names(edit.new for edit in edits) - function_names(edit.old for edit in edits)
        failing = [test for found in self.experiments for test in found.fail_to_pass.failing]
        return all(new_names & self._words_of_fail_to_pass_tests[test] for test in failing)

    def run(self, mutant: Mutant) -> MutantOutcome:
        outcome = MutantOutcome.INVALID
        for experiment in self.experiments:
            failing = self._tests_that_fail_on(mutant, experiment)
            if failing is None:
                continue
            if not self._tests_that_count(experiment).isdisjoint(failing):
                return MutantOutcome.KILLED
            outcome = MutantOutcome.SURVIVED
        return outcome

    def _tests_that_fail_on(self, mutant: Mutant, experiment: Experiment) -> list[str] | None:
        """Of those that pass in the control. None if they cannot be run on it."""
        if experiment.control is None:
            return None
        control = experiment.control.result
        path = mutant.source.path
        files: FileStates = {path: self._change.version_of(path, mutant.text)}
        limit = experiment.control.time_limit(_GRACE_FOR_A_MUTANT)
        result = self._inquiry.lab.trial(control.check, Phase.MUTANT, files, limit)
        if result.outcome is Outcome.TIMED_OUT:
            return passing_in(control)
        if not control.tests:
            return passing_in(control) if result.outcome is Outcome.FAILED else []
        failing = [test for test in control.green if result.tests.get(test) is False]
        if not failing and any(could_not_start(test, result) for test in control.green):
            return None
        return failing

    def _has_a_say(self, experiment: Experiment) -> bool:
        if self.needs_a_fail_to_pass_test:
            has_one = self._inquiry.has_a_fail_to_pass_test and bool(experiment.fail_to_pass.names)
            return has_one and experiment.control is not None
        is_about_something = self._change.changes_code or self._inquiry.expect is Expect.TESTS_ONLY
        return is_about_something and experiment.control is not None

    def _tests_that_count(self, experiment: Experiment) -> set[str]:
        """A test that fails on the old code for a reason of its own has shown enough, so any test counts."""
        if self._inquiry.expect is Expect.TESTS_ONLY:
            return self._changed_tests(experiment)
        if self._inquiry.expect is Expect.SAME_BEHAVIOUR and self._change.adds_every_file:
            return set()
        if self.shows_only_that_the_code_exists:
            return {*experiment.fail_to_pass.failing, *experiment.fail_to_pass.unloadable}
        return set(experiment.passing)

    def _changed_tests(self, experiment: Experiment) -> set[str]:
        """If it was a helper that changed, that is all the tests that may use it."""
        tests = experiment.passing
        if experiment.touches_more_than_test_files or not set(map(file_of, tests)).issubset(self._change.listing):
            return set(tests)
        edited = {edit.path: edit.test_texts for edit in self._change.edits if edit.changes_tests}
        in_those_files = [test for test in tests if file_of(test) in edited] or tests
        changed = [test for test in in_those_files if self._is_new_or_edited(test, experiment, edited)]
        return set(changed or in_those_files)

    def _is_new_or_edited(self, test: str, experiment: Experiment, edited: dict[str, tuple[str, str]]) -> bool:
        old, new = edited.get(file_of(test), ("", ""))
        function = function_of(test)
        return not experiment.passed_before(test) or body_of(function, old) != body_of(function, new)

    def _covered(self) -> list[CodePlace]:
        places = self._inquiry.places
        is_instrumented = all(control.is_instrumented for control in self._controls)
        if not is_instrumented or any(experiment.only_reads_the_code for experiment in self.experiments):
            return places
        marks = {mark for control in self._controls for mark in control.result.marks}
        return [place for number, place in enumerate(places) if number in marks or not place.statement]

    @cached_property
    def _words_of_fail_to_pass_tests(self) -> dict[str, set[str]]:
        """Empty for a test whose text cannot be found."""
        if not self.needs_a_fail_to_pass_test:
            return {}
        tests = [test for experiment in self.experiments for test in experiment.fail_to_pass.names]
        files = set(map(file_of, tests)).intersection(self._change.listing)
        texts = {file: self._change.workspace.text(file) for file in files}
        bodies = {test: body_of(function_of(test), texts.get(file_of(test), "")) for test in tests}
        return {test: set(re.findall(r"\w+", " ".join(body))) for test, body in bodies.items()}


@dataclass
class _Sample:
    """The mutants that were tried."""

    possible: int
    killed: list[Mutant] = field(default_factory=list)
    survived: list[Mutant] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.killed) + len(self.survived)

    def __str__(self) -> str:
        text = f"tests noticed {len(self.killed)} of {counted(self.size, 'deliberate break')}"
        if self.possible > self.size:
            text += f" ({self.possible - self.size:,} more not tried)"
        if self.survived:
            text += f"; not noticed: {listed(list(map(str, self.survived)), _MOST_SURVIVORS_NAMED)}"
        return text


class Mutation:
    """The probe. It samples within the proof's budget. With no fail-to-pass test due, a kill shows the change."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        runner = MutantRunner(inquiry)
        if not runner.experiments:
            return
        sample = _sample(inquiry, runner)
        location = sample.survived[0].location if sample.survived else None
        finding = Finding(kind=About.STRENGTH, weight=Weight.DOUBTS, message=str(sample), location=location)
        if undone := [mutant for mutant in sample.survived if _undoes_a_refactoring(mutant, inquiry)]:
            message = f"{undone[0].location} may behave differently now, and no test tells the new line from the old."
            yield finding.but(message=message, location=undone[0].location)
        elif sample.killed and not runner.needs_a_fail_to_pass_test:
            yield finding.but(weight=Weight.SHOWS)
        elif sample.killed:
            yield finding.but(weight=Weight.NOTE if sample.survived else Weight.HOLDS)
        elif sample.survived:
            yield finding.but(message=f"{sample}. Make a test demand the exact result.")
        elif not sample.possible and mutants_in(inquiry.places):
            yield finding.but(message="No test runs the changed code, apart from its declarations.")
        else:
            weight = Weight.NOTE if runner.needs_a_fail_to_pass_test else Weight.DOUBTS
            yield finding.but(weight=weight, message="no deliberate break could be made in this code")


def _sample(inquiry: Inquiry, runner: MutantRunner) -> _Sample:
    mutants = mutants_in(runner.places)
    sample = _Sample(possible=len(mutants))
    for mutant in _most_telling_first(mutants, inquiry, runner)[:_MOST_TRIES]:
        is_decided = sample.killed or sample.size >= _MUTANTS_BEFORE_GIVING_UP
        if sample.size == _MOST_MUTANTS or (is_decided and not inquiry.can_afford(runner.seconds)):
            break
        match runner.run(mutant):
            case MutantOutcome.KILLED:
                sample.killed.append(mutant)
            case MutantOutcome.SURVIVED:
                sample.survived.append(mutant)
    return sample


def _most_telling_first(mutants: list[Mutant], inquiry: Inquiry, runner: MutantRunner) -> list[Mutant]:
    """Orders the mutants, and leaves out those that even a test with no real assertion would kill.

    A test that wants just any answer notices an empty body, and one that asserts nothing notices a wrong file name.
    """
    logic = [mutant for mutant in mutants if mutant.damage is Damage.LOGIC]
    if logic and runner.shows_only_that_the_code_exists:
        return [*logic, *(mutant for mutant in mutants if mutant.damage is Damage.DETAIL)]
    if inquiry.expect is Expect.TESTS_ONLY:
        return [mutant for mutant in mutants if mutant.damage is not Damage.DETAIL] or mutants
    return sorted(mutants, key=lambda mutant: not _undoes_a_refactoring(mutant, inquiry))


def _undoes_a_refactoring(mutant: Mutant, inquiry: Inquiry) -> bool:
    """Whether the mutant gives a line back as it was, so that the change has itself swapped an operator."""
    if inquiry.expect is not Expect.SAME_BEHAVIOUR:
        return False
    edits = [edit for edit in inquiry.change.edits if edit.path == mutant.source.path]
    return any(mutant.mutated_line in edit.old.lines - edit.new.lines for edit in edits)
