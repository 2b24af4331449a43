"""Tokens and money."""

from pydantic import computed_field

from cli_engineer.core.records.base import Record
from cli_engineer.core.text import counted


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
