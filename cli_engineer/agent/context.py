"""The ContextManager: one conversation's history, how its window is divided, and its compression.

Windows and limits are in tokens, and budgets are in bytes of text.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from cli_engineer.agent import prompts
from cli_engineer.core.bus import Span
from cli_engineer.core.records.messages import Reply, Request, Role, Turn
from cli_engineer.core.text import Share, clip, clip_together, size, without_thinking
from cli_engineer.errors import Stopped
from cli_engineer.events import ContextCompressed, ConversationOpened
from cli_engineer.models.gateway import Models, Overflow
from cli_engineer.models.tokens import TokenCounter

Opening = Callable[[int], ConversationOpened]
"""Builds a conversation's first prompt, from the present state of things, in about so many bytes."""
Summariser = Callable[[list[str], int], str]
"""Condenses some passages into at most so many bytes."""

# Of the input limit:
_SUMMARY_ASKED_FOR = Share(1, 2, at_most=8000)
_AFTER_COMPRESSION = Share(4, 5)
# Of the prompt's budget. They add up to more than the whole, as they are seldom all full.
_OPENING = Share(2, 3)
_SUMMARY = Share(1, 3)
_LATEST_TURN = Share(2, 3)

_KEPT_FOR_THE_REPLY = Share(1, 4, at_most=16_000)
# A token is three or four bytes, so two bytes for each token of the limit fill a little over half of it.
_PROMPT_BYTES = Share(2, 1, at_most=150_000)
_TOOL_OUTPUT_BYTES = Share(1, 1, at_most=40_000)
_SIZES_TRIED = 5

_BYTES_PER_WORD = 8
_BYTES_PER_TOKEN = 3
_FEWEST_WORDS = 50
_LEAST_BYTES_OF_A_PASSAGE = 200
_MOST_OVERFLOWS = 5


class ContextManager:
    """Holds what a model is to be sent next, and keeps that within its context window."""

    def __init__(self, prompt: str | Request, window: int, *, reopen: Opening | None = None, summary: str = "") -> None:
        """`window` is in tokens. Without `reopen`, the first prompt survives compression word for word."""
        self.request = prompt if isinstance(prompt, Request) else Request(system="", prompt=prompt)
        self.window = window
        self.counter = TokenCounter()
        first_opening = ConversationOpened(system=self.request.system, prompt=self.request.prompt)
        self._reopen: Opening = reopen or (lambda budget: first_opening)
        self._summary = summary
        self._texts = self.request.texts  # kept beside the request, so that no turn is rendered twice

    @property
    def text(self) -> str:
        """The prompt and the turns since, as one text."""
        return "\n\n".join([self.request.prompt, *map(str, self.request.turns)])

    @property
    def tokens(self) -> int:
        return self.counter.count(self._texts)

    @property
    def is_full(self) -> bool:
        """Whether too little of the window is left for a reply."""
        return not _fits(self._texts, _input_limit(self.window), self.counter)

    def add(self, reply: str | Reply, feedback: str = "", results: tuple[str, ...] = ()) -> None:
        """Add a turn: what the model said, what it was told in return, and the output of any tools that it called."""
        self.add_turn(Turn(reply if isinstance(reply, Reply) else Reply(text=reply), results, feedback))

    def add_turn(self, turn: Turn) -> None:
        self.request = replace(self.request, turns=(*self.request.turns, turn))
        self._texts.append(str(turn))

    def tell(self, message: str) -> None:
        """Add to the last thing that the model is told."""
        request = self.request
        if request.turns:
            *turns, last = request.turns
            self.request = replace(request, turns=(*turns, last.followed_by(message)))
        else:
            self.request = replace(request, prompt=f"{request.prompt}\n\n{message}")
        self._texts = self.request.texts

    def compress(self, summarise: Summariser) -> ContextCompressed:
        """Start afresh from the opening prompt, a summary of the turns, and the latest turn.

        That turn becomes plain text, so no tool call loses its result and no provider's signature its place.
        """
        limit = _input_limit(self.window)
        turns = [str(turn) for turn in self.request.turns]
        latest_turn = turns[-1] if turns else ""
        summary = self._summary
        if turns:
            summary = summarise([summary, *turns], _SUMMARY_ASKED_FOR.of(limit))
        openings_tried = []

        def build(budget: int) -> Request:
            opening = self._reopen(_OPENING.of(budget))
            openings_tried.append(opening)
            prompt = opening.prompt
            if summary:
                prompt += f"\n\n# Summary of your work so far\n{clip(summary, _SUMMARY.of(budget))}"
            if latest_turn:
                prompt += f"\n\n# Your latest turn\n{clip(latest_turn, _LATEST_TURN.of(budget))}"
            return replace(self.request, prompt=prompt, turns=())

        request = _shrink_to_fit(build, prompt_budget(self.window), _AFTER_COMPRESSION.of(limit), self.counter)
        tokens = self.counter.count(request.texts)
        if tokens >= self.window:
            raise Stopped(
                f"The request and the plan need {tokens:,} tokens, but the window is {self.window:,}. "
                "Shorten the request, or use a model with a larger --context-window."
            )
        compressed = ContextCompressed(
            prompt=request.prompt,
            summary=summary,
            sights=openings_tried[-1].sights,
            tokens_before=self.tokens,
            tokens_after=tokens,
        )
        self.restart_from(compressed)
        return compressed

    def restart_from(self, compressed: ContextCompressed) -> None:
        """Take on the outcome of a compression, such as one that an earlier process recorded."""
        self.request = replace(self.request, prompt=compressed.prompt, turns=(), breakpoints=())
        self._summary = compressed.summary
        self._texts = self.request.texts


def _input_limit(window: int) -> int:
    """The most tokens that a request may have."""
    return window - _KEPT_FOR_THE_REPLY.of(window)


def prompt_budget(window: int) -> int:
    """The bytes for a conversation's first prompt."""
    return _PROMPT_BYTES.of(_input_limit(window))


def tool_output_budget(window: int) -> int:
    """The bytes for one tool's output."""
    return _TOOL_OUTPUT_BYTES.of(_input_limit(window))


def _fits(texts: list[str], limit: int, counter: TokenCounter) -> bool:
    """No token is shorter than a byte, so short texts need no counting, and never load the tokenizer."""
    return sum(map(size, texts)) <= limit or counter.count(texts) <= limit


def _shrink_to_fit(build: Callable[[int], Request], budget: int, limit: int, counter: TokenCounter) -> Request:
    """Build a request, halving its budget until it is within the limit. The last try is returned even if it is not."""
    for _ in range(_SIZES_TRIED):
        request = build(budget)
        if _fits(request.texts, limit, counter):
            break
        budget //= 2
    return request


def summarise(span: Span, models: Models, subject: str, passages: Sequence[str], budget: int) -> str:
    """A summary of at most `budget` bytes. `subject` says what the conversation was for."""
    system = prompts.render("summary", words=max(budget // _BYTES_PER_WORD, _FEWEST_WORDS))

    def build(request_budget: int) -> Request:
        passages_budget = max(request_budget, _LEAST_BYTES_OF_A_PASSAGE * len(passages))
        conversation = clip("\n\n".join(clip_together(passages, passages_budget)), request_budget)
        return Request(system, f"# The work\n{clip(subject, request_budget)}\n\n# The conversation\n{conversation}")

    for _ in range(_MOST_OVERFLOWS):
        limit = _input_limit(models.profile(Role.SUMMARY).window)
        request = _shrink_to_fit(build, _BYTES_PER_TOKEN * limit, limit, models.token_counter(Role.SUMMARY))
        try:
            reply = models.ask(span, Role.SUMMARY, request)
        except Overflow:
            continue  # the profile now has a smaller window
        return clip(without_thinking(reply.text), budget)
    return clip("\n\n".join(passages), budget)
