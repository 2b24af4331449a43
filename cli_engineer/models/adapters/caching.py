"""Marks a request's cache breakpoints: where its prompt stops being like others, and where the conversation ends."""

from itertools import pairwise

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Request
from cli_engineer.models.adapters.optional import OptionalParts
from cli_engineer.models.traits import Cache

_MARKS = {
    Cache.ANTHROPIC: ("cache_control", {"type": "ephemeral"}),
    Cache.OPENAI: ("prompt_cache_breakpoint", {"mode": "explicit"}),
}
_MOST_IN_A_PROMPT = 3  # both providers take four, and one is for the end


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
