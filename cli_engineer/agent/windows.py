"""How a model's context window is divided. Windows and limits are in tokens, and budgets are in bytes of text."""

from collections.abc import Callable

from cli_engineer.core.records.messages import Request
from cli_engineer.core.shares import Share
from cli_engineer.core.text import size
from cli_engineer.models.tokens import TokenCounter

_KEPT_FOR_THE_REPLY = Share(1, 4, at_most=16_000)
# A token is three or four bytes, so two bytes for each token of the limit fill a little over half of it.
_PROMPT_BYTES = Share(2, 1, at_most=150_000)
_TOOL_OUTPUT_BYTES = Share(1, 1, at_most=40_000)
_SIZES_TRIED = 5


def input_limit(window: int) -> int:
    """The most tokens that a request may have."""
    return window - _KEPT_FOR_THE_REPLY.of(window)


def prompt_budget(window: int) -> int:
    """The bytes for a conversation's first prompt."""
    return _PROMPT_BYTES.of(input_limit(window))


def tool_output_budget(window: int) -> int:
    """The bytes for one tool's output."""
    return _TOOL_OUTPUT_BYTES.of(input_limit(window))


def fits(texts: list[str], limit: int, counter: TokenCounter) -> bool:
    """No token is shorter than a byte, so short texts need no counting, and never load the tokenizer."""
    return sum(map(size, texts)) <= limit or counter.count(texts) <= limit


def shrink_to_fit(build: Callable[[int], Request], budget: int, limit: int, counter: TokenCounter) -> Request:
    """Build a request, halving its budget until it is within the limit. The last try is returned even if it is not."""
    for _ in range(_SIZES_TRIED):
        request = build(budget)
        if fits(request.texts, limit, counter):
            break
        budget //= 2
    return request
