"""The protocol that every adapter implements, and what they share: optional parameters and cache breakpoints."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Reply, Request, Usage
from cli_engineer.models.errors import Cause, ModelError
from cli_engineer.models.providers import Cache

_MARKS = {
    Cache.ANTHROPIC: ("cache_control", {"type": "ephemeral"}),
    Cache.OPENAI: ("prompt_cache_breakpoint", {"mode": "explicit"}),
}
_MOST_IN_A_PROMPT = 3  # both providers take four, and one is for the end


@dataclass(frozen=True)
class Listener:
    """Callbacks for a reply as it streams in."""

    text: Callable[[str], None] = lambda piece: None
    reasoning: Callable[[str], None] = lambda piece: None
    begun: Callable[[], None] = lambda: None
    """Called once the model has read the prompt, and perhaps again."""
    waiting: Callable[[], None] = lambda: None
    """Called several times a second. It raises to abandon the call."""


@dataclass(frozen=True)
class Answer:
    """A reply, and what the service says that it used."""

    reply: Reply
    usage: Usage | None = None
    """None if the service reported nothing. Its cost is None unless the service states it."""


class Adapter(Protocol):
    """Translates requests and replies to and from one API's format."""

    def answer(self, request: Request, listener: Listener) -> Answer:
        """Make one streamed call, with no retry. Raises `ModelError` for anything short of a finished reply."""
        ...


class OptionalParts:
    """Those of one request."""

    def __init__(self, refused: frozenset[str]) -> None:
        self._refused = refused
        self._signs: dict[str, str] = {}
        """For each part that is used, a word by which an error would point to it."""
        self._schema: str | None = None

    def was_refused(self, part: str) -> bool:
        return part in self._refused

    def use(self, part: str, sign: str = "") -> bool:
        """Whether the request may have this part. An error that has `sign` in it is blamed on the part."""
        if part not in self._refused:
            self._signs[part] = sign or part.rpartition(".")[2]
        return part not in self._refused

    def add(self, body: Json, path: str, value: object, sign: str = "") -> None:
        """Set a parameter, such as `reasoning.effort`, unless its value is None or it has been refused."""
        if value is None or not self.use(path, sign):
            return
        *parents, name = path.split(".")
        for parent in parents:
            body = body.setdefault(parent, {})
        body[name] = value

    def add_schema(self, body: Json, path: str, value: Json) -> None:
        """Servers reject a schema in many words, so it takes the blame that nothing else does."""
        self.add(body, path, value)
        self._schema = None if path in self._refused else path

    def to_blame(self, error: str) -> str | None:
        """The part that the error names most exactly."""
        text = _plain(error)
        named = [part for part in self._signs if _plain(part) in text]
        hinted = [part for part, sign in self._signs.items() if _plain(sign) in text]
        within_a_named_table = [part for part in self._signs if _plain(part.partition(".")[0]) in text]
        return max(named or hinted or within_a_named_table, key=len, default=self._schema)


class Refusals:
    """What one endpoint has refused."""

    def __init__(self, known: Iterable[str]) -> None:
        self._confirmed = frozenset(known)
        """Those without which a request has been answered."""
        self._suspected = frozenset[str]()

    @contextmanager
    def attempt(self) -> Iterator[OptionalParts]:
        """For a block that builds and sends a request. A rejection that a part explains becomes Cause.PARAMETER."""
        left_out = self._confirmed | self._suspected
        parts = OptionalParts(left_out)
        try:
            yield parts
        except ModelError as error:
            if error.cause is not Cause.REJECTED:
                raise
            culprit = parts.to_blame(str(error))
            if culprit is None:
                self._suspected = frozenset()  # leaving them out did not help
                raise
            self._suspected |= {culprit}
            raise ModelError(Cause.PARAMETER, f"`{culprit}` was refused and is now left out") from error
        self._confirmed |= left_out


def _plain(text: str) -> str:
    """So that `reasoningEffort` is `reasoning_effort`."""
    return text.lower().replace("_", "")


class Breakpoints:
    """Those of one request. Writing to a cache costs a quarter more, so a request that cannot go on has none."""

    def __init__(self, request: Request, cache: Cache | None, optional: OptionalParts) -> None:
        self._request = request
        self._optional = optional
        self._may_go_on = bool(request.tools or request.turns or request.breakpoints)
        self._cache = cache if cache and optional.use(_MARKS[cache][0]) else None

    def prompt_parts(self, text_type: str) -> list[Json]:
        """The prompt, cut at its breakpoints. It is cut alike in every turn, since signatures depend on that."""
        prompt = self._request.prompt
        cuts = [cut for cut in self._request.breakpoints if prompt[cut:].strip()][-_MOST_IN_A_PROMPT:]
        if self._cache is None:
            cuts = []
        parts = [{"type": text_type, "text": prompt[start:end]} for start, end in pairwise([0, *cuts, None])]
        return [*map(self._marked, parts[:-1]), parts[-1]]

    def mark_the_end(self, body: Json, messages: list[Json]) -> None:
        """OpenAI puts a breakpoint there by itself, unless it is told not to."""
        if self._cache is Cache.ANTHROPIC and self._may_go_on:
            content = messages[-1]["content"]
            *parts, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
            messages[-1]["content"] = [*parts, self._marked(last)]
        if self._cache is Cache.OPENAI and not self._may_go_on:
            self._optional.add(body, "prompt_cache_options", {"mode": "explicit"})

    def _marked(self, part: Json) -> Json:
        assert self._cache
        field, mark = _MARKS[self._cache]
        return {**part, field: mark}


def as_content(parts: list[Json]) -> str | list[Json]:
    """A lone text goes as a string, which is all that some servers take."""
    return str(parts[0]["text"]) if len(parts) == 1 and "text" in parts[0] else parts
