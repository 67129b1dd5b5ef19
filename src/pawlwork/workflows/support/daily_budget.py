"""What all turns of one UTC day may spend together: money, and tokens where a model's price is unknown."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from pawlwork.config.settings import Settings
from pawlwork.engine.journal import Journal
from pawlwork.engine.state import Limits, Spend
from pawlwork.errors import LimitReached
from pawlwork.models.messages import TokenUsage
from pawlwork.models.model import Model

DEFAULT_DAILY_COST = 50.0
DEFAULT_DAILY_TOKENS = 10_000_000
_SMALL_REQUEST = TokenUsage(input_tokens=2000, output_tokens=200)


class DailyBudget:
    """The totals are rows of the journal's table `days`, so replicas share them, and erasing turns frees nothing."""

    def __init__(
        self, settings: Settings, models: Sequence[Model], journal: Journal, open_spending: Callable[[], Spend]
    ) -> None:
        """The first model is the agent's. `open_spending` returns what the open turns have spent or reserved."""
        self._settings = settings
        self._models = models
        self._journal = journal
        self._open_spending = open_spending

    def limits_for_a_turn(self) -> Limits:
        """Return the limits of a single turn, lowered to what is left of the day's."""
        open_spending = self._open_spending()
        max_cost = _lower_limit(self._settings.cost_limit, self._money_left(), open_spending.cost or 0)
        max_tokens = _lower_limit(self._settings.max_tokens, self._tokens_left(), open_spending.tokens)
        return Limits.model_validate({"max_cost": max_cost, "max_tokens": max_tokens})

    def explain(self, reached: LimitReached, limits: Limits) -> str:
        """Return why a turn with these limits stopped. A limit that was lowered is the day's, and not the turn's."""
        if reached.limit == "max_tokens" and limits.max_tokens != self._settings.max_tokens:
            return "Too few of the day's tokens are left. Raise --daily-tokens, or wait until midnight UTC."
        if reached.limit == "max_cost" and limits.max_cost != self._settings.cost_limit:
            return "Too little of the day's budget is left. Raise --daily-cost, or wait until midnight UTC."
        return str(reached)

    def is_spent(self) -> bool:
        """Return whether not even a small request fits. Reservations do not count, as they may still be released."""
        pricing = self._models[0].pricing
        small_request_cost = pricing(_SMALL_REQUEST) if pricing else 0
        money_left = self._money_left()
        if money_left is not None and money_left <= small_request_cost:
            return True
        tokens_left = self._tokens_left()
        return tokens_left is not None and tokens_left <= _SMALL_REQUEST.input_tokens + _SMALL_REQUEST.output_tokens

    def charge(self, spend: Spend) -> None:
        if spend.cost:
            self._add_to_total(_cost_row(), spend.cost)
        if spend.tokens and self._token_limit() is not None:
            self._add_to_total(_tokens_row(), float(spend.tokens))

    def tokens_today(self) -> int:
        return int(self._read_total(_tokens_row()))

    def _money_left(self) -> float | None:
        limit = self._settings.support_daily_cost
        if limit is None or not any(model.pricing for model in self._models):
            return None
        if limit == "default":
            limit = DEFAULT_DAILY_COST
        return limit - self._read_total(_cost_row())

    def _tokens_left(self) -> int | None:
        limit = self._token_limit()
        if limit is None:
            return None
        return limit - self.tokens_today()

    def _token_limit(self) -> int | None:
        """By default there is one only as a substitute for a cost limit that cannot be enforced."""
        limit = self._settings.support_daily_tokens
        if limit != "default":
            return limit
        if self._settings.support_daily_cost is None or all(model.pricing for model in self._models):
            return None
        return DEFAULT_DAILY_TOKENS

    def _add_to_total(self, row: str, amount: float) -> None:
        self._journal.query(
            """INSERT INTO days VALUES (?, ?)
               ON CONFLICT (day) DO UPDATE SET support_cost = days.support_cost + excluded.support_cost""",
            row,
            amount,
        )

    def _read_total(self, row: str) -> float:
        rows = self._journal.query("SELECT support_cost FROM days WHERE day = ?", row)
        return float(rows[0][0]) if rows else 0.0


def _lower_limit(turn_limit: float | None, left_today: float | None, taken_by_open_turns: float) -> float | None:
    if left_today is None:
        return turn_limit
    return max(0, min(left_today - taken_by_open_turns, turn_limit or left_today))


def _cost_row() -> str:
    return datetime.now(UTC).date().isoformat()


def _tokens_row() -> str:
    return f"{_cost_row()} tokens"
