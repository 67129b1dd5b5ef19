"""Limits on tokens, money and time, which a run shares with its ancestors."""

import math
from collections.abc import Callable
from typing import Any

from pawlwork.engine.run import Run
from pawlwork.engine.state import Spend
from pawlwork.errors import LimitReached, PawlError
from pawlwork.quantities import format_cost, format_duration

# A shorter reply could not hold one useful tool call, so paying for the prompt would be waste.
_SHORTEST_REPLY = 200


def seconds_left(run: Run[Any]) -> float:
    limited = [(each.state.limits.max_runtime, each.seconds) for each in run.lineage()]
    return min((limit - used for limit, used in limited if limit is not None), default=math.inf)


def time_limit_error(run: Run[Any]) -> LimitReached:
    return LimitReached("max_runtime", f"Out of time after {format_duration(run.seconds)}.")


def explicit_limits(run: Run[Any]) -> set[str]:
    return {limit for holder in run.lineage() for limit in holder.state.limits.typed}


def unenforceable_limit_error(agent: str, unreported: str, limit: str) -> PawlError:
    flag = "--" + limit.replace("_", "-")
    return PawlError(
        f"{agent} reports no {unreported}, so {limit} cannot hold. "
        f"Pass {flag} none, and cap it with --max-runtime and --max-rounds."
    )


def exhausted_limit(run: Run[Any]) -> LimitReached | None:
    """For an agent that makes its own calls, and reports them afterwards."""
    return _overdrawn(run, Spend(tokens=1, cost=1e-6))


def affordable_reply_tokens(run: Run[Any], wanted: int, spend_for: Callable[[int], Spend]) -> int:
    """The longest reply, up to `wanted` tokens, whose greatest cost fits every budget above the run."""
    if not _overdrawn(run, spend_for(wanted)):
        return wanted
    shortest = min(wanted, _SHORTEST_REPLY)
    if limit := _overdrawn(run, spend_for(shortest)):
        raise limit
    fits, too_long = shortest, wanted
    while too_long - fits > 1:
        middle = (fits + too_long) // 2
        fits, too_long = (fits, middle) if _overdrawn(run, spend_for(middle)) else (middle, too_long)
    return fits


def _overdrawn(run: Run[Any], spend: Spend) -> LimitReached | None:
    for each in run.lineage():
        # A reservation that a kill left unsettled may have been billed, so it counts for good.
        limits, used = each.state.limits, each.state.spent.plus(each.state.reserved)
        if limits.max_tokens is not None and used.tokens + spend.tokens > limits.max_tokens:
            message = f"{used.tokens:,} of {limits.max_tokens:,} tokens are used; the next call would not fit."
            return LimitReached("max_tokens", message)
        if limits.max_cost is not None and (used.cost or 0) + (spend.cost or 0) > limits.max_cost:
            amounts = f"{format_cost(used.cost or 0)} of {format_cost(limits.max_cost)}"
            return LimitReached("max_cost", f"{amounts} is used; the next call would not fit.")
    return None
