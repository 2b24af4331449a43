"""What a call costs: by the user's own prices, or else by the genai-prices library."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from cli_engineer.config.services import Price
from cli_engineer.core.records.usage import Usage
from cli_engineer.models.providers import PROVIDERS, Endpoint

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_CACHE_WRITE_SURCHARGE = 0.25  # of the input price, at the providers that report writes to their cache


class Pricing:
    """The prices of one model."""

    def __init__(self, endpoint: Endpoint, own_prices: Mapping[str, Price]) -> None:
        self._endpoint = endpoint
        self._own_price = own_prices.get(str(endpoint)) or own_prices.get(endpoint.model) or endpoint.provider.price

    def cost(self, usage: Usage) -> float | None:
        """In US dollars. An unknown price gives None, and never 0."""
        if self._own_price:
            return _cost_at(self._own_price, usage)
        calculation = self._look_up(usage) if self._listing else None
        return float(calculation.total_price) if calculation else None

    @property
    def listed_window(self) -> int | None:
        """The model's context window, which the price list also knows."""
        return self._listing.model.context_window if self._listing else None

    @cached_property
    def _listing(self) -> "PriceCalculation | None":
        is_the_users_own_server = self._endpoint.provider.price == PROVIDERS["local"].price
        return None if is_the_users_own_server else self._look_up(Usage())

    def _look_up(self, usage: Usage) -> "PriceCalculation | None":
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=max(usage.input_tokens, usage.cached_tokens + usage.cache_write_tokens),
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
        )
        model = self._endpoint.model
        if price_list := self._endpoint.provider.price_list:
            with suppress(LookupError):
                return genai_prices.calc_price(counts, model, provider_id=price_list)
            return None
        with suppress(LookupError):
            return genai_prices.calc_price(counts, model, provider_api_url=self._endpoint.url)
        with suppress(LookupError):  # a gateway is taken to charge what the model's maker does
            return genai_prices.calc_price(counts, model)
        return None


def _cost_at(price: Price, usage: Usage) -> float:
    cached_price = price.input if price.cached is None else price.cached
    uncached = (usage.input_tokens - usage.cached_tokens) * price.input
    cached = usage.cached_tokens * cached_price
    cache_writes = usage.cache_write_tokens * _CACHE_WRITE_SURCHARGE * price.input
    output = usage.output_tokens * price.output
    return (uncached + cached + cache_writes + output) / 1e6
