"""Prices and context windows. They come from the settings, or from the table in the genai-prices package."""

from functools import partial
from typing import TYPE_CHECKING

from pawlwork.config.settings import Settings
from pawlwork.models.messages import TokenUsage
from pawlwork.models.model import ModelSpec, Pricing

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_DEFAULT_WINDOW = 65_536


def pricing_for(spec: ModelSpec, settings: Settings) -> Pricing | None:
    """None if the price is unknown."""
    if spec.runs_locally:
        return partial(_cost_at_rates, 0.0, 0.0)
    # The prices in the settings are for the user's own endpoint. They must not make a hosted reviewer look free.
    if settings.input_price is not None and settings.output_price is not None and _takes_user_prices(spec):
        return partial(_cost_at_rates, settings.input_price, settings.output_price)
    if not _table_entry(spec):
        return None
    return lambda usage: float(_calculate_price(spec, usage).total_price)


def context_window_for(spec: ModelSpec, settings: Settings) -> int:
    if settings.context_window:
        return settings.context_window
    entry = _table_entry(spec)
    if entry and entry.model.context_window:
        return entry.model.context_window
    return _DEFAULT_WINDOW


def _takes_user_prices(spec: ModelSpec) -> bool:
    return bool(spec.base_url) or not _table_entry(spec)


def _cost_at_rates(input_price: float, output_price: float, usage: TokenUsage) -> float:
    """The prices are for a million tokens."""
    return (usage.input_tokens * input_price + usage.output_tokens * output_price) / 1e6


def _table_entry(spec: ModelSpec) -> "PriceCalculation | None":
    try:
        return _calculate_price(spec, TokenUsage())
    except LookupError:
        return None


def _calculate_price(spec: ModelSpec, usage: TokenUsage) -> "PriceCalculation":
    import genai_prices  # Its table is slow to load.

    cached_tokens = usage.cache_read_tokens + usage.cache_write_tokens
    counts = usage.model_dump() | {"input_tokens": max(usage.input_tokens, cached_tokens)}
    return genai_prices.calc_price(genai_prices.Usage(**counts), spec.name, provider_id=spec.provider)
