"""A conversation with a model, in no provider's format."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from cli_engineer.core.records.base import Record

Json = dict[str, Any]


class Role(StrEnum):
    PLANNER = "planner"
    EXECUTOR = "executor"
    REVIEWER = "reviewer"
    SUMMARY = "summary"


class ToolCall(Record):
    id: str
    name: str
    arguments: str
    """JSON text as the model wrote it."""


class Reply(Record):
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    cut_short: bool = False
    """The output limit ended it."""
    origin: str = ""
    echo: Json = {}
    """Signatures and the like, which go back unchanged to `origin` and to no other model."""


@dataclass(frozen=True)
class Turn:
    reply: Reply
    results: tuple[str, ...] = ()
    """One for each of the reply's calls."""
    feedback: str = ""

    @property
    def answered(self) -> list[tuple[ToolCall, str]]:
        return list(zip(self.reply.calls, self.results, strict=True))

    def __str__(self) -> str:
        calls = [f"[{call.name} {call.arguments}]\n{result}" for call, result in self.answered]
        parts = [self.reply.text and f"[assistant]\n{self.reply.text}", *calls]
        return "\n".join(filter(None, [*parts, self.feedback and f"[user]\n{self.feedback}"]))


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class Options:
    schema: Json | None = None
    temperature: float | None = None
    max_output: int | None = None
    start: str = ""
    """The reply's first words, for servers that continue them."""
    stop: tuple[str, ...] = ()


@dataclass(frozen=True)
class Request:
    system: str
    prompt: str
    turns: tuple[Turn, ...] = ()
    tools: tuple[ToolSpec, ...] = ()
    options: Options = Options()

    @property
    def texts(self) -> list[str]:
        """All that the model reads."""
        return [self.system, self.prompt, *map(str, self.tools), *map(str, self.turns)]


class Profile(Record):
    """What a model can do."""

    name: str
    window: int = 32_000
    native_tools: bool = True
    small: bool = False
    continues_replies: bool = False
    slots: int | None = None
    """How many requests the server works on at once, where it says."""
