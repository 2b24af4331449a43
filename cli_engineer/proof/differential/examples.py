"""Calls that are like a request's examples, on which two attempts at one file are compared.

Attempts are free to differ on an input that the request does not mean. So a variation is made only of what the examples
hold: the range of their numbers, their letters and their items, and their length wherever they all have the same.
"""

import ast
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cli_engineer.proof.differential.calls import Call, Code, Function
from cli_engineer.proof.source import SourceFile

_TRIES = 200
_MOST_MOVES = 3
_LARGEST_STEP = 6  # how far beyond an example's number a variation may go


@dataclass(frozen=True)
class _Call:
    """A call whose arguments are all literals."""

    function: str
    arguments: dict[int | str, object]
    """By position or by keyword."""

    @classmethod
    def parse(cls, source: str) -> "_Call":
        node = ast.parse(source, mode="eval").body
        assert isinstance(node, ast.Call)
        arguments: dict[int | str, object] = dict(enumerate(map(ast.literal_eval, node.args)))
        for keyword in node.keywords:
            arguments[keyword.arg or ""] = ast.literal_eval(keyword.value)
        return cls(ast.unparse(node.func), arguments)

    def __str__(self) -> str:
        written = [repr(value) if isinstance(key, int) else f"{key}={value!r}" for key, value in self.arguments.items()]
        return f"{self.function}({', '.join(written)})"


def as_a_call(source: str, file: SourceFile) -> Call:
    assert file.instrumentation and file.instrumentation.calling
    parsed = _Call.parse(source)
    names = tuple(key if isinstance(key, str) else "" for key in parsed.arguments)
    arguments = tuple(Code(repr(value)) for value in parsed.arguments.values())
    return Call(
        Function(file.path, parsed.function, file.instrumentation.calling), Code(parsed.function), arguments, names
    )


def variations(example_calls: Sequence[str], most: int) -> list[str]:
    """New calls, each of which differs from an example in one argument. The same examples give the same calls."""
    rng = random.Random(0)
    examples = [_Call.parse(source) for source in example_calls]
    known = {str(example) for example in examples}
    found = []
    for _ in range(_TRIES):
        example = rng.choice(examples)
        if not example.arguments:
            continue
        key = rng.choice(list(example.arguments))
        same_function = [other for other in examples if other.function == example.function]
        samples = [other.arguments[key] for other in same_function if key in other.arguments]
        varied = _vary(example.arguments[key], samples, rng)
        source = str(_Call(example.function, example.arguments | {key: varied}))
        if source not in known:
            known.add(source)
            found.append(source)
    return found[:most]


def _vary(value: Any, samples: Sequence[Any], rng: random.Random) -> Any:
    """A value like this one. `samples` is all that the examples have in the same place, `value` included."""
    samples = [sample for sample in samples if type(sample) is type(value)]
    match value:
        case bool():
            return rng.choice([True, False])
        case int():
            within_range = rng.randint(min(samples), max(samples))
            a_little_more = value + rng.randint(1, _LARGEST_STEP)
            return rng.choice([within_range, a_little_more])
        case float():
            return round(rng.uniform(min(samples), max(samples) + 1), 2)
        case str() if any(" " in sample for sample in samples):
            sentences = [sample.split(" ") for sample in samples]
            return " ".join(_rearranged(value.split(" "), sentences, rng, vary_items=False))
        case str():
            return "".join(_rearranged(value, samples, rng, vary_items=False))
        case list() | tuple():
            return type(value)(_rearranged(value, samples, rng, vary_items=True))
        case dict():
            return {key: _vary(item, list(value.values()), rng) for key, item in value.items()}
    return rng.choice(samples)


def _rearranged(
    value: Sequence[Any], samples: Sequence[Sequence[Any]], rng: random.Random, vary_items: bool
) -> list[Any]:
    """The items after a few random moves. Any new item is taken from the samples."""
    items = list(value)
    stock = [item for sample in samples for item in sample]
    if not stock:
        return items
    keeps_length = len(samples) > 1 and len({len(sample) for sample in samples}) == 1
    moves = ["to the end", "replace"] if keeps_length else ["to the end", "replace", "add", "drop"]
    for _ in range(rng.randint(1, _MOST_MOVES)):
        index = rng.randint(0, max(len(items) - 1, 0))
        new_item = rng.choice(stock)
        move = rng.choice(moves)
        if move == "to the end" and items:
            items.append(items.pop(index))
        elif move == "drop" and len(items) > 1:
            del items[index]
        else:
            if vary_items and rng.random() < 0.5:
                new_item = _vary(new_item, stock, rng)
            if move == "add" or not items:
                items.insert(index, new_item)
            else:
                items[index] = new_item
    return items
