"""Tells when a small model's reply should be ended for it. Left alone, it would go on for minutes."""

from collections.abc import Collection

from cli_engineer.models.adapters.written_calls import UNREADABLE, written_calls

_TELLING_LENGTH = 200  # characters
_LONGEST_PIECE = 30  # of a stream
_REPEATS_OF_A_LOOP = 3


def reason_to_stop(text: str, tool_names: Collection[str]) -> str | None:
    """A finish reason, in the terms of Chat Completions, for a reply that has got as far as `text`."""
    if _is_looping(text):
        return "length"
    return "stop" if _is_past_its_calls(text, tool_names) else None


def _is_looping(text: str) -> bool:
    """Whether it ends in one passage, over and over."""
    ending = text[-_TELLING_LENGTH:]
    period = len(text) - len(ending) - text.rfind(ending, 0, -1)
    repeats = max(_REPEATS_OF_A_LOOP, _REPEATS_OF_A_LOOP * _TELLING_LENGTH // max(period, 1))
    return len(ending) == _TELLING_LENGTH and text.endswith(text[-period:] * repeats)


def _is_past_its_calls(text: str, tool_names: Collection[str]) -> bool:
    """After a call and a blank line, it would make up the result."""
    if not tool_names or "\n\n" not in text[-_LONGEST_PIECE:]:
        return False
    calls, _ = written_calls(text.rpartition("\n\n")[0], tool_names, turn_number=0)
    return bool(calls) and calls[-1].name != UNREADABLE
