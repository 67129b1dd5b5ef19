"""A batch is a set of runs that were submitted together and share a cost limit. Only a cluster has batches."""

from collections.abc import Sequence
from typing import Any

from pawlwork.engine.events import BudgetCharged, Event
from pawlwork.engine.storage.database import Database, Execute
from pawlwork.errors import LimitReached, PawlError
from pawlwork.quantities import format_cost


def create_batch(database: Database, name: str, parallel: int, max_cost: float | None) -> None:
    database.query("INSERT INTO batches VALUES (?, ?, ?)", name, parallel, max_cost)


def batch_parallelism(database: Database, name: str) -> int:
    rows = database.query("SELECT parallel FROM batches WHERE id = ?", name)
    return int(rows[0][0])


def set_batch_cost_limit(database: Database, name: str, max_cost: float) -> None:
    database.query("UPDATE batches SET max_cost = ? WHERE id = ?", max_cost, name)


def charge_batch(execute: Execute, name: str, events: Sequence[Event[Any]]) -> None:
    """Call this in the transaction that stores the events, so that two workers cannot reserve the same money."""
    for event in events:
        if isinstance(event, BudgetCharged):
            _apply_charge(execute, name, event)


def _apply_charge(execute: Execute, name: str, charge: BudgetCharged) -> None:
    change = (charge.reserve.cost or 0) - (charge.release.cost or 0) + (charge.spend.cost or 0)
    rows = execute("UPDATE batches SET used = used + ? WHERE id = ? RETURNING used, max_cost", [change, name])
    used, max_cost = rows[0]
    if max_cost is None:
        return
    # Prices are checked when a batch is submitted, but a resume can switch to a model without one.
    if charge.reserve.requests and charge.reserve.cost is None:
        raise PawlError("The model has no known price, so the batch's total cost cannot hold. Resume with --model.")
    if charge.reserve.cost and used > max_cost:
        amounts = f"{format_cost(used - change)} of the batch's {format_cost(max_cost)}"
        raise LimitReached("total_cost", f"{amounts} is spent or reserved; the next call would not fit.")
