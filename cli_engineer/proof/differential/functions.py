"""The functions of a file, and those of them through which its changed code can be called from outside.

A private function is called only through public ones, since it may count on what they give it.
"""

import ast
import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from cli_engineer.proof.differential.calls import Value
from cli_engineer.proof.source import Replacement, SourceFile, around, first_field, is_string, name_of, text_of
from cli_engineer.toolchains.toolchain import Calling

if TYPE_CHECKING:
    from tree_sitter import Node

_SAMPLES: dict[str, tuple[Value, ...]] = {
    "bool": (True, False), "boolean": (True, False), "int": (3,), "float": (2.5,), "number": (3, 2.5),
    "str": ("ab c",), "string": ("ab c",),
}  # fmt: skip
_LIST_OF = re.compile(r"(?:\w+\.)?(?:[Ll]ist|Sequence|Iterable|Array)[\[<](\w+)[\]>]|(\w+)\[\]")
_WORDS: dict[str, Value] = {"true": True, "false": False}
_PRIVATE = re.compile(r"(^|\.)(#|_(?!_\w+__$))\w*$")


class Parameter(NamedTuple):
    """One that takes a single argument."""

    name: str
    is_optional: bool
    samples: tuple[Value, ...]
    """Values that its annotation or its default allows."""


@dataclass(frozen=True)
class Definition:
    """A function that is not inside another."""

    source: SourceFile
    node: "Node"

    @cached_property
    def name(self) -> str:
        own = name_of(self.node)
        holder = next((node for node in around(self.node) if re.fullmatch("class(_de\\w+)?", node.type)), None)
        return f"{name_of(holder)}.{own}" if holder else "main" if own == "exports" else own

    @property
    def is_public(self) -> bool:
        is_hidden_by_its_type = re.match(r"(private|protected|get|set) ", text_of(self.node))
        return bool(self.name) and not _PRIVATE.search(self.name) and not is_hidden_by_its_type

    @property
    def is_a_constructor(self) -> bool:
        return self.name.endswith((".__init__", ".constructor"))

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"[\w$#]+", text_of(self.node)))

    def holds_any(self, sorted_offsets: Sequence[int]) -> bool:
        return bisect_left(sorted_offsets, self.node.start_byte) < bisect_left(sorted_offsets, self.node.end_byte)

    @cached_property
    def parameters(self) -> list[Parameter]:
        """Up to the first that takes many, and without `self`."""
        found = []
        for node in self._parameter_nodes:
            name = first_field(node, "name", "pattern", "left") or (node.children or [node])[0]
            annotation, default = first_field(node, "type"), first_field(node, "value", "right")
            if text_of(node).startswith(("**", "...")) or re.match(r"\*\w", text_of(node)):
                break
            if text_of(name) not in ("self", "cls", "this", "*", "/"):
                samples = [*_samples_of(text_of(annotation) if annotation else ""), *constants_in(default)[:1]]
                is_optional = default is not None or node.type == "optional_parameter"
                found.append(Parameter(text_of(name), is_optional, tuple(samples)))
        return found

    def watched(self, calling: Calling, log: str) -> Iterator[Replacement]:
        """Code that records its calls, in a language in which each function has to do that itself."""
        body = first_field(self.node, "body")
        names = [text_of(first_field(node, "pattern", "left") or node) for node in self._parameter_nodes]
        arguments = f"[{', '.join(names)}]" if self.node.type == "arrow_function" else "[...arguments]"
        watch = calling.watch_function(log, self.source.path, self.name, arguments)
        if not watch or body is None or "=" in arguments or re.search(r"\bsuper\(", text_of(body)):
            return
        if body.type == "statement_block":
            yield Replacement(body.start_byte + 1, body.start_byte + 1, f"{watch};")
        else:
            yield Replacement(body.start_byte, body.end_byte, f"({watch}, {text_of(body)})")

    @property
    def _parameter_nodes(self) -> list["Node"]:
        listed, single = first_field(self.node, "parameters"), first_field(self.node, "parameter")
        nodes = listed.named_children if listed else [single] if single else []
        return [node for node in nodes if node.type != "comment"]


def definitions_in(source: SourceFile) -> list[Definition]:
    return [Definition(source, node) for node in source.functions()]


def with_their_callers(names: Collection[str], definitions: list[Definition]) -> list[Definition]:
    """Those that have or mention one of these names, and so on. A constructor leads to the methods of its class."""
    found: list[Definition] = []
    wanted = set(names)
    while more := [one for one in definitions if not wanted.isdisjoint([*one.words, *one.name.split(".")])]:
        found += more
        taken = set(map(id, more))
        definitions = [one for one in definitions if id(one) not in taken]
        wanted |= {one.name.split(".")[0 if one.is_a_constructor else -1] for one in more}
    return found


def constants_in(node: "Node | None") -> list[Value]:
    """The numbers, truth values and plain strings in this code."""
    if node is None:
        return []
    text = text_of(node)
    if text.lower() in _WORDS:
        return [_WORDS[text.lower()]]
    if is_string(node) or node.type in ("integer", "float", "number"):
        with suppress(ValueError, SyntaxError):
            value = ast.literal_eval(text)
            return [value] if isinstance(value, str | int | float) else []
        return []
    return [value for child in node.children for value in constants_in(child)]


def _samples_of(annotation: str) -> Iterator[Value]:
    for member in re.sub(r"^:|^(\w+\.)?(Optional|Union)\[(.*)\]$", r"\3", annotation).replace(",", "|").split("|"):
        yield from _SAMPLES.get(member.strip(), ())
        if (found := _LIST_OF.fullmatch(member.strip())) and (items := _SAMPLES.get(found[1] or found[2])):
            yield (items[0], *(("b", "a") if isinstance(items[0], str) else (1, 2) if items[0] is not True else ()))
