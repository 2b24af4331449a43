"""A conversation with a model, in no provider's format: its messages, its pictures, and what it costs."""

from base64 import b64encode
from dataclasses import dataclass, replace
from enum import StrEnum

from pydantic import computed_field

from cli_engineer.core.records.base import Json, Record
from cli_engineer.core.text import counted
from cli_engineer.errors import Refusal

_CANNOT_SEE = "[A picture is left out here, as you cannot be sent any.]"

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
LARGEST_IMAGE = 3_750_000
"""In bytes. Encoded, that is the 5 MB that the strictest provider takes."""

_MEDIA_TYPES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"RIFF": "image/webp"}


class Role(StrEnum):
    """What a model is being asked for. Each role can have a model of its own."""

    PLANNER = "planner"
    EXECUTOR = "executor"
    REVIEWER = "reviewer"
    SUMMARY = "summary"


class Effort(StrEnum):
    """How hard a model thinks before it answers, from least to most."""

    NONE = "none"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    XHIGH = "xhigh"
    MAX = "max"


class ToolCall(Record):
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str
    """JSON text as the model wrote it, which may not be valid."""


class Reply(Record):
    """One whole message from a model."""

    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    cut_short: bool = False
    """Whether it was ended before the model had finished."""
    cut_by: str = ""
    """The service's name for what ended it, unless that was the output limit."""
    origin: str = ""
    """The model that wrote it."""
    echo: Json = {}
    """Signatures and the like, which go back unchanged to `origin` and to no other model."""

    @property
    def how_it_was_cut(self) -> str:
        """The words that follow "the reply"."""
        return f"was ended early by the service ({self.cut_by})" if self.cut_by else "hit the output limit"


class Image(Record):
    """It carries its bytes, so that a run can be resumed after the file is gone."""

    name: str
    media_type: str
    base64: str

    @classmethod
    def of(cls, name: str, data: bytes) -> "Image":
        """Raises Refusal for what providers would not take."""
        if len(data) > LARGEST_IMAGE:
            raise Refusal(f"{name} is over {LARGEST_IMAGE / 1e6:g} MB. Scale it down first.")
        for signature, media_type in _MEDIA_TYPES.items():
            if data.startswith(signature):
                return cls(name=name, media_type=media_type, base64=b64encode(data).decode())
        raise Refusal(f"{name} is not a PNG, JPEG, GIF or WebP picture. Convert it first.")

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


@dataclass(frozen=True)
class Turn:
    """A model's reply and what it was told in return."""

    reply: Reply
    results: tuple[str, ...] = ()
    """The output of each of the reply's tool calls."""
    feedback: str = ""
    images: tuple[Image, ...] = ()
    """The pictures that its tool calls read."""

    @property
    def answered(self) -> list[tuple[ToolCall, str]]:
        """Each tool call with its output."""
        return list(zip(self.reply.calls, self.results, strict=True))

    def followed_by(self, message: str) -> "Turn":
        return replace(self, feedback=f"{self.feedback}\n\n{message}" if self.feedback else message)

    def __str__(self) -> str:
        parts = []
        if self.reply.text:
            parts.append(f"[assistant]\n{self.reply.text}")
        for call, result in self.answered:
            parts.append(f"[{call.name} {call.arguments}]\n{result}")
        if self.feedback:
            parts.append(f"[user]\n{self.feedback}")
        return "\n".join(parts)


@dataclass(frozen=True)
class ToolSpec:
    """A tool as it is described to a model."""

    name: str
    description: str
    parameters: Json
    """A JSON schema."""


@dataclass(frozen=True)
class Options:
    """How a reply is to be generated."""

    schema: Json | None = None
    """A JSON schema that the reply must match."""
    temperature: float | None = None
    effort: Effort | None = None
    max_output: int | None = None
    """In tokens. The gateway adds room for any thinking."""
    start: str = ""
    """The reply's first words, for servers that can continue them."""
    stop: tuple[str, ...] = ()


@dataclass(frozen=True)
class Request:
    """All that is sent in one model call: the opening prompt and every turn since."""

    system: str
    prompt: str
    turns: tuple[Turn, ...] = ()
    tools: tuple[ToolSpec, ...] = ()
    options: Options = Options()
    images: tuple[Image, ...] = ()
    """The pictures that go with the prompt."""
    breakpoints: tuple[int, ...] = ()
    """The lengths of those beginnings of the prompt that other conversations are likely to share."""

    @property
    def has_images(self) -> bool:
        return bool(self.images) or any(turn.images for turn in self.turns)

    def without_images(self) -> "Request":
        turns = [
            replace(turn, images=(), feedback=f"{_CANNOT_SEE}\n{turn.feedback}") if turn.images else turn
            for turn in self.turns
        ]
        prompt = f"{self.prompt}\n{_CANNOT_SEE}" if self.images else self.prompt
        return replace(self, prompt=prompt, turns=tuple(turns), images=())

    @property
    def texts(self) -> list[str]:
        """All that the model reads, for measuring it."""
        return [self.system, self.prompt, *map(str, self.tools), *map(str, self.turns)]


class Profile(Record):
    """What a model can do."""

    name: str
    window: int = 32_000
    """The context window, in tokens."""
    native_tools: bool = True
    sees_images: bool = True
    small: bool = False
    """Whether it needs the stages that are made for small models."""
    drafts: int = 1
    """How many drafts of a file a step may try on the checks. With 1, a draft is applied untried."""
    echoes: bool = False
    """Whether it tends to repeat the prompt or its own replies. No stage then carries another's conversation on."""
    continues_replies: bool = False
    """Whether its server can go on from a reply that was started for it."""
    slots: int | None = None
    """How many requests its server works on at once, where the server says."""


class Usage(Record):
    """What some model calls used. Usages can be added together."""

    calls: int = 0
    input_tokens: int = 0
    """Includes the cached ones."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """In US dollars, or None if a price is unknown."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        cost = None
        if self.cost is not None and other.cost is not None:
            cost = self.cost + other.cost
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=cost,
        )

    @property
    def price(self) -> str:
        if self.cost is None:
            return "cost unknown"
        if 0 < self.cost < 1:
            return f"${self.cost:.4f}"
        return f"${self.cost:.2f}"

    def __str__(self) -> str:
        share = self.cached_tokens / max(self.input_tokens, self.cached_tokens, 1)
        cached = f" ({self.cached_tokens:,} cached, {share:.0%})" if self.cached_tokens else ""
        tokens = f"{self.input_tokens:,} tokens in{cached}, {self.output_tokens:,} out"
        return f"{counted(self.calls, 'call')}, {tokens}, {self.price}"


NO_USAGE = Usage.model_construct()
"""Equal to `Usage()`, but made without building a validator, which would slow every import."""
