"""Finds the calls on which another version of the code differs from the changed one.

A false difference is worse than a missed one. So each is made again, and counts only if both versions agree with
themselves before and after the other has run. That rules out the clock, and whatever one call leaves for the next.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.checks import Check
from cli_engineer.core.records.files import FileStates
from cli_engineer.proof.change import ChangeSet, Edit
from cli_engineer.proof.differential.calls import Call, Function, Value
from cli_engineer.proof.differential.functions import Definition, constants_in, definitions_in, with_their_callers
from cli_engineer.proof.differential.inputs import Variations, from_annotations, in_turn, smaller_than
from cli_engineer.proof.differential.runner import Answer, CallRunner
from cli_engineer.proof.source import CodePlace, SourceFile, changed_places, instrumented

_MOST_RECORDED = 400
_MOST_SEEDS = 8
_MOST_MADE_UP = 1200
_MOST_FOR_ONE_FUNCTION = 300
_MOST_CONSTANTS = 12
_LONGEST_CONSTANT = 40
_MOST_KINDS = 12
_MOST_SMALLER = 15
_REPEATS = 4
_MAKES_A_SET = re.compile(r"\b(frozen)?set\(|\{[^{}:]* for ")


@dataclass(frozen=True)
class Disagreement:
    """A call, with its answer in the changed code and in the other version."""

    call: Call
    ours: Answer
    theirs: Answer

    @property
    def kind(self) -> tuple[object, ...]:
        """Two of one kind are likely to have one cause."""
        errors = [answer.error and answer.text for answer in (self.ours, self.theirs)]
        return self.ours.marks or self.call.function, *errors, self.call != self.call.without_signs


class Differential:
    """The calls that reach a change, and their answers in the changed code. Each is worked out when first needed."""

    def __init__(self, change: ChangeSet, checks: Sequence[Check], runner: CallRunner) -> None:
        """The calls of the tests are recorded while `checks` run."""
        self._change = change
        self._checks = checks
        self._variations: dict[Function, Variations] = {}
        self.runner = runner
        self.edits = [edit for edit in change.edits if edit.changes_code and can_be_called(edit.new)]

    @cached_property
    def entries(self) -> dict[Function, Definition]:
        """The public functions that have changed, or that use something of their file's that has."""
        found: dict[Function, Definition] = {}
        for edit in self.edits:
            calling = edit.new.instrumentation and edit.new.instrumentation.calling
            assert calling
            definitions = definitions_in(edit.new)
            changed = {one.name.split(".")[0 if one.is_a_constructor else -1] for one in self.changed_in(edit)}
            changed |= {place.assigned_name for place in self._places_in(edit) if not place.function} - {""}
            callers = with_their_callers(changed, definitions)
            found |= {Function(edit.path, one.name, calling): one for one in callers if one.is_public}
        return found

    def changed_in(self, edit: Edit) -> list[Definition]:
        offsets = sorted(place.tokens[-1].start_byte for place in self._places_in(edit))
        return [one for one in definitions_in(edit.new) if one.holds_any(offsets)]

    @cached_property
    def recorded(self) -> list[Call]:
        """Calls that the tests make. Those with values from the changed lines of the tests are not left out."""
        by_name = {(function.path, function.name): function for function in self.entries}
        new_tests = "\n".join(_added_text(edit) for edit in self._change.edits if edit.changes_tests)
        calls = defaultdict(list)
        for entry in self._log:
            if (function := by_name.get((entry["path"], entry["name"]))) and "arguments" in entry:
                calls[function].append(Call.recorded(function, entry))

        def is_from_old_tests(call: Call) -> tuple[bool, int]:
            constants = [str(value) for _, value in call.values() if not isinstance(value, tuple)]
            return not all(constant in new_tests for constant in constants), len(str(call))

        return list(in_turn(sorted(found, key=is_from_old_tests) for found in calls.values()))[:_MOST_RECORDED]

    @cached_property
    def called_by_tests(self) -> set[tuple[str, str]]:
        """The paths and names of those among the `entries`."""
        names = {(function.path, function.name) for function in self.entries}
        return names.intersection((entry["path"], entry["name"]) for entry in self._log)

    @cached_property
    def answers(self) -> dict[Call, Answer]:
        """Of the tests' calls, and of those that are made up from the ones that reach the change."""
        sampled = [
            call for function, one in self.entries.items() for call in from_annotations(function, one.parameters)
        ]
        first = self._ours([*self.recorded, *sampled])
        by_function: dict[Function, dict[Call, Answer]] = defaultdict(dict)
        for call, answer in first.items():
            by_function[call.function][call] = answer
        for function, definition in self.entries.items():
            if seeds := self._seeds(by_function[function]):
                self._variations[function] = Variations(seeds, definition.parameters, self._constants(definition))
        share = min(_MOST_MADE_UP // max(len(self._variations), 1), _MOST_FOR_ONE_FUNCTION)
        made_up = [call for variations in self._variations.values() for call in variations.calls(share)]
        return self._ours([call for call in made_up if call not in first]) | first

    @cached_property
    def old_answers(self) -> dict[Call, Answer]:
        calls = [call for call, answer in self.answers.items() if not answer.failure and self.was_there(call.function)]
        return self.runner.answers(self._change.old_files, calls)

    def was_there(self, function: Function) -> bool:
        return function.name in self._old_names[function.path]

    @cached_property
    def all_with_the_old_code(self) -> list[Disagreement]:
        """Before any has been confirmed."""
        return self._disagreements(self.answers, self.old_answers)

    @cached_property
    def changed_for_the_tests(self) -> list[Disagreement]:
        recorded = set(self.recorded)
        return [one for one in self.all_with_the_old_code if one.call in recorded]

    def with_the_old_code(self) -> list[Disagreement]:
        """The smallest of each kind."""
        found = _smallest_of_each_kind(self._unless_the_sign_is_beside_the_point(), shun=self.recorded)
        smaller = [
            call for one in found if one.call not in self.recorded for call in smaller_than(one.call)[:_MOST_SMALLER]
        ]
        calls = [*(one.call for one in found), *smaller]
        before = self._ours(calls, _REPEATS)
        theirs = self.runner.answers(self._change.old_files, calls * _REPEATS)
        steady = self._steady(self._disagreements(before, theirs), self.old_answers)
        kinds = {one.kind for one in found}
        return _smallest_of_each_kind([one for one in steady if one.kind in kinds], shun=self.recorded)

    def telling_apart(self, files: FileStates, marks: Collection[int]) -> Disagreement | None:
        """The smallest call that does so, for a version that differs only where these marks are."""
        answered = [call for call, answer in self.answers.items() if not answer.failure and answer.error != "type"]
        calls = [call for call in answered if not marks or set(marks) & set(self.answers[call].marks)]
        found = self._disagreements(self.answers, self.runner.answers(files, calls))
        return next(iter(self._steady(_smallest_of_each_kind(found), {})), None)

    def unchanged_beside(self, call: Call) -> list[Call]:
        """Calls that differ from this one in one value, and that give what they gave before."""
        beside = self._variations[call.function].beside(call) if call.function in self._variations else []
        compared = [other for other in beside if other in self.old_answers and not self.old_answers[other].failure]
        return [other for other in compared if self.old_answers[other].behaviour == self.answers[other].behaviour]

    def new_constants(self, path: str) -> list[Value]:
        edit = self._change.edit_of(path)
        assert edit
        old = _constants_at(changed_places(edit.new, edit.old))
        return [value for value in _constants_at(self._places_in(edit)) if value not in old]

    @cached_property
    def _log(self) -> list[Json]:
        watched: dict[SourceFile, list[Definition]] = defaultdict(list)
        for edit in self.edits:
            wanted = [one for one in self.entries.values() if one.source is edit.new]
            constructors = [one for one in definitions_in(edit.new) if one.is_a_constructor and one not in wanted]
            watched[edit.new] += [*wanted, *constructors]
        return self.runner.recorded(self._checks, watched) if self.entries and self._checks else []

    @cached_property
    def _old_names(self) -> dict[str, set[str]]:
        return {edit.path: {one.name for one in definitions_in(edit.old)} for edit in self.edits}

    @cached_property
    def _with_marks(self) -> FileStates:
        texts = instrumented(self._change.places, mark_of=lambda found: found.calling.mark if found.calling else "")
        return {
            edit.path: self._change.version_of(edit.path, texts[edit.path]) for edit in self.edits if edit.path in texts
        }

    def _ours(self, calls: Sequence[Call], times: int = 1) -> dict[Call, Answer]:
        return self.runner.answers(self._with_marks, [*calls] * times)

    def _places_in(self, edit: Edit) -> list[CodePlace]:
        return [place for place in self._change.places if place.source.path == edit.path]

    def _seeds(self, answers: dict[Call, Answer]) -> list[Call]:
        """Calls that take different ways through the changed code, or else any that work."""
        by_way = defaultdict(list)
        for call, answer in answers.items():
            if not answer.failure and answer.error != "type":
                by_way[answer.marks, answer.error, call.names].append(call)
        ways = sorted(by_way, key=lambda way: (not way[0], bool(way[1])))
        return list(in_turn(by_way[way] for way in ways))[:_MOST_SEEDS]

    def _constants(self, definition: Definition) -> list[Value]:
        return _first_of_each_type(
            [*self._constants_of_the_change[definition.source.path], *constants_in(definition.node)]
        )

    @cached_property
    def _constants_of_the_change(self) -> dict[str, list[Value]]:
        """By path. Those on the changed lines go before the others of the changed functions."""
        found = {}
        for edit in self.edits:
            on_its_lines = _constants_at([*self._places_in(edit), *changed_places(edit.new, edit.old)])
            around_them = [value for one in self.changed_in(edit) for value in constants_in(one.node)]
            found[edit.path] = _first_of_each_type([*on_its_lines, *around_them])
        return found

    def _unless_the_sign_is_beside_the_point(self) -> list[Disagreement]:
        """Few functions are meant for negative numbers, so such a call must show something that no other does."""
        found = self.all_with_the_old_code
        differing = {one.call for one in found}
        shown_without = {one.kind[:-1] for one in found if one.call == one.call.without_signs}
        unchanged = self.old_answers.keys() - differing
        return [
            one
            for one in found
            if one.call == one.call.without_signs
            or one.call.without_signs in unchanged
            or one.kind[:-1] not in shown_without
        ]

    def _disagreements(self, ours: dict[Call, Answer], theirs: dict[Call, Answer]) -> list[Disagreement]:
        found = [Disagreement(call, ours[call], answer) for call, answer in theirs.items()]
        return [one for one in found if _is_a_difference(one) and not self._may_be_the_order_of_a_set(one)]

    def _may_be_the_order_of_a_set(self, found: Disagreement) -> bool:
        edit = self._change.edit_of(found.call.function.path)
        has_the_same_characters = sorted(str(found.ours)) == sorted(str(found.theirs))
        return bool(has_the_same_characters and edit and _MAKES_A_SET.search(edit.old.text + edit.new.text))

    def _steady(self, found: list[Disagreement], theirs_earlier: dict[Call, Answer]) -> list[Disagreement]:
        after = self._ours([one.call for one in found], _REPEATS)
        return [
            one
            for one in found
            if one.ours.behaviour == after[one.call].behaviour == self.answers.get(one.call, one.ours).behaviour
            and one.theirs.behaviour == theirs_earlier.get(one.call, one.theirs).behaviour
        ]


def can_be_called(source: SourceFile) -> bool:
    return bool(source.instrumentation and source.instrumentation.calling)


def _is_a_difference(found: Disagreement) -> bool:
    """Not on an input that the other version was never meant for, and trips over."""
    ours, theirs = found.ours, found.theirs
    was_not_meant_for_it = theirs.error == "type" or (theirs.error == "accident" and bool(ours.error))
    return ours.behaviour != theirs.behaviour and not (ours.failure or theirs.failure or was_not_meant_for_it)


def _smallest_of_each_kind(found: Iterable[Disagreement], shun: Collection[Call] = ()) -> list[Disagreement]:
    """One of the calls to `shun` stands for its kind only if no other does."""
    shunned = set(shun)
    smallest: dict[object, Disagreement] = {}
    for one in sorted(found, key=lambda one: (one.call in shunned, len(str(one.call)), str(one.call))):
        smallest.setdefault(one.kind, one)
    return list(smallest.values())[:_MOST_KINDS]


def _first_of_each_type(constants: list[Value]) -> list[Value]:
    short = [value for value in constants if len(str(value)) < _LONGEST_CONSTANT]
    by_type = [dict.fromkeys(value for value in short if type(value) is kind) for kind in (int, float, str)]
    return [value for values in by_type for value in list(values)[:_MOST_CONSTANTS]]


def _constants_at(places: Iterable[CodePlace]) -> list[Value]:
    return [value for place in places for token in place.tokens for value in constants_in(token)]


def _added_text(edit: Edit) -> str:
    return "\n".join(edit.new.line_at(number - 1) for number in edit.changed_lines)
