"""Compares two versions of a Python file by making the same calls in both.

The calls are a request's examples, and variations of them. The right answers to those are unknown, but two versions can
differ on them. What a function accepts is unknown too, so a variation is made only of what the examples hold: the range
of their numbers, their letters and their items, and the same length wherever the examples all have one length.
"""

import ast
import json
import random
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cli_engineer.core.records.checks import Check, Phase, Source
from cli_engineer.core.records.files import FileStates
from cli_engineer.proof.checks.examples import SCRIPTS
from cli_engineer.proof.checks.executor import CheckExecutor
from cli_engineer.toolchains.python.environment import module_name

_TRIES = 200
_MOST_MOVES = 3
_LARGEST_STEP = 6  # how far beyond an example's number a variation may go

Answers = list[str]
"""What one version of the code gives for each call."""


@dataclass(frozen=True)
class Differential:
    """The calls on which versions of one file are compared. They run in the scratch copy."""

    executor: CheckExecutor
    path: str
    examples: list[str]
    variations: list[str]

    @property
    def calls(self) -> list[str]:
        return [*self.examples, *self.variations]

    def own_answers(self) -> Answers | None:
        """Those of the changed project. None unless every call was made."""
        return self._answers(self._check("the code's answers to calls like the examples"), Phase.ANSWERS, {})

    def answers_of(self, text: str, ours: Answers) -> Answers | None:
        """Those of the file with this other text. Its check passes only if they are `ours`."""
        files: FileStates = {self.path: self.executor.change.version_of(self.path, text)}
        return self._answers(self._check("gives the same answers", json.dumps(ours)), Phase.SECOND_ATTEMPT, files)

    def agree_on_the_examples(self, ours: Answers, theirs: Answers) -> bool:
        return ours[: len(self.examples)] == theirs[: len(self.examples)]

    def first_difference(self, ours: Answers, theirs: Answers) -> str:
        rows = zip(self.calls, ours, theirs, strict=True)
        return next(f"for {call} the code gives {own}, against {other}" for call, own, other in rows if own != other)

    def _check(self, title: str, *expected: str) -> Check:
        arguments = ["python", str(SCRIPTS / "run_calls.py"), module_name(self.path), json.dumps(self.calls), *expected]
        return Check(command=shlex.join(arguments), source=Source.REQUEST, title=title)

    def _answers(self, check: Check, phase: Phase, files: FileStates) -> Answers | None:
        last_line = self.executor.trial(check, phase, files).output.strip().rpartition("\n")[2]
        try:
            answers = json.loads(last_line)
        except ValueError:
            return None
        return answers if isinstance(answers, list) and len(answers) == len(self.calls) else None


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
