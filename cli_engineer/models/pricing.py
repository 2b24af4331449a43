"""What a call costs: the user's own prices first, then genai-prices. An unknown price is None, never 0."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from cli_engineer.config.settings import Price
from cli_engineer.core.records.usage import Usage
from cli_engineer.models.providers import Endpoint

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_WRITE_EXTRA = 0.25  # what providers that report writes to their cache charge on top for them


class Tariff:
    def __init__(self, endpoint: Endpoint, overrides: Mapping[str, Price]) -> None:
        self._endpoint = endpoint
        free = Price(input=0, output=0) if endpoint.provider.free else None
        self._own = overrides.get(str(endpoint)) or overrides.get(endpoint.model) or free

    def cost(self, usage: Usage) -> float | None:
        if price := self._own:
            cached = usage.cached_tokens * (price.input if price.cached is None else price.cached)
            fresh = (usage.input_tokens - usage.cached_tokens + usage.cache_write_tokens * _WRITE_EXTRA) * price.input
            return (fresh + cached + usage.output_tokens * price.output) / 1e6
        listed = self._listed and self._look_up(usage)
        return float(listed.total_price) if listed else None

    @property
    def window(self) -> int | None:
        return self._listed.model.context_window if self._listed else None

    @cached_property
    def _listed(self) -> "PriceCalculation | None":
        return None if self._endpoint.provider.free else self._look_up(Usage())

    def _look_up(self, usage: Usage) -> "PriceCalculation | None":
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=max(usage.input_tokens, usage.cached_tokens + usage.cache_write_tokens),
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
        )
        try:
            return genai_prices.calc_price(counts, self._endpoint.model, provider_id=self._endpoint.provider.price_list)
        except LookupError:
            return None
