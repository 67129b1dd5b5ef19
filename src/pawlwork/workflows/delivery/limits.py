"""The limits of a run, as its settings give them."""

from pawlwork.config.settings import Settings
from pawlwork.engine.state import Limits
from pawlwork.quantities import count_of, format_cost, format_duration


def run_limits(settings: Settings) -> Limits:
    return Limits(
        max_runtime=settings.max_runtime,
        max_tokens=settings.max_tokens,
        max_cost=settings.cost_limit,
        typed=explicit_usage_limits(settings),
    )


def explicit_usage_limits(settings: Settings) -> list[str]:
    """The limits that the user set, among those that can be enforced only if an agent reports its usage."""
    names = []
    if isinstance(settings.max_cost, float):
        names.append("max_cost")
    if settings.max_tokens and "max_tokens" in settings.model_fields_set:
        names.append("max_tokens")
    return names


def describe_limits(settings: Settings) -> str:
    parts = []
    if settings.max_rounds:
        parts.append(count_of(settings.max_rounds, "round"))
    if settings.max_failures:
        parts.append(f"{count_of(settings.max_failures, 'failure')} in a row")
    if settings.max_runtime:
        parts.append(format_duration(settings.max_runtime))
    if settings.max_tokens:
        parts.append(count_of(settings.max_tokens, "token"))
    if settings.cost_limit:
        cost = format_cost(settings.cost_limit)
        if settings.max_cost == "default":
            cost += " where the price is known"
        parts.append(cost)
    return ", ".join(parts) or "none"
