"""Tokens and money."""

from pydantic import computed_field

from cli_engineer.core.records.base import Record
from cli_engineer.core.text import counted


class Usage(Record):
    calls: int = 0
    input_tokens: int = 0
    """Includes the cached ones."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """US dollars; None where a price is unknown."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        counts = {name: getattr(self, name) + getattr(other, name) for name in Usage.model_fields if name != "cost"}
        return Usage(**counts, cost=None if self.cost is None or other.cost is None else self.cost + other.cost)

    @property
    def price(self) -> str:
        return "cost unknown" if self.cost is None else f"${self.cost:.{4 if 0 < self.cost < 1 else 2}f}"

    def __str__(self) -> str:
        cached = f" ({self.cached_tokens:,} cached)" if self.cached_tokens else ""
        tokens = f"{self.input_tokens:,} tokens in{cached}, {self.output_tokens:,} out"
        return f"{counted(self.calls, 'call')}, {tokens}, {self.price}"
