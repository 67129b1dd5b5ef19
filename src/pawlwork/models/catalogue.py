"""Prices and context windows, from the settings or from the table that genai-prices ships."""

import genai_prices
from genai_prices.types import PriceCalculation

from pawlwork.config.settings import Settings
from pawlwork.models.messages import TokenUsage
from pawlwork.models.model import ModelSpec, Pricing

_UNKNOWN_WINDOW = 65_536


def free(usage: TokenUsage) -> float:
    return 0.0


def pricing_for(spec: ModelSpec, settings: Settings) -> Pricing | None:
    if spec.provider == "ollama" and not spec.name.endswith("cloud"):
        return free
    input_price, output_price = settings.input_price, settings.output_price
    # The settings' price is for the user's own endpoint. It must not make a hosted reviewer look free.
    if input_price is not None and output_price is not None and (spec.base_url or not _listed(spec)):
        return lambda usage: (usage.input_tokens * input_price + usage.output_tokens * output_price) / 1e6
    if not _listed(spec):
        return None
    return lambda usage: float(_calculate(spec, usage).total_price)


def window_for(spec: ModelSpec, settings: Settings) -> int:
    listed = _listed(spec)
    return settings.context_window or (listed and listed.model.context_window) or _UNKNOWN_WINDOW


def _listed(spec: ModelSpec) -> PriceCalculation | None:
    try:
        return _calculate(spec, TokenUsage())
    except LookupError:
        return None


def _calculate(spec: ModelSpec, usage: TokenUsage) -> PriceCalculation:
    cached = usage.cache_read_tokens + usage.cache_write_tokens
    counts = genai_prices.Usage(**usage.model_dump() | {"input_tokens": max(usage.input_tokens, cached)})
    return genai_prices.calc_price(counts, spec.name, provider_id=spec.provider)
