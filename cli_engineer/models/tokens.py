"""Counts tokens, to decide what fits a window or a budget. Bills use what the service reports.

tiktoken downloads its vocabulary on first use, with no time limit. So it is loaded in the background, nothing ever
waits for it, and until it is there an estimate serves.
"""

import logging
import math
import re
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tiktoken import Encoding

# Roughly where a tokenizer cuts text. The pieces are on the short side, so the estimate errs upwards.
_PIECE = re.compile(
    r" ?[A-Z]?[a-z]{1,6}"  # a word, or part of a long one
    r"| ?[A-Z]{1,2}"
    r"|[0-9]{1,3}"
    r"|\n{1,4}| {1,16}(?= )|\t{1,8}"
    r"| ?[!-/:-@\[-`{-~]{1,2}"  # punctuation
    r"|[\x00-\x7f]"
)
_NON_ASCII_BYTES_PER_TOKEN = 2
_MOST_CHARACTERS_PER_TOKEN = 4  # other tokenizers pack text less tightly than tiktoken, so no count goes below this
_LOWEST_CORRECTION = 0.5
_HIGHEST_CORRECTION = 2.0
_SLICE = 50_000  # tiktoken's pattern matcher fails on very long runs of one character
_TEXTS_REMEMBERED = 512  # a conversation is counted again at every turn


class TokenCounter:
    """Counts tokens for one model. What its provider reports corrects the estimate."""

    def __init__(self) -> None:
        self._reported_texts: Sequence[str] = ()
        self._reported_tokens = 0

    def count(self, texts: Sequence[str]) -> int:
        vocabulary = _vocabulary()
        if vocabulary.done():
            tokens = sum(_exact_count(vocabulary.result(), text) for text in texts)
        else:
            tokens = math.ceil(sum(map(_estimate, texts)) * self._correction())
        return max(tokens, sum(map(len, texts)) // _MOST_CHARACTERS_PER_TOKEN)

    def correct(self, texts: Sequence[str], reported_tokens: int) -> None:
        """Take note that the provider counted these texts as so many tokens."""
        self._reported_texts = texts
        self._reported_tokens = reported_tokens

    def _correction(self) -> float:
        """How the latest report compares with our estimate of the same texts. An absurd report moves it only so far."""
        estimated = sum(map(_estimate, self._reported_texts))
        if not estimated or not self._reported_tokens:
            return 1.0
        return min(max(self._reported_tokens / estimated, _LOWEST_CORRECTION), _HIGHEST_CORRECTION)


@lru_cache(_TEXTS_REMEMBERED)
def _estimate(text: str) -> int:
    _, ascii_pieces = _PIECE.subn("", text)
    non_ascii_bytes = len(text.encode(errors="replace")) - len(text.encode("ascii", errors="ignore"))
    return ascii_pieces + math.ceil(non_ascii_bytes / _NON_ASCII_BYTES_PER_TOKEN)


@lru_cache(_TEXTS_REMEMBERED)
def _exact_count(encoding: "Encoding", text: str) -> int:
    slices = (text[start : start + _SLICE] for start in range(0, len(text), _SLICE))
    return sum(len(encoding.encode_ordinary(part)) for part in slices)


@cache
def _vocabulary() -> "Future[Encoding]":
    """Start loading the vocabulary. If that fails, the future is never done."""
    loaded: Future[Encoding] = Future()

    def load() -> None:
        try:
            import tiktoken

            loaded.set_result(tiktoken.get_encoding("cl100k_base"))
        except Exception as error:
            logging.getLogger("cli_engineer").debug("Tokens are estimated, as tiktoken has no vocabulary: %r", error)

    threading.Thread(target=load, daemon=True).start()  # unlike an executor's, this thread cannot delay the exit
    return loaded
