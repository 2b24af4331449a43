"""Counting tokens."""

from cli_engineer.models.tokens import count_tokens


def test_any_text_can_be_counted():
    assert count_tokens("<|endoftext|>") == 7 and count_tokens(" " * 1_000_000) == 250_000
