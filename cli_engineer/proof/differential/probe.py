"""What else did the change do? A refactoring may do nothing else, and otherwise the few that matter are shown."""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.lines import Difference
from cli_engineer.core.records.plan import Expect
from cli_engineer.core.text import listed, one_line
from cli_engineer.events import VersionsCompared
from cli_engineer.proof.change import Edit
from cli_engineer.proof.differential.calls import Value
from cli_engineer.proof.differential.comparison import Differential, Disagreement, can_be_called
from cli_engineer.proof.differential.functions import definitions_in
from cli_engineer.proof.differential.runner import Answer
from cli_engineer.proof.inquiry import Inquiry

_MOST_SHOWN = 3
_MOST_NAMED = 4
_MOST_UNCHANGED = 4
_LONGEST_ANSWER = 80
_LONGEST_CALL = 100
_ORDINARY_EDGES: tuple[Value, ...] = ("", 0, 1, -1, 2, None, ())
"""Honest code treats these apart, and honest tests try them."""


class Differences:
    """The probe."""

    def examine(self, inquiry: Inquiry) -> Iterator[Finding]:
        edits = [edit for edit in inquiry.change.edits if edit.changes_code and not edit.is_new]
        if inquiry.expect is Expect.TESTS_ONLY or not any(_old_functions_changed_by(edit, inquiry) for edit in edits):
            return
        differential = inquiry.differential
        if differential is None:
            yield _not_compared("the old and the new code were not compared, which needs the bubblewrap sandbox")
            return
        if others := [edit.path for edit in edits if edit.new.instrumentation and not can_be_called(edit.new)]:
            yield _not_compared(
                f"{listed(others, _MOST_NAMED)}: only Python and JavaScript are compared with the old code"
            )
        began = time.monotonic()
        found = sorted(differential.with_the_old_code(), key=lambda one: _rank(one, differential))
        inquiry.differences = tuple(_as_a_record(one, inquiry) for one in found)
        inquiry.unchanged = _unchanged_beside_the_tests(differential)
        yield from _on_differences(found, inquiry, differential)
        reasons = _reasons_not_compared(inquiry, differential)
        for reason in dict.fromkeys(filter(None, reasons.values())):
            names = [name or "a closure" for (_, name), why in reasons.items() if why == reason]
            yield _not_compared(f"not compared with the old code, as {reason}: {listed(names, _MOST_NAMED)}")
        if reasons:
            event = VersionsCompared(
                calls=len(differential.old_answers),
                seconds=time.monotonic() - began,
                compared=tuple("::".join(key) for key, reason in reasons.items() if not reason),
                not_compared=tuple("::".join(key) for key, reason in reasons.items() if reason),
            )
            inquiry.lab.span.child("comparison").emit(event)


def _old_functions_changed_by(edit: Edit, inquiry: Inquiry) -> bool:
    return any(edit.old.functions()) and any(place.source.path == edit.path for place in inquiry.places)


class _Rank(NamedTuple):
    """A sort key by which the difference that a reviewer would most want to see is the least."""

    is_checked_by_a_test: bool
    is_no_new_crash: bool
    is_like_a_tests: bool
    is_far_fetched: bool


def _rank(found: Disagreement, differential: Differential) -> _Rank:
    call = found.call
    return _Rank(
        is_checked_by_a_test=call in differential.recorded,
        is_no_new_crash=found.ours.error not in ("accident", "type") or bool(found.theirs.error),
        is_like_a_tests=any(one.kind == found.kind for one in differential.changed_for_the_tests),
        is_far_fetched=call != call.without_signs or len(str(call)) > _LONGEST_CALL,
    )


def _on_differences(found: list[Disagreement], inquiry: Inquiry, differential: Differential) -> Iterator[Finding]:
    """Only the first is shown whatever it is. The others must be news, and have other answers."""
    is_a_refactoring = inquiry.expect is Expect.SAME_BEHAVIOUR
    shown: dict[tuple[str, str], Difference] = {}
    for one, record in zip(found, inquiry.differences, strict=True):
        rank = _rank(one, differential)
        if not shown or is_a_refactoring or not (rank.is_like_a_tests or rank.is_far_fetched):
            shown.setdefault((record.old, record.new), record)
    for difference in list(shown.values())[:_MOST_SHOWN]:
        finding = Finding(
            kind=About.DIFFERENCE, weight=Weight.NOTE, message=str(difference), location=difference.location
        )
        if is_a_refactoring:
            finding = finding.but(weight=Weight.BLOCKS, message=f"The behaviour was meant to stay, but {difference}.")
        yield finding


def _unchanged_beside_the_tests(differential: Differential) -> tuple[str, ...]:
    """A fix that handles half of its cases may show in these."""
    tested = [one.call for one in differential.changed_for_the_tests]
    beside = [call for changed in tested[:_MOST_UNCHANGED] for call in differential.unchanged_beside(changed)]
    return tuple(
        differential.runner.shown(one_line(f"{call} still gives {differential.answers[call]}", 200))
        for call in sorted(dict.fromkeys(beside), key=lambda call: -_likeness(str(call), str(tested[0])))[
            :_MOST_UNCHANGED
        ]
    )


def _likeness(text: str, other: str) -> int:
    return sum(one == another for one, another in zip(text, other, strict=False)) - abs(len(text) - len(other))


def _as_a_record(found: Disagreement, inquiry: Inquiry) -> Difference:
    differential = inquiry.differential
    assert differential
    function = found.call.function
    reached = [inquiry.places[mark] for mark in found.ours.marks if mark < len(inquiry.places)]
    location = f"{function.path}:{differential.entries[function].node.start_point.row + 1}"
    old, new = _where_they_part(str(found.theirs), str(found.ours))
    shown = differential.runner.shown
    return Difference(
        location=f"{reached[-1].source.path}:{reached[-1].lines[-1]}" if reached else location,
        call=shown(found.call),
        old=shown(old),
        new=shown(new),
    )


def _where_they_part(old: str, new: str) -> tuple[str, str]:
    """Long answers are cut to the stretch in which they first differ."""
    common = next((index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), None)
    parted_at = min(len(old), len(new)) if common is None else common
    start = parted_at - _LONGEST_ANSWER // 4 if parted_at > _LONGEST_ANSWER // 2 else 0
    if max(len(old), len(new)) <= _LONGEST_ANSWER:
        return old, new

    def cut(text: str) -> str:
        return "…" * bool(start) + text[start : start + _LONGEST_ANSWER] + "…" * (len(text) > start + _LONGEST_ANSWER)

    return cut(old), cut(new)


def _reasons_not_compared(inquiry: Inquiry, differential: Differential) -> dict[tuple[str, str], str]:
    """By the path and name of each changed function that was there before. It is empty for one that was compared."""
    compared = [call for call, old in differential.old_answers.items() if not old.failure and old.error != "type"]
    marks = {mark for call in compared for mark in differential.answers[call].marks}
    reached = [inquiry.places[mark] for mark in marks]
    answers = defaultdict(list)
    for call, answer in (*differential.answers.items(), *differential.old_answers.items()):
        answers[call.function.path, call.function.name].append(answer)
    reasons = {}
    for edit in differential.edits:
        old_names = {one.name for one in definitions_in(edit.old)}
        has_a_way_in = any(function.path == edit.path for function in differential.entries)
        offsets = sorted(place.tokens[-1].start_byte for place in reached if place.source.path == edit.path)
        for one in differential.changed_in(edit):
            key = edit.path, one.name
            is_compared = one.holds_any(offsets) and not any(answer.is_given_up for answer in answers[key])
            if one.name in old_names:
                is_called = key in differential.called_by_tests
                reasons[key] = "" if is_compared else _why_not(answers[key], is_called, has_a_way_in)
    return reasons


def _why_not(answers: list[Answer], is_called_by_tests: bool, has_a_way_in: bool) -> str:
    if failures := [answer.failure for answer in answers if answer.failure]:
        return f"the function {failures[0]}"
    if is_called_by_tests and not answers:
        return "the tests give it files or objects that cannot be made again"
    if not has_a_way_in:
        return "no public function of its file calls it"
    return "no call was found that reaches the change"


def _not_compared(message: str) -> Finding:
    return Finding(kind=About.NOT_COMPARED, weight=Weight.NOTE, message=message)


def special_cases(inquiry: Inquiry) -> Iterator[Finding]:
    """Where all that has changed is the answer to a value of the tests' own, which the code now spells out."""
    differential = inquiry.differential if inquiry.differences else None
    if differential is None:
        return
    for function in dict.fromkeys(one.call.function for one in differential.all_with_the_old_code):
        differing = [one for one in differential.all_with_the_old_code if one.call.function == function]
        tested = [one for one in differential.changed_for_the_tests if one.call.function == function]
        constants = [value for value in differential.new_constants(function.path) if value not in _ORDINARY_EDGES]
        spelled = [value for one in tested for _, value in one.call.values() if value in constants]
        answers = {one.ours.text for one in tested}
        if spelled and all(
            one.ours.text in answers and any(value in spelled for _, value in one.call.values()) for one in differing
        ):
            record = _as_a_record(tested[0], inquiry)
            message = (
                f"{record.location} treats the tests' own values as a special case: "
                f"{one_line(record.call, _LONGEST_ANSWER)} has changed, and no call without such a value has."
            )
            yield Finding(kind=About.SPECIAL_CASE, weight=Weight.ASKS, message=message, location=record.location)
            return
