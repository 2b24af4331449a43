"""Makes new calls out of those that the tests make, and smaller ones out of a call that shows a difference.

A value keeps its type, since nothing else is known of what a function accepts. The same seeds give the same calls.
"""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

from cli_engineer.proof.differential.calls import Call, Code, Function, Position, Value
from cli_engineer.proof.differential.functions import Parameter

Item = TypeVar("Item")

_SHARE_OF_SINGLE_CHANGES = 0.7
_MOST_CHANGES = 3
_LONGEST_STRING = 200
_LARGEST_NUMBER = 1e30


def from_annotations(function: Function, parameters: Sequence[Parameter]) -> list[Call]:
    """None unless each argument that it needs has a plain type."""
    needed = [parameter.samples for parameter in parameters if not parameter.is_optional]
    if "." in function.name or not all(needed):
        return []
    rows = [tuple(samples[min(index, len(samples) - 1)] for samples in needed) for index in range(2)]
    return list(dict.fromkeys(Call(function, Code(function.name), row, ("",) * len(row)) for row in rows))


class Variations:
    """Of the calls of one function. `constants` are those of both versions of the code, the changed ones first."""

    def __init__(self, seeds: Sequence[Call], parameters: Sequence[Parameter], constants: Sequence[Value]) -> None:
        self._seeds = seeds
        self._parameters = parameters
        self._numbers = [value for value in constants if type(value) in (int, float)]
        self._strings = [value for value in constants if isinstance(value, str) and value]
        self._known: dict[Position, list[Value]] = {}
        for position, value in chain.from_iterable(seed.values() for seed in seeds):
            self._known.setdefault(position, []).append(value)
        for index, parameter in enumerate(parameters, 1):
            self._known.setdefault((index,), []).extend(parameter.samples)
        self._neighbours: dict[Call, list[Call]] = {}

    def calls(self, most: int) -> list[Call]:
        """First those that differ from a seed in one value, and then some that differ in more."""
        nearest = [call for call in dict.fromkeys(in_turn(map(self.beside, self._seeds))) if call not in self._seeds]
        found = dict.fromkeys(nearest[: int(most * _SHARE_OF_SINGLE_CHANGES)])
        chance = random.Random(0)
        for _ in range(most - len(found) if nearest else 0):
            call = chance.choice(self._seeds)
            for _ in range(chance.randint(2, _MOST_CHANGES)):
                call = self._one_change(call, chance)
            found[call] = None
        return [call for call in found if call not in self._seeds]

    def beside(self, call: Call) -> list[Call]:
        """Those that differ from it in one value, the likeliest to tell first."""
        if call not in self._neighbours:
            changed = (
                [call.with_value(position, other) for other in self._others(position, value)]
                for position, value in call.values()
            )
            self._neighbours[call] = list(dict.fromkeys(in_turn([self._with_an_option(call), *changed])))
        return self._neighbours[call]

    def _one_change(self, call: Call, chance: random.Random) -> Call:
        values, options = list(call.values()), self._with_an_option(call)
        if options and chance.randint(0, len(values)) == 0:
            return chance.choice(options)
        position, value = chance.choice(values) if values else ((), None)
        others = self._others(position, value) if values else []
        return call.with_value(position, chance.choice(others)) if others else call

    def _with_an_option(self, call: Call) -> list[Call]:
        """With an argument that it leaves out."""
        by_name = call.function.calling.has_named_arguments
        left_out = [found for found in self._parameters[call.names.count("") :] if found.name not in call.names]
        return [
            call.with_argument(parameter.name if by_name else "", value)
            for parameter in (left_out if by_name else left_out[:1])
            for sample in parameter.samples[:1]
            for value in [*self._others((), sample)[:3], sample]
            if parameter.is_optional and not call.is_a_property
        ]

    def _others(self, position: Position, value: Value) -> list[Value]:
        known = self._known.get(position, [])
        match value:
            case bool():
                return [not value]
            case int() | float():
                takes_fractions = any(isinstance(other, float) for other in (value, *known))
                made: list[Value] = list(_numbers_near(value, self._numbers, takes_fractions))
            case str():
                made = [text for text in _strings_near(value, self._strings) if len(text) < _LONGEST_STRING]
            case tuple():
                made = [value[::-1], (), value[:1], value[1:], (*value, *value[:1]), (*value[1:], *value[:1])]
            case _:
                made = []
        return [*made, *known[:8]]


def _numbers_near(value: float, constants: Sequence[Value], takes_fractions: bool) -> Iterator[float]:
    numbers = [constant for constant in constants if isinstance(constant, int) or takes_fractions]
    bounds = [bound + step for bound in numbers if isinstance(bound, int | float) for step in (0, 1, -1)]
    fractions = [value + 0.5, 1.23456789, value - 0.001, 0.5] if takes_fractions else []
    usual = [-value, 0, value + 1, 1, -1, value - 1, 2, value * 10, value * 1000, 7, 100, -2, 12345]
    return (number for number in in_turn([bounds, usual, fractions]) if abs(number) < _LARGEST_NUMBER)


def _strings_near(text: str, constants: Sequence[str]) -> list[str]:
    middle = len(text) // 2
    with_constants = [
        (
            constant,
            constant + "x",
            text + constant,
            constant + text,
            text[:middle] + constant + text[middle:],
            "x" + constant,
        )
        for constant in constants
    ]
    usual = [
        "", text + "x", f" {text}", f"{text} ", text.upper(), text[:-1], text[1:], text.lower(), text * 2, " ",
        re.sub(r"(\W)", r"\1\1", text, count=1), re.sub(r"\d+", "0", text), re.sub(r"\d+", r"1\g<0>", text),
        text.replace("\n", "\r"), f"{text}\n", f"a\n{text}", f"é{text}", text[::-1], text[:middle], "a", "1",
    ]  # fmt: skip
    return list(in_turn([usual, list(chain.from_iterable(with_constants))]))


def smaller_than(call: Call) -> list[Call]:
    """With one argument less or one value simpler."""
    named = [index for index, name in enumerate(call.names) if name]
    found = [call.without_argument(index) for index in named]
    for position, value in call.values():
        if isinstance(value, str | tuple):
            middle = len(value) // 2
            simpler: list[Value] = [value[:1], value[:middle], value[middle:], value[1:], value[:-1]]
        elif type(value) in (int, float) and isinstance(value, int | float):
            simpler = [int(value), 1, int(value / 10), int(value / 2)] if value > 0 else []
        else:
            simpler = []
        found += [call.with_value(position, other) for other in simpler]
    return [other for other in dict.fromkeys(found) if len(str(other)) < len(str(call))]


def in_turn(lists: Iterable[Sequence[Item]]) -> Iterator[Item]:
    """The first of each, then the second of each, and so on."""
    waiting = list(lists)
    for index in range(max(map(len, waiting), default=0)):
        yield from (items[index] for items in waiting if index < len(items))
