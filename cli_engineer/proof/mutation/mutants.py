"""Makes mutants of the changed logic: the slips that people make, and each hunk of the old code put back.

The grammars name their nodes alike, so one set of operators serves all languages. A mutant keeps the types right where
the text shows them. One that does not build is found out when it is tried, and then counts for nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import accumulate
from typing import TYPE_CHECKING

from cli_engineer.core.records.files import FileStates
from cli_engineer.core.storage import digest
from cli_engineer.core.text import one_line
from cli_engineer.proof.change import ChangeSet, Edit, Hunk
from cli_engineer.proof.mutation.logic import Logic, callee_of
from cli_engineer.proof.source import Replacement, SourceFile, around, first_field, is_string, text_of
from cli_engineer.workspace.textfile import split_lines

if TYPE_CHECKING:
    from tree_sitter import Node


def _both_ways(*pairs: str) -> dict[str, tuple[str, ...]]:
    words = [pair.split() for pair in pairs]
    return {one: (other,) for first, second in words for one, other in ((first, second), (second, first))}


_OPERATORS = {
    "<": ("<=", ">="), "<=": ("<", ">"), ">": (">=", "<="), ">=": (">", "<"),
    "*": ("/",), "/": ("*",), "//": ("*",), "%": ("*",), "**": ("*",), "^": ("&",), "??": ("&&",),
    "//=": ("*=",), "%=": ("*=",), "^=": ("&=",), "||=": ("&&=",), "??=": ("&&=",),
    "in": ("not in",), "is": ("is not",),
    **_both_ways("== !=", "=== !==", "+ -", "and or", "&& ||", "& |", "<< >>"),
    **_both_ways("+= -=", "*= /=", "&= |=", "<<= >>=", "++ --"),
}  # fmt: skip
_NAMES = _both_ways(
    "true false", "True False", "min max", "Min Max", "any all", "some every", "floor ceil", "Floor Ceil",
    "startswith endswith", "startsWith endsWith", "starts_with ends_with", "HasPrefix HasSuffix",
    "lower upper", "toLowerCase toUpperCase", "ToLower ToUpper", "to_lowercase to_uppercase", "downcase upcase",
    "lstrip rstrip", "trimStart trimEnd", "is_some is_none", "is_ok is_err", "start_with? end_with?",
)  # fmt: skip
_ARITHMETIC = ("+", "-", "*", "/", "%", "+=", "-=", "*=", "&", "|", "&=", "|=", "<<", ">>")
_REFINES_ITS_RECEIVER = re.compile(r"strip|trim|copy|reverse|rev|abs|casefold|compact|uniq")
_REFINES_ITS_ARGUMENT = re.compile(r"sorted|reversed|(Math\.)?(abs|round)|(copy\.)?deepcopy|strings\.TrimSpace")

_HAS_AN_OPERATOR = re.compile(
    r"binary.*|(comparison|boolean)_operator|(augmented|operator)_assignment.*|compound_assignment_expr"
    r"|assignment_(statement|expression)|update_expression|(inc|dec)_statement"
)
_NEGATES = re.compile(r"not_operator|unary(_operator|_expression)?")
_NUMBER = re.compile(r"integer|float|number|(decimal_|hex_)?(int|integer|float|floating_point)_literal")
_DIGITS = re.compile(r"0[xXbBoO][\da-fA-F_]+|[\d_]*\.?\d[\d_]*(?:[eE][-+]?\d+)?|\d+\.")
_OPENING_QUOTE = re.compile(r"""\w*#*("{3}|'{3}|["`'/])""")
_JUMP = re.compile(r"(raise|throw|break|continue|delete|defer|go)_statement|(break|continue)_expression|break|next")
_RETURN = re.compile(r"return(_statement|_expression)?")
_ASSIGNMENT = re.compile(r"assignment(_statement|_expression)?")
_LOOP = re.compile(r"(enhanced_)?for(_in)?_(statement|expression)")
_ANY_LOOP = re.compile(rf"{_LOOP.pattern}|(while|loop)_(statement|expression)")
_ALREADY_EMPTY = re.compile(r"None|null|nil|undefined|NaN|0|''|\"\"|\[\]|\{\}|Ok\(\(\)\)")
_LONGEST_QUOTE = 40


class Kind(Enum):
    """What sort of mutant it is."""

    OLD_CODE = auto()
    """One hunk is as it was. That no test minds need not be a fault, as the hunk may be a tidy-up."""
    SAME_TYPES = auto()
    MAYBE_OTHER_TYPES = auto()
    """If it only makes the code crash over a type, that shows no more than that the line is run."""


@dataclass(frozen=True)
class Mutant:
    """The changed code with one deliberate fault."""

    source: SourceFile
    lines: tuple[int, ...]
    what: str
    """Words that can follow "tests pass", such as "with `<` for `<=`"."""
    replacement: Replacement
    kind: Kind
    marks: tuple[int, ...]
    """The tests that reach any of these can meet it. With none, any test can."""

    @property
    def text(self) -> str:
        return self.source.replacing([self.replacement])

    def as_files(self, change: ChangeSet) -> FileStates:
        return {self.source.path: change.version_of(self.source.path, self.text)}

    @property
    def id(self) -> str:
        """The same in every process."""
        start, end, text = self.replacement
        return digest(f"{self.source.path}:{start}:{end}:{text}".encode())[:10]


def mutants_of(logic: Logic) -> list[Mutant]:
    return [] if logic.place.is_beside_a_removal else _Mutator(logic).mutants()


class _Mutator:
    """Makes the mutants of one place."""

    def __init__(self, logic: Logic) -> None:
        self._logic = logic
        self._place = logic.place
        self._source = logic.place.source
        assert self._source.instrumentation
        self._language = self._source.instrumentation

    def mutants(self) -> list[Mutant]:
        """The coarse ones are only for a statement in which no finer one decides anything."""
        tokens = self._place.tokens
        deciding = [
            found for token in tokens for found in (*self._operator(token), *self._negation(token), *self._name(token))
        ]
        details = [
            found for token in tokens for found in (*self._number(token), *self._string(token), *self._call(token))
        ]
        coarse = [] if deciding else [*self._condition(), *self._returned_value(), *self._loop()]
        return [*deciding, *self._dropped_statement(), *coarse, *details]

    def _operator(self, token: "Node") -> Iterator[Mutant]:
        text = text_of(token)
        holder = token.parent
        if holder and holder.type in ("not in", "is not"):
            if text == "not":
                yield self._swap(holder, "in" if holder.type == "not in" else "is")
        elif holder and not token.is_named and _HAS_AN_OPERATOR.fullmatch(holder.type):
            is_on_text = any(is_string(operand) or operand.type == "list" for operand in holder.children)
            is_not_python = text == "in" and holder.type != "comparison_operator"
            if not (is_on_text and text in _ARITHMETIC) and not is_not_python:
                kind = Kind.MAYBE_OTHER_TYPES if text in _ARITHMETIC else Kind.SAME_TYPES
                yield from (self._swap(token, other, kind) for other in _OPERATORS.get(text, ()))

    def _negation(self, token: "Node") -> Iterator[Mutant]:
        holder = token.parent
        if holder and _NEGATES.fullmatch(holder.type) and token.type in ("not", "!", "-"):
            yield self._replace(token, "", f"without the `{token.type}` of {_quoted(holder)}")

    def _name(self, token: "Node") -> Iterator[Mutant]:
        """A truth value, or a function that has an opposite."""
        text = text_of(token)
        is_called = any(callee_of(node) and _last_of(callee_of(node)) == token for node in list(around(token))[:2])
        if text in _NAMES and (is_called or text.lower() in ("true", "false")):
            yield self._swap(token, _NAMES[text][0], Kind.MAYBE_OTHER_TYPES if is_called else Kind.SAME_TYPES)

    def _number(self, token: "Node") -> Iterator[Mutant]:
        digits = _DIGITS.match(text_of(token)) if _NUMBER.fullmatch(token.type) else None
        if digits is None:
            return
        written = digits[0].replace("_", "")
        if written[:2].lower() in ("0x", "0b", "0o"):
            other = hex(int(written, 0) + 1)
        else:
            other = str(int(written) + 1) if written.isdigit() else repr(float(written) * 2 or 1.0)
        other += digits.string[digits.end() :]
        sign = "-" if token.parent and text_of(token.parent) == f"-{digits.string}" else ""
        yield self._replace(token, other, f"with `{sign}{other}` for `{sign}{digits.string}`")

    def _string(self, token: "Node") -> Iterator[Mutant]:
        """A key that is looked up is left alone, since a wrong one can only crash. So is a thing's own name."""
        text = text_of(token)
        opening = _OPENING_QUOTE.match(text) if is_string(token) else None
        is_a_label = len(text) > 2 and text[1:-1] == self._place.assigned_name
        if opening and token.parent and token.parent.type != "subscript" and not is_a_label:
            other = f"{opening[0]}X{text[opening.end() :]}"
            yield self._replace(token, other, f"with other text for {_quoted(token)}")

    def _call(self, token: "Node") -> Iterator[Mutant]:
        """Drops a call that only refines a value, or an argument that has a name."""
        holder = token.parent
        if holder and holder.type == "keyword_argument" and holder.children[0] == token:
            comma = holder.next_sibling if holder.next_sibling and holder.next_sibling.type == "," else holder
            dropped = Replacement(holder.start_byte, comma.end_byte, "")
            yield self._mutant(token, dropped, f"without {_quoted(holder)}", Kind.MAYBE_OTHER_TYPES)
        for call in list(around(token))[:2]:
            callee = callee_of(call)
            if callee is None or _last_of(callee) != token:
                continue
            receiver = first_field(callee, "object", "value") or first_field(call, "receiver", "object")
            arguments = first_field(call, "arguments")
            if _REFINES_ITS_ARGUMENT.fullmatch(text_of(callee)) and arguments and arguments.named_children:
                kept = arguments.named_children[0]
            elif _REFINES_ITS_RECEIVER.fullmatch(text_of(token)) and receiver:
                kept = receiver
            else:
                continue
            unrefined = Replacement(call.start_byte, call.end_byte, f"({text_of(kept)})")
            yield self._mutant(token, unrefined, f"without the call of `{text_of(token)}`", Kind.MAYBE_OTHER_TYPES)

    def _dropped_statement(self) -> Iterator[Mutant]:
        """One that is there for its effect: a call, a jump, or a store into something that outlives it."""
        statement = self._own_statement
        if statement is None:
            return
        core = statement.named_children[0] if statement.type == "expression_statement" else statement
        if core.type.startswith("await") and core.named_children:
            core = core.named_children[0]
        target = first_field(core, "left") if _ASSIGNMENT.fullmatch(core.type) else None
        is_a_store = self._place.function and target and re.search(r"[.\[@]", text_of(target))
        is_a_bare_return = _RETURN.fullmatch(core.type) and not core.named_children
        is_a_call = callee_of(core) and not self._is_the_result(statement)
        is_a_jump = _JUMP.fullmatch(core.type) and not _only_ends_its_loop(statement)
        if is_a_call or is_a_store or is_a_bare_return or is_a_jump:
            kind = Kind.MAYBE_OTHER_TYPES if is_a_call or is_a_store else Kind.SAME_TYPES
            dropped = Replacement(statement.start_byte, statement.end_byte, self._language.nothing)
            yield self._mutant(self._own_tokens[0], dropped, f"without {_quoted(statement)}", kind)

    def _condition(self) -> Iterator[Mutant]:
        """Those of loops are left alone, since a loop that never ends only uses up the time."""
        for condition in dict.fromkeys(filter(None, map(_condition_around, self._place.tokens))):
            turned = self._language.negation.format(text_of(condition))
            if condition.type == "parenthesized_expression":
                turned = f"({turned})"
            yield self._replace(condition, turned, f"with {_quoted(condition)} reversed")

    def _returned_value(self) -> Iterator[Mutant]:
        statement = self._own_statement
        function = self._place.function
        for token in self._place.tokens:
            body = first_field(token.parent, "body") if token.type == "=>" and token.parent else None
            if body and body.type != "statement_block":
                yield self._replace(body, "undefined", f"with nothing for {_quoted(body)}", Kind.MAYBE_OTHER_TYPES)
        if statement is None or function is None:
            return
        returns = _RETURN.fullmatch(statement.type) or text_of(statement).startswith("return ")
        value = text_of(statement).removeprefix("return").strip(" ;")
        if (returns or self._is_the_result(statement)) and value and not _ALREADY_EMPTY.fullmatch(value):
            result_type = first_field(function, "result", "return_type", "type")
            leave = self._language.early_return(text_of(result_type) if result_type else "")
            early = Replacement(statement.start_byte, statement.start_byte, f"{leave}; ")
            yield self._mutant(self._own_tokens[0], early, "with an empty result there", Kind.MAYBE_OTHER_TYPES)

    def _loop(self) -> Iterator[Mutant]:
        statement = self._own_statement
        first = self._source.first_statement(statement) if statement and _LOOP.fullmatch(statement.type) else None
        if first:
            skipped = self._source.before(first, "break")
            yield self._mutant(self._own_tokens[0], skipped, "with the loop skipped", Kind.MAYBE_OTHER_TYPES)

    @property
    def _own_statement(self) -> "Node | None":
        """None if it is only the heading of its function that has changed."""
        return self._place.statement if self._own_tokens else None

    @property
    def _own_tokens(self) -> list["Node"]:
        statement = self._place.statement
        return [token for token in self._place.tokens if statement and statement.start_byte <= token.start_byte]

    def _is_the_result(self, statement: "Node") -> bool:
        """In Rust and Ruby, a function's last expression is."""
        function = self._place.function
        is_last = (
            function and statement.next_named_sibling is None and statement.parent == first_field(function, "body")
        )
        return bool(is_last) and not statement.type.endswith(("_statement", "_declaration"))

    def _swap(self, node: "Node", other: str, kind: Kind = Kind.SAME_TYPES) -> Mutant:
        return self._replace(node, other, f"with `{other}` for {_quoted(node)}", kind)

    def _replace(self, node: "Node", text: str, what: str, kind: Kind = Kind.SAME_TYPES) -> Mutant:
        changed = [token for token in self._place.tokens if node.start_byte <= token.start_byte < node.end_byte]
        return self._mutant(
            changed[0] if changed else node, Replacement(node.start_byte, node.end_byte, text), what, kind
        )

    def _mutant(self, at: "Node", replacement: Replacement, what: str, kind: Kind) -> Mutant:
        marks = (self._logic.mark,) if self._place.statement else ()
        return Mutant(self._source, (at.start_point.row + 1,), what, replacement, kind, marks)


def old_hunks(edit: Edit, logic: Sequence[Logic]) -> Iterator[Mutant]:
    """`logic` is that of this file. To take out what is wholly new would only show that something calls it."""
    starts = [0, *accumulate(len(line.encode()) for line in split_lines(edit.new.text))]
    by_line = defaultdict(list)
    for found in logic:
        for number in {*found.lines, *found.place.lines}:
            by_line[number].append(found)
    for hunk in () if edit.is_new else edit.hunks:
        near = {
            found.mark: found
            for number in (hunk.lines.start - 1, hunk.lines.start, *hunk.lines)
            for found in by_line[number]
        }
        inside = [near[mark] for mark in sorted(near) if _lines_in(hunk, near[mark])]
        functions = [found.place.function for found in inside]
        is_in_an_old_function = any(found and found.start_point.row + 1 not in hunk.lines for found in functions)
        if not inside or not (hunk.old_text.strip() or is_in_an_old_function):
            continue
        start, end = (starts[min(number, len(starts)) - 1] for number in (hunk.lines.start, hunk.lines.stop))
        lines = sorted({number for found in inside for number in _lines_in(hunk, found)})
        marks = tuple(found.mark for found in inside) if all(found.place.statement for found in inside) else ()
        what = "with the old code back" if hunk.old_text.strip() else "without the new lines"
        yield Mutant(edit.new, tuple(lines), what, Replacement(start, end, hunk.old_text), Kind.OLD_CODE, marks)


def _only_ends_its_loop(statement: "Node") -> bool:
    """Whether it is a `continue` after which the loop would have nothing left to do anyway."""
    if text_of(statement).rstrip(";") != "continue":
        return False
    node = statement
    while node.parent and not _ANY_LOOP.fullmatch(node.parent.type):
        later = [other for other in node.parent.named_children if other.start_byte > node.start_byte]
        is_a_branch = node.parent.type in ("if_statement", "if_expression")
        if not is_a_branch and not all(other.type in ("comment", "except_clause", "catch_clause") for other in later):
            return False
        node = node.parent
    return True


def _lines_in(hunk: Hunk, logic: Logic) -> list[int]:
    if logic.place.is_beside_a_removal:
        return [number for number in logic.place.lines if not hunk.lines and 0 <= hunk.lines.start - number <= 1]
    return [number for number in logic.lines or logic.place.lines if number in hunk.lines]


def _condition_around(node: "Node") -> "Node | None":
    for holder in around(node):
        is_pythons_choice = holder.type == "conditional_expression" and holder.children[1].type == "if"
        if (holder.children[2] if is_pythons_choice else holder.child_by_field_name("condition")) == node:
            is_a_loop_or_a_pattern = re.match("while|for|do|until|switch", holder.type) or node.type.startswith("let_")
            return None if is_a_loop_or_a_pattern else node
        node = holder
    return None


def _last_of(node: "Node | None") -> "Node | None":
    while node and node.children:
        node = node.children[-1]
    return node


def _quoted(node: "Node") -> str:
    return f"`{one_line(text_of(node).replace('`', chr(39)), _LONGEST_QUOTE)}`"
