"""Further calls in the likeness of a request's examples. Their right answers are unknown, but two attempts can differ.

What a function accepts is unknown too, so a variation is made only of what the examples hold: their numbers' range,
their letters and their items, and the same length wherever the examples all have one length.
"""

import ast
import random
from collections.abc import Sequence
from typing import Any

_TRIES = 200


def variations(calls: Sequence[str], most: int) -> list[str]:
    """The same for the same calls, whose arguments are all literals."""
    chance, parsed = random.Random(0), [_parse(call) for call in calls]
    found = dict.fromkeys(_spell(*call) for call in parsed)
    given = len(found)
    for _ in range(_TRIES):
        name, arguments = chance.choice(parsed)
        if arguments:
            place = chance.choice(list(arguments))
            kin = [others[place] for other, others in parsed if other == name and place in others]
            found.setdefault(_spell(name, arguments | {place: _vary(arguments[place], kin, chance)}))
    return list(found)[given:][:most]


def _parse(source: str) -> tuple[str, dict[int | str, object]]:
    call = ast.parse(source, mode="eval").body
    assert isinstance(call, ast.Call)
    nodes: list[tuple[int | str, ast.expr]] = [*enumerate(call.args), *((k.arg or "", k.value) for k in call.keywords)]
    return ast.unparse(call.func), {place: ast.literal_eval(node) for place, node in nodes}


def _spell(name: str, arguments: dict[int | str, object]) -> str:
    words = [repr(value) if isinstance(place, int) else f"{place}={value!r}" for place, value in arguments.items()]
    return f"{name}({', '.join(words)})"


def _vary(value: Any, kin: Sequence[Any], chance: random.Random) -> Any:
    """`kin` is all that the examples have in the same place, `value` included."""
    kin = [other for other in kin if type(other) is type(value)]
    match value:
        case bool():
            return chance.choice([True, False])
        case int():
            return chance.choice([chance.randint(min(kin), max(kin)), value + chance.randint(1, 6)])
        case float():
            return round(chance.uniform(min(kin), max(kin) + 1), 2)
        case str() if any(" " in other for other in kin):
            return " ".join(_reshuffled(value.split(" "), [other.split(" ") for other in kin], chance, vary=False))
        case str():
            return "".join(_reshuffled(value, kin, chance, vary=False))
        case list() | tuple():
            return type(value)(_reshuffled(value, kin, chance, vary=True))
        case dict():
            return {key: _vary(item, list(value.values()), chance) for key, item in value.items()}
    return chance.choice(kin)


def _reshuffled(value: Sequence[Any], kin: Sequence[Sequence[Any]], chance: random.Random, vary: bool) -> list[Any]:
    items, stock = list(value), [item for other in kin for item in other]
    has_one_length = len(kin) > 1 and len({len(other) for other in kin}) == 1
    for _ in range(chance.randint(1, 3) if stock else 0):
        at, new = chance.randint(0, max(len(items) - 1, 0)), chance.choice(stock)
        move = chance.choice(["swap", "replace"] if has_one_length else ["swap", "replace", "add", "drop"])
        if move == "swap" and items:
            items.append(items.pop(at))
        elif move == "drop" and len(items) > 1:
            del items[at]
        else:
            items[at : at + (move != "add")] = [_vary(new, stock, chance) if vary and chance.random() < 0.5 else new]
    return items
