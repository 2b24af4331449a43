"""The ContextManager: one conversation's history, its size, and compression when it nears the window."""

from collections.abc import Callable
from dataclasses import replace

from cli_engineer.agent import prompts
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import Request, Role, Turn
from cli_engineer.core.text import clip, clip_together, size, without_thinking
from cli_engineer.errors import Stopped
from cli_engineer.events import ContextCompressed, ConversationOpened
from cli_engineer.models.gateway import Models, Overflow
from cli_engineer.models.tokens import count_tokens

Opening = Callable[[int], ConversationOpened]
"""Builds a conversation's first prompt, afresh, in about so many bytes."""

_SHRINKINGS = 5


def input_limit(window: int) -> int:
    """The tokens that a request may have, leaving room for the reply."""
    return window - min(window // 4, 16_000)


def opening_room(window: int) -> int:
    """Bytes for a first prompt: a little over half of the limit, at three or four bytes a token."""
    return min(2 * input_limit(window), 150_000)


def output_room(window: int) -> int:
    """Bytes for one tool's output."""
    return min(input_limit(window), 40_000)


def fitted(build: Callable[[int], Request], room: int, limit: int) -> Request:
    """The request with the most room that stays within `limit` tokens, or else the smallest one tried."""
    for halvings in range(_SHRINKINGS):
        request = build(room >> halvings)
        if sum(map(size, request.texts)) <= limit or sum(map(count_tokens, request.texts)) <= limit:
            break
    return request


def summarise(span: Span, models: Models, subject: str, passages: list[str], room: int) -> str:
    """A summary in at most `room` bytes, from a request that itself fits the summary model's window."""

    def build(own_room: int) -> Request:
        system = prompts.render("summary", words=max(room // 8, 50))
        earlier = clip("\n\n".join(clip_together(passages, max(own_room, 200 * len(passages)))), own_room)
        return Request(system, f"# The work\n{clip(subject, own_room)}\n\n# The conversation\n{earlier}")

    for _ in range(_SHRINKINGS):
        limit = input_limit(models.profile(Role.SUMMARY).window)
        try:
            return clip(without_thinking(models.ask(span, Role.SUMMARY, fitted(build, 3 * limit, limit)).text), room)
        except Overflow:
            continue
    return clip("\n\n".join(passages), room)


class ContextManager:
    def __init__(self, models: Models, role: Role, request: Request, opening: Opening, subject: str) -> None:
        self.request = request
        self._models, self._role, self._opening, self._subject = models, role, opening, subject
        self._summary = ""
        self._uncounted, self._counted = request.texts, 0

    @property
    def window(self) -> int:
        return self._models.profile(self._role).window

    @property
    def tokens(self) -> int:
        self._counted += sum(map(count_tokens, self._uncounted))
        self._uncounted = []
        return self._counted

    @property
    def is_full(self) -> bool:
        """Bytes bound tokens, so a short conversation never loads the tokenizer."""
        limit = input_limit(self.window)
        return self._counted + sum(map(size, self._uncounted)) > limit and self.tokens > limit

    def add(self, turn: Turn) -> None:
        self.request = replace(self.request, turns=(*self.request.turns, turn))
        self._uncounted.append(str(turn))

    def compress(self, span: Span) -> ContextCompressed:
        """Start afresh from a new opening, a summary of the older turns, and the latest one.

        The latest turn comes as text, so no call loses its result and no provider's signature its place.
        """
        event = span.once(ContextCompressed, lambda: self._compressed(span))
        self.request, self._summary = replace(self.request, prompt=event.prompt, turns=()), event.summary
        self._uncounted, self._counted = [], event.tokens_after
        return event

    def _compressed(self, span: Span) -> ContextCompressed:
        turns, limit = [str(turn) for turn in self.request.turns], input_limit(self.window)
        summary, latest, openings = self._summary, turns[-1] if turns else "", []
        if turns:
            summary = summarise(
                span.child("call"), self._models, self._subject, [summary, *turns], min(limit // 2, 8000)
            )

        def build(room: int) -> Request:
            openings.append(self._opening(room * 2 // 3))
            parts = {
                "Summary of your work so far": clip(summary, room // 3),
                "Your latest turn": clip(latest, room * 2 // 3),
            }
            prompt = "\n\n".join(
                [openings[-1].prompt, *(f"# {title}\n{text}" for title, text in parts.items() if text)]
            )
            return replace(self.request, prompt=prompt, turns=())

        request = fitted(build, opening_room(self.window), limit * 4 // 5)
        if (tokens := sum(map(count_tokens, request.texts))) >= self.window:
            raise Stopped(
                f"The request and the plan need {tokens:,} tokens, but the window is {self.window:,}. "
                "Shorten the request, or use a model with a larger --context-window."
            )
        return ContextCompressed(
            prompt=request.prompt,
            summary=summary,
            sights=openings[-1].sights,
            tokens_before=self.tokens,
            tokens_after=tokens,
        )
