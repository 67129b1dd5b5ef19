"""What the turns of one day may still spend: money, and tokens where a model's price is unknown."""

from collections.abc import Callable, Sequence

from pawlwork.config.settings import Settings
from pawlwork.engine.journal import Journal
from pawlwork.engine.state import Limits, Spend
from pawlwork.models.messages import TokenUsage
from pawlwork.models.model import Model
from pawlwork.workflows.support.records import DailyTokens
from pawlwork.workflows.support.turn_statistics import TurnStatistics

DEFAULT_DAILY_COST = 50.0
DEFAULT_DAILY_TOKENS = 10_000_000
_A_SMALL_CALL = TokenUsage(input_tokens=2000, output_tokens=200)


class DailyBudget:
    def __init__(
        self, settings: Settings, models: Sequence[Model], journal: Journal, open_spending: Callable[[], Spend]
    ) -> None:
        """The first model is the agent's. `open_spending` gives what open turns have spent or reserved."""
        self._settings = settings
        self._models = models
        self._money = TurnStatistics(journal)
        self._tokens = DailyTokens(journal)
        self._open_spending = open_spending

    async def limits_of_a_turn(self) -> Limits:
        settings = self._settings
        money = await self._money_left()
        tokens = await self._tokens_left()
        reserved = self._open_spending()
        limits = {"max_tokens": settings.max_tokens, "max_cost": settings.cost_limit}
        for name, left, taken in (("max_cost", money, reserved.cost or 0), ("max_tokens", tokens, reserved.tokens)):
            if left is not None:
                limits[name] = max(0, min(left - taken, limits[name] or left))
        return Limits.model_validate(limits)

    async def is_used_up(self) -> bool:
        """For the rest of the day. What open turns have only reserved may yet come back."""
        money = await self._money_left()
        pricing = self._models[0].pricing
        if money is not None and money <= (pricing(_A_SMALL_CALL) if pricing else 0):
            return True
        tokens = await self._tokens_left()
        return tokens is not None and tokens <= _A_SMALL_CALL.input_tokens + _A_SMALL_CALL.output_tokens

    async def charge(self, spend: Spend) -> None:
        if spend.cost:
            await self._money.add_cost(spend.cost)
        if spend.tokens and self._token_limit() is not None:
            await self._tokens.charge(spend.tokens)

    async def _money_left(self) -> float | None:
        limit = self._settings.support_daily_cost
        if limit is None or not any(model.pricing for model in self._models):
            return None
        return (DEFAULT_DAILY_COST if limit == "default" else limit) - await self._money.cost_today()

    async def _tokens_left(self) -> int | None:
        limit = self._token_limit()
        return None if limit is None else limit - await self._tokens.today()

    def _token_limit(self) -> int | None:
        """By default it stands in for the default limit on cost, where that cannot hold."""
        limit = self._settings.support_daily_tokens
        if limit != "default":
            return limit
        is_priced = all(model.pricing for model in self._models)
        return None if is_priced or self._settings.support_daily_cost is None else DEFAULT_DAILY_TOKENS
