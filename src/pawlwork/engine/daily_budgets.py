"""A daily budget is shared by runs, and starts again at midnight UTC. A run that finds it used up waits until then."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from pawlwork.engine.events import BudgetCharged, Event
from pawlwork.engine.storage.database import Database, Execute
from pawlwork.errors import TryLater
from pawlwork.quantities import format_cost

_ADD = """
    UPDATE daily_budgets
    SET cost = CASE WHEN day = ? THEN cost ELSE 0 END + ?,
        tokens = CASE WHEN day = ? THEN tokens ELSE 0 END + ?,
        day = ?
    WHERE name = ? RETURNING cost, max_cost, tokens, max_tokens"""


def set_daily_budget(database: Database, name: str, max_cost: float | None, max_tokens: int | None) -> None:
    database.query(
        """INSERT INTO daily_budgets VALUES (?, ?, ?, '', 0, 0)
           ON CONFLICT (name) DO UPDATE SET max_cost = excluded.max_cost, max_tokens = excluded.max_tokens""",
        name,
        max_cost,
        max_tokens,
    )


def require_daily_budget(database: Database, name: str) -> None:
    """Raises `TryLater` if it is used up."""
    database.transact(lambda execute: _add(execute, name, 0, 0, must_have_room=True))


def charge_daily_budget(execute: Execute, name: str, events: Sequence[Event[Any]]) -> None:
    """Call this in the transaction that stores the events. A call that starts within the budget may exceed it."""
    for event in events:
        if isinstance(event, BudgetCharged):
            change = event.reserve.plus(event.spend).plus(event.release, sign=-1)
            _add(execute, name, change.cost or 0, change.tokens, must_have_room=bool(event.reserve.requests))


def _add(execute: Execute, name: str, cost: float, tokens: int, must_have_room: bool) -> None:
    now = datetime.now(UTC)
    today = now.date().isoformat()
    rows = execute(_ADD, [today, cost, today, tokens, today, name])
    if not rows or not must_have_room:
        return
    total_cost, max_cost, total_tokens, max_tokens = rows[0]
    if max_cost is not None and total_cost - cost >= max_cost:
        limit = format_cost(max_cost)
    elif max_tokens is not None and total_tokens - tokens >= max_tokens:
        limit = f"{max_tokens:,} tokens"
    else:
        return
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
    raise TryLater(midnight, f"The daily budget of {limit} is used up. The run goes on at midnight UTC.")
