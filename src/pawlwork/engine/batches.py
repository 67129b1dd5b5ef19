"""Runs that were submitted together, and the money that they share. Only a cluster's journal has them."""

from collections.abc import Sequence
from typing import Any

from pawlwork.engine.events import BudgetCharged, Event
from pawlwork.engine.storage.database import Database, Execute
from pawlwork.errors import LimitReached, PawlError
from pawlwork.quantities import format_cost


def create_batch(database: Database, name: str, parallel: int, max_cost: float | None) -> None:
    database.query("INSERT INTO batches VALUES (?, ?, ?)", name, parallel, max_cost)


def batch_parallelism(database: Database, name: str) -> int:
    return int(database.query("SELECT parallel FROM batches WHERE id = ?", name)[0][0])


def set_batch_cost_limit(database: Database, name: str, max_cost: float) -> None:
    database.query("UPDATE batches SET max_cost = ? WHERE id = ?", max_cost, name)


def charge_batch(execute: Execute, name: str, events: Sequence[Event[Any]]) -> None:
    """In the transaction of the charge itself, so that no two workers can reserve the same money."""
    for each in (event for event in events if isinstance(event, BudgetCharged)):
        change = (each.reserve.cost or 0) - (each.release.cost or 0) + (each.spend.cost or 0)
        ((used, most),) = execute(
            "UPDATE batches SET used = used + ? WHERE id = ? RETURNING used, max_cost", [change, name]
        )
        if each.reserve.requests and each.reserve.cost is None and most is not None:  # A resume can bring one in.
            raise PawlError("The model has no known price, so the batch's total cost cannot hold. Resume with --model.")
        if each.reserve.cost and most is not None and used > most:
            amounts = f"{format_cost(used - change)} of the batch's {format_cost(most)}"
            raise LimitReached("total_cost", f"{amounts} is spent or reserved; the next call would not fit.")
