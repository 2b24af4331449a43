"""Runs on a mutant the tests that reach it, and names the outcome.

The tests nearest to the change go first. A mutant survives only once every other test that reaches it has passed too.
Whatever is run on a mutant is first run in the same way on the real code, and only what passes there can catch it.
Scenarios are slow, so they are run only when they are asked for.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from enum import Enum, auto
from os.path import relpath

from cli_engineer.core.records.checks import Check, CheckResult, Outcome, Source
from cli_engineer.core.records.lines import MutantOutcome, MutantResult
from cli_engineer.proof.checks.experiment import Experiment, could_not_start, passing_in
from cli_engineer.proof.checks.names import file_of, named_as_in, without_parameters
from cli_engineer.proof.checks.runner import Focus
from cli_engineer.proof.checks.scenarios import PATIENCE_FOR_OTHER_CODE
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.mutation.mutants import Kind, Mutant
from cli_engineer.proof.mutation.resident import ResidentRunner
from cli_engineer.toolchains.registry import toolchains

# A mutant may never end. It gets this many times what the real code takes, and some seconds more.
_PATIENCE = 3
_GRACE_FOR_A_FORK = 1
_GRACE_FOR_A_PROCESS = 3
_SLOWER_MACHINE = 1.5

_WRONG_TYPE = ("TypeError", "AttributeError", "NoMethodError", "ArgumentError")
_MISSING_NAME = ("NameError", "UnboundLocalError", "ReferenceError", "ImportError", "ModuleNotFoundError")
_SHOWS_ONLY_A_MISFIT = {Kind.OLD_CODE: _MISSING_NAME, Kind.MAYBE_OTHER_TYPES: (*_MISSING_NAME, *_WRONG_TYPE)}
"""The exceptions by which a mutant of this kind says nothing about the tests."""

_SURVIVED = MutantResult(outcome=MutantOutcome.SURVIVED)
_INVALID = MutantResult(outcome=MutantOutcome.INVALID)


class Way(Enum):
    """How the tests are started. Each gives the same outcome, and the first is the quickest."""

    FORK = auto()
    RESIDENT = auto()
    """The runner stays loaded, and reads each mutant from the disk."""
    DIRECT = auto()
    """The runner is started without the script around it."""
    PLAIN = auto()


@dataclass(frozen=True)
class Selection:
    """Some of a check's tests, and the way to run them."""

    check: Check
    """With the files that hold them, unless it is forked."""
    tests: tuple[str, ...]
    """Their functions in order, if those are known."""
    way: Way


class MutantRunner:
    """What it keeps in the background ends when `cleanup` closes."""

    def __init__(self, inquiry: Inquiry, cleanup: ExitStack, counts: Callable[[str], bool]) -> None:
        """Only the failure of a test that `counts` catches a mutant."""
        self._inquiry = inquiry
        self._executor = inquiry.lab
        self._cleanup = cleanup
        self._counts = counts
        self._residents: dict[Check, ResidentRunner] = {}
        self._on_the_real_code: dict[Selection, CheckResult | None] = {}
        self._sees_the_source: dict[Check, bool] = {}
        self._ranks: dict[str, tuple[bool, bool]] = {}
        self.catchers: set[str] = set()
        """The test functions that have caught a mutant, as the first to do so or not."""
        self._passed_on: dict[Mutant, set[str]] = defaultdict(set)

    def run(self, mutant: Mutant) -> MutantResult:
        return self._run_in(self._traces(), mutant)

    def scenarios_reach(self, mutant: Mutant) -> bool:
        return any(_who_reaches(mutant, trace, experiment) is not None for experiment, trace in self._scenarios())

    def run_scenarios(self, mutant: Mutant) -> MutantResult:
        return self._run_in(self._scenarios(), mutant).but(took_scenarios=True)

    def likeliest_for(self, test: str, experiment: Experiment, mutants: Sequence[Mutant]) -> list[Mutant]:
        """Those that it may yet catch. The fewer other tests reach one, the more it is this test's business."""
        assert experiment.control
        others: dict[Mutant, int] = {}
        for mutant in mutants:
            reached_by = _who_reaches(mutant, experiment.control.result, experiment)
            is_reached = reached_by is not None and (not reached_by or bool(reached_by & {test, file_of(test)}))
            if is_reached and test not in self._passed_on[mutant]:
                others[mutant] = len(reached_by or experiment.passing)
        return sorted(others, key=others.__getitem__)

    def run_one(self, test: str, experiment: Experiment, mutant: Mutant) -> None:
        """What comes of it is in `catchers`."""
        assert experiment.control
        self._by_the_quickest_way(mutant, experiment.control.result, {test})

    def _run_in(self, traces: Iterable[tuple[Experiment, CheckResult]], mutant: Mutant) -> MutantResult:
        outcome = MutantOutcome.UNREACHED
        already_run: set[str] = set()
        for experiment, trace in traces:
            reached_by = _who_reaches(mutant, trace, experiment)
            if reached_by is None or (reached_by and already_run.issuperset(reached_by)):
                continue
            result = self._by_the_quickest_way(mutant, trace, reached_by - already_run)
            if result.outcome is MutantOutcome.SURVIVED and (heirs := _who_may_inherit(reached_by, trace)):
                result = self._by_the_quickest_way(mutant, trace, heirs)
                reached_by = heirs
            if result.outcome is not MutantOutcome.SURVIVED:
                return result
            outcome = result.outcome
            already_run |= reached_by
        return MutantResult(outcome=outcome)

    def ways_for(self, mutant: Mutant, trace: CheckResult) -> Iterator[Way]:
        """A fork changes functions that are loaded already, so the mutant must first be met in a test, and there."""
        reached_by = trace.who_reached(mutant.marks)
        is_met_in_a_test = (
            reached_by and "" not in reached_by and set(mutant.marks).isdisjoint(trace.marks_in_subprocesses)
        )
        can_fork = any(toolchain.reporting.can_fork(mutant.source.path) for toolchain in toolchains())
        # Services have to be fresh for each mutant, and the program that a scenario uses is in another process.
        may_stay = not self._executor.runner.shell.has_services and trace.check.source is not Source.SCENARIO
        if may_stay and can_fork and is_met_in_a_test and any("::" in test for test in trace.marks_by_test):
            yield Way.FORK
        launch = self._executor.runner.launch_of(trace.check)
        if launch and self._can_start_directly(trace):
            yield from (Way.RESIDENT, Way.DIRECT) if may_stay and launch.can_stay else (Way.DIRECT,)
        yield Way.PLAIN

    def _traces(self) -> Iterator[tuple[Experiment, CheckResult]]:
        """The coverage of all of a suite's tests is measured only once a mutant has got past the nearest."""
        experiments = [experiment for experiment in self._inquiry.experiments if not experiment.is_of_scenarios]
        yield from ((experiment, experiment.control.result) for experiment in experiments if experiment.control)
        for experiment in experiments:
            if experiment.control and experiment.control.result.check != experiment.comparison.check:
                yield experiment, experiment.control_of_all_its_tests

    def _scenarios(self) -> list[tuple[Experiment, CheckResult]]:
        experiments = [experiment for experiment in self._inquiry.experiments if experiment.is_of_scenarios]
        return [(experiment, experiment.control.result) for experiment in experiments if experiment.control]

    def _by_the_quickest_way(self, mutant: Mutant, trace: CheckResult, reached_by: set[str]) -> MutantResult:
        if trace.tests and not any(map(self._counts, trace.green)):
            return _SURVIVED
        for way in self.ways_for(mutant, trace):
            if result := self._try(mutant, self._selection(trace, reached_by, way)):
                return result
        everything = Selection(trace.check, (), Way.PLAIN)  # since those tests may pass only after others
        return self._try(mutant, everything) or _SURVIVED

    def _selection(self, trace: CheckResult, reached_by: set[str], way: Way) -> Selection:
        functions = dict.fromkeys(map(without_parameters, trace.green))
        if any("::" in test for test in trace.marks_by_test):
            wanted = [test for test in functions if (not reached_by or test in reached_by) and self._counts(test)]
            tests = tuple(sorted(wanted, key=self._rank))
        else:
            tests = ()
        files = sorted(set(map(file_of, reached_by)))
        check = trace.check
        if (
            way is not Way.FORK
            and check.source is Source.PROJECT
            and files
            and set(map(file_of, functions)) > set(files)
        ):
            check = check.but(files=[relpath(file, check.folder or ".") for file in files])
        return Selection(check, tests, way)

    def _rank(self, test: str) -> tuple[bool, bool]:
        """The likeliest to catch it go first. Their speed has no say, or a busy machine would change the receipt."""
        if test not in self._ranks:
            bearing = self._inquiry.bearing
            self._ranks[test] = (not bearing.is_new_or_edited(test), not bearing.meets(test))
        return self._ranks[test]

    def _try(self, mutant: Mutant, selection: Selection) -> MutantResult | None:
        """None if this way of running the tests does not work."""
        if selection not in self._on_the_real_code:
            self._on_the_real_code[selection] = self._run(None, selection, self._executor.runner.timeout)
        real = self._on_the_real_code[selection]
        if real is None or not passing_in(real) or (selection.tests and real.outcome is not Outcome.PASSED):
            return None
        result = self._run(mutant, selection, _time_limit(real, selection))
        if result and result.outcome is Outcome.TIMED_OUT:
            again = self._run(None, selection, self._executor.runner.timeout)
            if again and again.seconds > real.seconds * _SLOWER_MACHINE:
                result = self._run(mutant, selection, _time_limit(again, selection))
        if result is None:
            return None
        result = named_as_in(real, result)
        judged = self._judge(mutant, result, real)
        if judged.outcome.is_caught:
            self.catchers.update(map(without_parameters, {judged.test, *set(result.red).intersection(real.green)}))
        self._passed_on[mutant].update(map(without_parameters, result.green))
        return judged

    def _run(self, mutant: Mutant | None, selection: Selection, seconds: float) -> CheckResult | None:
        executor = self._executor
        check = selection.check
        if selection.way in (Way.FORK, Way.RESIDENT):
            forks = selection.way is Way.FORK
            loaded = check if forks else check.but(files=())
            if loaded not in self._residents:
                self._residents[loaded] = self._cleanup.enter_context(closing(ResidentRunner(loaded, executor, forks)))
            return self._residents[loaded].run(mutant, selection.tests, check.files, seconds)
        focus = Focus(selection.tests, is_direct=selection.way is Way.DIRECT)
        place = executor.fresh_place_holding(mutant.as_files(executor.change) if mutant else {}, check)
        return executor.runner.run(executor.span, check, place, only_tests=True, timeout=seconds, focus=focus)

    def _can_start_directly(self, trace: CheckResult) -> bool:
        """Not if the script builds what the runner loads. Marks with new numbers show whether it loads the source."""
        executor = self._executor
        check = trace.check
        if check not in self._sees_the_source and trace.marks:
            offset = len(self._inquiry.places)
            place = executor.fresh_place_holding(self._inquiry.instrumented_files(first=offset))
            direct = executor.runner.run(executor.span, check, place, only_tests=True, focus=Focus(is_direct=True))
            has_the_same_marks = direct.marks == tuple(mark + offset for mark in trace.marks)
            self._sees_the_source[check] = has_the_same_marks and len(direct.green) == len(trace.green)
        return self._sees_the_source.get(check, False)

    def _judge(self, mutant: Mutant, result: CheckResult, real: CheckResult) -> MutantResult:
        sound = [test for test in passing_in(real) if self._counts(test)]
        if result.outcome is Outcome.TIMED_OUT:
            return MutantResult(outcome=MutantOutcome.HUNG, test=next(iter(result.unreached), ""))
        if not real.tests:
            is_killed = bool(sound) and result.outcome is Outcome.FAILED
            return MutantResult(outcome=MutantOutcome.KILLED, test=sound[0]) if is_killed else _SURVIVED
        if failing := [test for test in sound if result.tests.get(test) is False]:
            first = min(failing, key=lambda test: (self._rank(without_parameters(test)), test))
            kinds = {failure.kind for failure in result.failures.get(first, ())}
            is_a_misfit = not kinds.isdisjoint(_SHOWS_ONLY_A_MISFIT.get(mutant.kind, ()))
            has_not_started = result.check.source is Source.SCENARIO and result.failures[first][0].in_set_up
            return (
                _INVALID if is_a_misfit or has_not_started else MutantResult(outcome=MutantOutcome.KILLED, test=first)
            )
        if any(could_not_start(test, result) for test in sound) and not result.unreached:
            return _INVALID
        has_crashed = result.unreached and result.unreached[0] in sound and not set(result.red) - set(real.red)
        return MutantResult(outcome=MutantOutcome.KILLED, test=result.unreached[0]) if has_crashed else _SURVIVED


def _who_reaches(mutant: Mutant, trace: CheckResult, experiment: Experiment) -> set[str] | None:
    """The test functions or files. Empty if it may be any of them, and None if it is none."""
    is_measured = experiment.control and experiment.control.is_instrumented and not experiment.only_reads_the_code
    if not mutant.marks or not is_measured:
        return set()
    if set(mutant.marks).isdisjoint(trace.marks):
        return None
    reached_by = trace.who_reached(mutant.marks)
    return set() if reached_by & {"", "*"} else reached_by


def _who_may_inherit(reached_by: set[str], trace: CheckResult) -> set[str]:
    """Code that fills a cache is reached by one test alone, and yet it matters to the others of that test's file."""
    if len(reached_by) != 1 or "::" not in min(reached_by):
        return set()
    neighbours = {without_parameters(test) for test in trace.green if file_of(test) == file_of(min(reached_by))}
    return neighbours if neighbours > reached_by else set()


def _time_limit(real: CheckResult, selection: Selection) -> float:
    waits_in_vain = PATIENCE_FOR_OTHER_CODE if selection.check.source is Source.SCENARIO else 0
    return (
        _PATIENCE * real.seconds
        + waits_in_vain
        + (_GRACE_FOR_A_FORK if selection.way is Way.FORK else _GRACE_FOR_A_PROCESS)
    )
