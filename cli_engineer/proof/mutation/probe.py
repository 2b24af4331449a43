"""Do the tests hold each changed line? Tries its mutants, gives it a status, and says which lines to read.

A change can be verified only if no line is untested, each line that has mutants has one that is caught, and either
three quarters of all mutants are caught or only one survives.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby

from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.lines import BEYOND_THE_SAMPLE, ChangedLine, LineStatus, MutantCounts, MutantOutcome
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.storage import digest
from cli_engineer.core.text import counted, listed, one_line
from cli_engineer.proof.assertions import body_of
from cli_engineer.proof.checks.names import file_of, function_of, without_parameters
from cli_engineer.proof.differential.comparison import can_be_called
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.mutation.logic import Logic, logic_among, pragmas_added
from cli_engineer.proof.mutation.mutants import Kind, Mutant, old_hunks
from cli_engineer.proof.mutation.proving import proving_tests
from cli_engineer.proof.mutation.runner import MutantRunner
from cli_engineer.proof.mutation.trials import USUAL_NUMBER, Line, Trials, lines_of, try_them
from cli_engineer.proof.source import function_names

_SHARE_TO_CATCH = 0.75
_MOST_MUTANTS_FOR_NEW_TESTS = 20
_MOST_TESTS_NAMED = 3
_MOST_SURVIVORS_COMPARED = 8
_LONGEST_CALL = 160
_ONLY_USED = f"a scenario runs it, but was not tried on any mutant of it {BEYOND_THE_SAMPLE}"
_ONLY_STARTED = "only the start of the program runs it"


class Mutation:
    """The probe. Where no test has to fail without the change, it is the catching of mutants that shows it."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        yield from _exclusions_added(inquiry)
        if inquiry.expect is Expect.TESTS_ONLY:
            yield from _strength_of_new_tests(inquiry)
        elif inquiry.change.changes_code:
            yield from _Judgement(inquiry).findings()


def _exclusions_added(inquiry: Inquiry) -> Iterator[Finding]:
    places = [
        f"{edit.path}:{line}" for edit in inquiry.change.edits if edit.changes_code for line in pragmas_added(edit)
    ]
    if places:
        message = f"The change excludes {listed(places)} from coverage or mutation, which counts for nothing here."
        yield Finding(kind=About.COVERAGE, weight=Weight.NOTE, message=message, location=places[0])


class _Judgement:
    """The status of each line of a change to the code, and what follows from that."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._has_tests = any(experiment.control for experiment in inquiry.experiments)
        self._unrun = self._marks_that_no_test_reaches()
        logic = logic_among(inquiry.places, inquiry.change)
        logic = [found for found in logic if not (found.only_if_it_runs and found.mark in self._unrun)]
        self._lines = lines_of(logic, list(self._old_hunks(logic)))
        self._mutants = list(dict.fromkeys(mutant for line in self._lines for mutant in line.mutants))
        self._old_code = {mutant for line in self._lines for mutant in line.old_code}
        self._reachable = {mutant for mutant in self._mutants if self._has_tests and not self._is_unreached(mutant)}

    def findings(self) -> Iterator[Finding]:
        inquiry = self._inquiry
        most = inquiry.intent.most_mutants
        planned = min(max(USUAL_NUMBER, len(self._lines)) if most is None else most, len(self._reachable))
        with ExitStack() as cleanup:
            runner = MutantRunner(inquiry, cleanup, counts=lambda test: True)
            self._trials = Trials(inquiry, runner, planned)
            to_try = [Line(line.path, line.number, mutants=self._reachable_in(line)) for line in self._lines]
            if inquiry.scenarios:  # whose sample would otherwise be the first lines of the first file
                to_try.sort(key=lambda line: digest(f"{line.path}:{line.number}".encode()))
            try_them(to_try, self._trials, most)
            if inquiry.intent.requirements:
                has_mutants = self._counts().total > 0
                inquiry.proving_tests = proving_tests(inquiry, runner, self._trials.results if has_mutants else None)
        self._telling = dict(self._calls_that_tell_survivors_apart())
        statuses = list(map(self._status_of, self._lines))
        inquiry.lines = tuple(statuses)
        inquiry.mutants = self._counts()
        if self._has_tests:
            yield from self._strength()
            yield from self._lines_to_read(statuses)

    def _calls_that_tell_survivors_apart(self) -> Iterator[tuple[Mutant, str]]:
        """The old hunks go first, since a call decides whether they matter. Each line then has one try."""
        inquiry = self._inquiry
        survivors = [found for line in self._lines for found in self._trials.survivors(line.mutants)[:1]]
        old_hunks = [found for found in self._trials.survivors(self._mutants) if found in self._old_code]
        wanted = [found for found in dict.fromkeys([*old_hunks, *survivors]) if can_be_called(found.source)]
        for mutant in wanted[:_MOST_SURVIVORS_COMPARED]:
            differential = inquiry.differential
            if differential and (found := differential.telling_apart(mutant.as_files(inquiry.change), mutant.marks)):
                yield mutant, differential.runner.shown(found.call)

    def _marks_that_no_test_reaches(self) -> set[int]:
        inquiry = self._inquiry
        if not self._has_tests:
            return {mark for mark, place in enumerate(inquiry.places) if place.statement}
        if any(found.only_reads_the_code and found.fail_to_pass.names for found in inquiry.experiments):
            return set()  # the user's own check says that the text is what matters
        uncovered = set(map(id, inquiry.uncovered or ()))
        return {mark for mark, place in enumerate(inquiry.places) if id(place) in uncovered}

    def _old_hunks(self, logic: list[Logic]) -> Iterator[Mutant]:
        """A refactoring is meant to get the same from the tests as the old code does."""
        by_path = defaultdict(list)
        for found in logic:
            by_path[found.place.source.path].append(found)
        for edit in () if self._inquiry.expect is Expect.SAME_BEHAVIOUR else self._inquiry.change.edits:
            yield from old_hunks(edit, by_path[edit.path])

    def _is_unreached(self, mutant: Mutant) -> bool:
        return bool(mutant.marks) and self._unrun.issuperset(mutant.marks)

    def _reachable_in(self, line: Line) -> list[Mutant]:
        return [mutant for mutant in line.mutants if mutant in self._reachable]

    def _status_of(self, line: Line) -> ChangedLine:
        trials = self._trials
        code = self._inquiry.change.workspace.secrets.mask(line.logic[0].place.source.line_at(line.number - 1))
        known = ChangedLine(path=line.path, line=line.number, status=LineStatus.WEAK, code=one_line(code, 120))
        marks = {found.mark for found in line.logic if found.place.statement}
        if not self._has_tests or (unrun := marks & self._unrun) - self._inquiry.reached_by_the_start:
            return known.but(status=LineStatus.UNTESTED, why="no test runs it")
        if unrun:
            return known.but(why=_ONLY_STARTED)
        caught = trials.caught(line.mutants)
        tests = [trials.results[mutant].test for mutant in caught] or self._tests_that_reach(marks)
        known = known.but(tests=list(filter(None, dict.fromkeys(tests)))[:_MOST_TESTS_NAMED])
        if survivors := list(dict.fromkeys(mutant.what for mutant in trials.survivors(line.mutants))):
            told = [mutant for mutant in line.mutants if mutant in self._telling]
            survivors = list(dict.fromkeys([*(mutant.what for mutant in told), *survivors]))
            call = f"; `{_abridged(self._telling[told[0]])}` would tell them apart" if told else ""
            return known.but(survivors=survivors, why=f"tests pass {_either(survivors, 1 if told else 2)}{call}")
        if not caught and not trials.left_to_scenarios.isdisjoint(line.mutants):
            return known.but(why=_ONLY_USED)
        if not caught and any(mutant not in trials.results for mutant in line.mutants):
            return known.but(why="none of its mutants was tried")
        return known.but(status=LineStatus.TESTED, code="")

    def _tests_that_reach(self, marks: set[int]) -> list[str]:
        controls = [found.control.result for found in self._inquiry.experiments if found.control]
        return sorted({test for control in controls for test in control.who_reached(marks)} - {"*"})

    def _counts(self) -> MutantCounts:
        outcomes = Counter(result.outcome for result in self._trials.results.values())
        return MutantCounts(
            total=len(self._mutants) - outcomes[MutantOutcome.INVALID],
            killed=outcomes[MutantOutcome.KILLED] + outcomes[MutantOutcome.HUNG],
            survived=outcomes[MutantOutcome.SURVIVED],
            unreached=len(self._mutants) - len(self._reachable) + outcomes[MutantOutcome.UNREACHED],
            not_tried=len(self._reachable) - len(self._trials.results),
        )

    def _strength(self) -> Iterator[Finding]:
        inquiry = self._inquiry
        counts = inquiry.mutants
        finding = Finding(kind=About.STRENGTH, weight=Weight.DOUBTS, message=_tally(counts))
        is_a_refactoring = inquiry.expect is Expect.SAME_BEHAVIOUR
        if self._trials.ran_out_of_time:
            yield finding.but(message=f"{finding.message}, as they took longer than `check_timeout`. Raise it.")
        elif not counts.killed and not counts.survived:
            if is_a_refactoring and not counts.unreached:
                yield finding.but(message="no mutant could be made of this code")
        elif not counts.killed or self._too_many_survive():
            yield finding.but(message=f"{finding.message}. Test more cases, and demand exact results.")
        elif self._shows_only_that_the_code_exists():
            yield finding.but(message=f"{finding.message}, but the new tests caught none. Make one demand a result.")
        elif is_a_refactoring and not inquiry.change.adds_every_file:
            yield finding.but(weight=Weight.SHOWS)
        else:
            yield finding.but(weight=Weight.HOLDS)

    def _too_many_survive(self) -> bool:
        faults = [mutant for mutant in self._mutants if mutant.kind is not Kind.OLD_CODE]
        caught, survivors = len(self._trials.caught(faults)), len(self._trials.survivors(faults))
        return survivors > 1 and caught < _SHARE_TO_CATCH * (caught + survivors)

    def _shows_only_that_the_code_exists(self) -> bool:
        """A test that uses a new name fails on the old code whatever it asserts, so it has to catch a mutant too."""
        inquiry = self._inquiry
        found = [experiment.fail_to_pass for experiment in inquiry.experiments if experiment.fail_to_pass.names]
        if not found or inquiry.expect is Expect.SAME_BEHAVIOUR:
            return False
        edits = [edit for edit in inquiry.change.edits if edit.changes_code]
        new_names = function_names(edit.new for edit in edits) - function_names(edit.old for edit in edits)
        failing = [test for tests in found for test in tests.failing]
        if not all(new_names and inquiry.bearing.names_any_of(new_names, test) for test in failing):
            return False
        theirs = {without_parameters(test) for tests in found for test in (*tests.failing, *tests.unloadable)}
        catchers = [result.test for result in self._trials.results.values() if result.outcome.is_caught]
        return not any(without_parameters(test) in theirs or not test for test in catchers)

    def _lines_to_read(self, statuses: list[ChangedLine]) -> Iterator[Finding]:
        """Lines that follow each other, and are to be read for the same reason, share a finding."""
        places = {
            edit.path: {number: index for index, number in enumerate(edit.changed_lines)}
            for edit in self._inquiry.change.edits
        }

        def likeness(pair: tuple[ChangedLine, Line]) -> tuple[str, bool, str, int]:
            status, line = pair
            unchanged_lines_above = line.number - places[line.path].get(line.number, 0)
            return status.why, self._costs_verified(status, line), line.path, unchanged_lines_above

        for (why, costs_verified, path, _), group in groupby(zip(statuses, self._lines, strict=True), likeness):
            if why:
                first, *rest = (status.line for status, _ in group)
                span = f"{first}-{rest[-1]}" if rest else str(first)
                message = f"{path}:{span} {_in_the_plural(why) if rest else why}"
                weight = Weight.DOUBTS if costs_verified else Weight.NOTE
                yield Finding(kind=About.LINE, weight=weight, message=message, location=f"{path}:{first}")

    def _costs_verified(self, status: ChangedLine, line: Line) -> bool:
        if status.status is LineStatus.TESTED or status.why in (_ONLY_STARTED, _ONLY_USED):
            return False
        if status.status is LineStatus.UNTESTED or not status.survivors:
            return True
        if any(mutant in self._telling for mutant in line.old_code):
            return True
        faults = [mutant for mutant in self._trials.survivors(line.mutants) if mutant.kind is not Kind.OLD_CODE]
        return bool(faults) and (not self._trials.caught(line.mutants) or any(map(self._undoes_a_refactoring, faults)))

    def _undoes_a_refactoring(self, mutant: Mutant) -> bool:
        """Whether it gives a line back as it was, so that the change has itself swapped an operator."""
        edit = self._inquiry.change.edit_of(mutant.source.path)
        if self._inquiry.expect is not Expect.SAME_BEHAVIOUR or edit is None:
            return False
        mutated = mutant.text.split("\n")[mutant.lines[0] - 1].strip()
        return any(mutated in map(str.strip, hunk.old_text.splitlines()) for hunk in edit.hunks)


def _strength_of_new_tests(inquiry: Inquiry) -> Iterator[Finding]:
    """Where only tests change, they have to catch a mutant of the code that they call."""
    experiments = [experiment for experiment in inquiry.experiments if experiment.control]
    if not experiments:
        return
    passing = [test for experiment in experiments for test in experiment.passing]
    theirs = {without_parameters(test) for test in _changed_among(passing, inquiry)}
    reached = {mark for found in experiments if found.control for mark in found.control.result.marks}
    logic = logic_among(inquiry.places, inquiry.change)
    lines = lines_of([found for found in logic if found.mark in reached or not reached], [])
    with ExitStack() as cleanup:
        runner = MutantRunner(inquiry, cleanup, counts=lambda test: without_parameters(test) in theirs)
        mutants = [mutant for line in lines for mutant in line.mutants]
        most = inquiry.intent.most_mutants
        budget = _MOST_MUTANTS_FOR_NEW_TESTS if most is None else most
        trials = Trials(inquiry, runner, planned=min(budget, len(mutants)))
        try_them(lines, trials, budget)
    caught, survived = len(trials.caught(mutants)), len(trials.survivors(mutants))
    message = f"the changed tests caught {caught} of {counted(caught + survived, 'mutant')} of the code that they call"
    advice = "" if caught else ". Make a test demand an exact result."
    yield Finding(kind=About.STRENGTH, weight=Weight.SHOWS if caught else Weight.DOUBTS, message=message + advice)


def _changed_among(tests: list[str], inquiry: Inquiry) -> list[str]:
    """If it was a helper that changed, that is all the tests that may use it."""
    if any(experiment.touches_more_than_test_files for experiment in inquiry.experiments):
        return tests
    edited = {edit.path: edit.test_texts for edit in inquiry.change.edits if edit.changes_tests}
    in_those_files = [test for test in tests if file_of(test) in edited] or tests

    def is_new_or_edited(test: str) -> bool:
        old, new = edited.get(file_of(test), ("", ""))
        is_new = not any(experiment.passed_before(test) for experiment in inquiry.experiments)
        return is_new or body_of(function_of(test), old) != body_of(function_of(test), new)

    return list(filter(is_new_or_edited, in_those_files)) or in_those_files


def _tally(counts: MutantCounts) -> str:
    tally = f"tests caught {counts.killed:,} of {counted(counts.killed + counts.survived, 'mutant')}"
    left_out = f"; {counts.not_tried:,} more not tried" if counts.not_tried else ""
    return f"{tally} (deliberate faults{left_out})"


def _in_the_plural(why: str) -> str:
    return why if "`" in why else re.sub(r"\bit\b", "them", why)


def _abridged(call: str) -> str:
    """Its spaces are kept, since they may be what matters."""
    return call if len(call) <= _LONGEST_CALL else f"{call[:_LONGEST_CALL]}…"


def _either(survivors: list[str], most: int) -> str:
    more = len(survivors) - most
    return ", or ".join([*survivors[:most], *([f"in {counted(more, 'more way')}"] if more > 0 else [])])
