"""Makes mutants of the changed code: a body emptied, a condition turned, an operator swapped, a constant moved."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

from cli_engineer.core.text import one_line
from cli_engineer.proof.source import CodePlace, Replacement, SourceFile, is_string, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_SWAPS = {
    "==": "!=", "!=": "==", "===": "!==", "!==": "===", "<": "<=", "<=": "<", ">": ">=", ">=": ">",
    "+": "-", "-": "+", "*": "+", "/": "*", "//": "*", "%": "*",
    "and": "or", "or": "and", "&&": "||", "||": "&&",
}  # fmt: skip
_SWAPS_OF_LOGIC = ("==", "!=", "===", "!==", "+", "-", "*", "/", "//", "%")
_OPPOSITES = {"true": "false", "false": "true", "True": "False", "False": "True"}
_HAS_AN_OPERATOR = re.compile(r"binary.*|(comparison|boolean)_operator")
_IS_NO_CODE_THAT_RUNS = re.compile(r"import|package|use_declaration|attribute_item|annotation|type(?!d_|_switch|_case)")
_RESULT_FIELDS = ("result", "return_type", "type")
_LONGEST_QUOTE = 30


class Damage(Enum):
    """How much a mutant changes."""

    ALL = auto()
    """A function does nothing."""
    LOGIC = auto()
    """A function decides or calculates otherwise, for nearly any input."""
    DETAIL = auto()
    """A boundary, a constant or a text is off."""


@dataclass(frozen=True)
class Mutant:
    """The changed code with one deliberate fault."""

    source: SourceFile
    line: int
    what: str
    replacement: Replacement
    damage: Damage

    @property
    def location(self) -> str:
        return f"{self.source.path}:{self.line}"

    @property
    def text(self) -> str:
        return self.source.replacing([self.replacement])

    @property
    def mutated_line(self) -> str:
        return self.text.split("\n")[self.line - 1].strip()

    def __str__(self) -> str:
        return f"{self.location} ({self.what})"


def mutants_in(places: Sequence[CodePlace]) -> list[Mutant]:
    """In the order in which to try them. The kinds take turns, so that a small sample still has some of each."""
    bodies = dict.fromkeys(chain.from_iterable(map(_emptied_body, places)))
    conditions = _one_from_each([list(_turned_conditions(place)) for place in places])
    tokens = _one_from_each([list(_changed_tokens(place)) for place in places])
    strings = _one_from_each([list(_changed_strings(place)) for place in places])
    return list(dict.fromkeys(_one_from_each([list(bodies), conditions, [*tokens, *strings]])))


def _one_from_each(lists: Sequence[Sequence[Mutant]]) -> list[Mutant]:
    return [found for found in chain.from_iterable(zip_longest(*lists)) if found]


def _emptied_body(place: CodePlace) -> Iterator[Mutant]:
    source = place.source
    first = source.first_statement(place.function) if place.function else None
    if place.function and first and source.instrumentation:
        result = next(filter(None, map(place.function.child_by_field_name, _RESULT_FIELDS)), None)
        leave = source.instrumentation.early_return(text_of(result) if result else "")
        yield Mutant(
            source, place.function.start_point.row + 1, "body emptied", source.before(first, leave), Damage.ALL
        )
    for token in place.tokens:
        closure = token.parent if token.parent and token.parent.type == "arrow_function" else None
        body = closure.child_by_field_name("body") if closure else None
        if body and body.type != "statement_block":
            yield _replacing(place, body, "undefined", "body emptied", Damage.ALL)


def _turned_conditions(place: CodePlace) -> Iterator[Mutant]:
    conditions = dict.fromkeys(filter(None, map(_condition_around, place.tokens)))
    for condition in conditions:
        if place.source.instrumentation and not condition.type.startswith("let_"):
            turned = place.source.instrumentation.negation.format(text_of(condition))
            if condition.type == "parenthesized_expression":
                turned = f"({turned})"
            yield _replacing(place, condition, turned, "condition turned", _logic_in(place))


def _condition_around(node: "Node") -> "Node | None":
    """Those of loops are left alone, since a loop that never ends only uses up the time."""
    while node.parent:
        if node.parent.child_by_field_name("condition") == node:
            return None if re.match("while|for|do|until|switch", node.parent.type) else node
        node = node.parent
    return None


def _changed_tokens(place: CodePlace) -> Iterator[Mutant]:
    for token in filter(_runs, place.tokens):
        text = text_of(token)
        is_an_operator = token.parent is not None and _HAS_AN_OPERATOR.fullmatch(token.parent.type)
        other = _SWAPS.get(text) if is_an_operator and not token.is_named else None
        damage = _logic_in(place) if text in _SWAPS_OF_LOGIC else Damage.DETAIL
        for replacement in filter(None, [other, _OPPOSITES.get(text), *_other_numbers(text, place)]):
            yield _replacing(place, token, replacement, f"{text} to {replacement}", damage)


def _other_numbers(text: str, place: CodePlace) -> list[str]:
    """A constant outside of functions has no body to empty, so it is also moved far, each way."""
    if not (text.isascii() and text.isdigit()):
        return []
    number = int(text)
    far = [0, number * 10] if place.function is None else []
    return [str(other) for other in (number + 1, *far) if other != number]


def _logic_in(place: CodePlace) -> Damage:
    return Damage.LOGIC if place.function else Damage.DETAIL


def _changed_strings(place: CodePlace) -> Iterator[Mutant]:
    for token in filter(_runs, place.tokens):
        text = text_of(token)
        opening = re.match(r"""\w*("{3}|'{3}|["'`])""", text)
        if is_string(token) and opening:
            other = f"{opening[0]}X{text[opening.end() :]}"
            yield _replacing(place, token, other, f"{one_line(text, _LONGEST_QUOTE)} changed", Damage.DETAIL)


def _runs(token: "Node") -> bool:
    node = token.parent
    while node and not _IS_NO_CODE_THAT_RUNS.match(node.type):
        node = node.parent
    return node is None


def _replacing(place: CodePlace, node: "Node", text: str, what: str, damage: Damage) -> Mutant:
    replacement = Replacement(node.start_byte, node.end_byte, text)
    return Mutant(place.source, node.start_point.row + 1, what, replacement, damage)
