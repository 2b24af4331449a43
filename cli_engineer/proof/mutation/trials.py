"""Decides which of a change's mutants are tried and in what order, and keeps their results.

The budget is a count, so that the same bytes get the same receipt on any machine. Scenarios take seconds for each
mutant, so they get a smaller sample. The other lines that they run are to be read.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from cli_engineer.core.records.lines import MutantOutcome, MutantResult
from cli_engineer.core.storage import digest
from cli_engineer.events import MutantsTried
from cli_engineer.proof.checks.names import file_of
from cli_engineer.proof.inquiry import Inquiry
from cli_engineer.proof.mutation.logic import Logic
from cli_engineer.proof.mutation.mutants import Kind, Mutant, mutants_of
from cli_engineer.proof.mutation.runner import MutantRunner
from cli_engineer.workspace.syntax import syntax_error

USUAL_NUMBER = 300
_USUAL_NUMBER_FOR_SCENARIOS = 100
_USUAL_NUMBER_IN_A_BROWSER = 20
_SECONDS_BETWEEN_RECORDS = 5


@dataclass
class Line:
    """A changed line with logic in it, while its mutants are being tried."""

    path: str
    number: int
    logic: list[Logic] = field(default_factory=list)
    mutants: list[Mutant] = field(default_factory=list)
    old_code: list[Mutant] = field(default_factory=list)
    """Those of them that put its hunk back. Where that has changed one operator, an ordinary one does."""


class Trials:
    """The results of a change's mutants. Those that are on record for the same bytes are not worked out again."""

    def __init__(self, inquiry: Inquiry, runner: MutantRunner, planned: int) -> None:
        self.results: dict[Mutant, MutantResult] = {}
        self._inquiry = inquiry
        self._runner = runner
        self._planned = planned
        self._span = inquiry.lab.span.child("mutants")
        self._key = inquiry.lab.hash_of_the_change(comparison.check for comparison in inquiry.checks_and_scenarios)
        earlier = [event for event in self._span.bus.all(MutantsTried) if event.key == self._key]
        self._on_record = dict(self._catches_that_still_hold())
        self._on_record |= {name: result for event in earlier for name, result in event.results.items()}
        self._unrecorded: dict[str, MutantResult] = {}
        self._began = self._recorded_at = time.monotonic()
        self._time_limit = inquiry.lab.runner.timeout
        uses_a_browser = inquiry.scenarios and any(scenario.picture for scenario in inquiry.scenarios.now.scenarios)
        usual_number = _USUAL_NUMBER_IN_A_BROWSER if uses_a_browser else _USUAL_NUMBER_FOR_SCENARIOS
        self._most_for_scenarios = inquiry.intent.most_mutants or usual_number
        self.ran_out_of_time = False
        self.left_to_scenarios: set[Mutant] = set()
        """Those that scenarios might have caught, had their budget been enough. They count as not tried."""

    def run(self, mutant: Mutant) -> None:
        if mutant.id in self._on_record:
            self.results[mutant] = self._on_record[mutant.id]
        elif mutant.kind is Kind.OLD_CODE and syntax_error(mutant.source.path, mutant.text):
            self.results[mutant] = MutantResult(outcome=MutantOutcome.INVALID)
        elif time.monotonic() - self._began > self._time_limit:
            self.ran_out_of_time = True
        elif result := self._by_tests_and_then_scenarios(mutant):
            self.results[mutant] = self._unrecorded[mutant.id] = result
            if time.monotonic() - self._recorded_at > _SECONDS_BETWEEN_RECORDS:
                self.record()
        else:
            self.left_to_scenarios.add(mutant)

    def _by_tests_and_then_scenarios(self, mutant: Mutant) -> MutantResult | None:
        result = self._runner.run(mutant)
        is_open = result.outcome in (MutantOutcome.SURVIVED, MutantOutcome.UNREACHED)
        if not is_open or not self._runner.scenarios_reach(mutant):
            return result
        if not self._has_scenarios_to_spend_on(mutant):
            return None
        result = self._runner.run_scenarios(mutant)
        return result.but(basis=self._basis_of(result.test)) if result.outcome is MutantOutcome.KILLED else result

    def _catches_that_still_hold(self) -> Iterator[tuple[str, MutantResult]]:
        """Scenarios are slow, so a round that only adds tests does not have them catch the same mutants again."""
        for event in self._span.bus.all(MutantsTried):
            for name, result in event.results.items():
                if result.basis and result.basis == self._basis_of(result.test):
                    yield name, result

    def _basis_of(self, scenario: str) -> str:
        """Empty for one that the project keeps, as its fixtures may change."""
        intent = self._inquiry.intent
        text = intent.scenarios.get(file_of(scenario).rpartition("/")[2])
        if text is None:
            return ""
        imported = [other for name, other in sorted(intent.scenarios.items()) if name.removesuffix(".py") in text]
        start = intent.start.model_dump_json() if intent.start else ""
        return digest("\0".join([self._inquiry.lab.hash_of_the_code(), start, text, *imported]).encode())[:16]

    def _has_scenarios_to_spend_on(self, mutant: Mutant) -> bool:
        """A line that they have begun with is carried on until one of its mutants is caught."""
        spent = [other for other, result in self.results.items() if result.took_scenarios]
        on_its_line = [other for other in spent if (other.source, other.lines[0]) == (mutant.source, mutant.lines[0])]
        return len(spent) < self._most_for_scenarios or (bool(on_its_line) and not self.caught(on_its_line))

    def record(self) -> None:
        if self._unrecorded:
            planned = max(self._planned, len(self.results))
            self._span.emit(
                MutantsTried(results=self._unrecorded, done=len(self.results), planned=planned, key=self._key)
            )
        self._unrecorded = {}
        self._recorded_at = time.monotonic()

    def has_spent(self, budget: int) -> bool:
        """Invalid mutants do not count, until there are as many of them as the budget."""
        invalid = sum(result.outcome is MutantOutcome.INVALID for result in self.results.values())
        return len(self.results) - min(invalid, budget) >= budget

    def with_outcome(self, mutants: list[Mutant], *outcomes: MutantOutcome) -> list[Mutant]:
        return [mutant for mutant in mutants if mutant in self.results and self.results[mutant].outcome in outcomes]

    def caught(self, mutants: list[Mutant]) -> list[Mutant]:
        return self.with_outcome(mutants, MutantOutcome.KILLED, MutantOutcome.HUNG)

    def survivors(self, mutants: list[Mutant]) -> list[Mutant]:
        return self.with_outcome(mutants, MutantOutcome.SURVIVED)


def try_them(lines: list[Line], trials: Trials, most: int | None) -> None:
    """Each line takes its turn, and those with no catch yet go first, so that a small sample still touches all.

    Unless there is a `most`, those lines go on past the usual number.
    """
    waiting = {id(line): list(line.mutants) for line in lines}
    try:
        while turn := [line for line in lines if waiting[id(line)]]:
            without_a_catch = [line for line in turn if not trials.caught(line.mutants)]
            budget = USUAL_NUMBER if most is None and not without_a_catch else most
            for line in without_a_catch or turn:
                if trials.ran_out_of_time or (budget is not None and trials.has_spent(budget)):
                    return
                if (mutant := waiting[id(line)].pop(0)) not in trials.results:
                    trials.run(mutant)
    finally:
        trials.record()


def lines_of(logic: list[Logic], old_code: list[Mutant]) -> list[Line]:
    lines: dict[tuple[str, int], Line] = {}
    for found in logic:
        path = found.place.source.path
        mutants = mutants_of(found)
        for number in {*found.lines, *(mutant.lines[0] for mutant in mutants)}:
            lines.setdefault((path, number), Line(path, number)).logic.append(found)
        for mutant in mutants:
            lines[path, mutant.lines[0]].mutants.append(mutant)
    for mutant in old_code:
        for line in filter(None, (lines.get((mutant.source.path, number)) for number in mutant.lines)):
            alike = [other for other in line.mutants if _are_alike(mutant, other)]
            line.mutants += [] if alike else [mutant]
            line.old_code += alike or [mutant]
    return [lines[key] for key in sorted(lines)]


def _are_alike(mutant: Mutant, other: Mutant) -> bool:
    return len(mutant.lines) == 1 and mutant.text == other.text
