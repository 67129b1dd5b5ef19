"""Limits on tokens, cost and time. A run must stay within its own limits and those of every ancestor."""

import math
from collections.abc import Callable
from typing import Any

from pawlwork.engine.run import Run
from pawlwork.engine.state import Spend
from pawlwork.errors import LimitReached, PawlError
from pawlwork.quantities import format_cost, format_duration

# A shorter reply could not hold one useful tool call, so paying for its prompt would be a waste.
_MIN_REPLY_TOKENS = 200


def seconds_left(run: Run[Any]) -> float:
    remaining = math.inf
    for member in run.lineage():
        max_runtime = member.state.limits.max_runtime
        if max_runtime is not None:
            remaining = min(remaining, max_runtime - member.seconds)
    return remaining


def dollars_left(run: Run[Any]) -> float | None:
    """None if no cost limit applies."""
    remainders = []
    for member in run.lineage():
        max_cost = member.state.limits.max_cost
        if max_cost is not None:
            used = member.state.spent.plus(member.state.reserved)
            remainders.append(max_cost - (used.cost or 0))
    return min(remainders, default=None)


def time_limit_error(run: Run[Any]) -> LimitReached:
    return LimitReached("max_runtime", f"Out of time after {format_duration(run.seconds)}.")


def explicit_limits(run: Run[Any]) -> set[str]:
    """The names of the limits that the user set, on this run or on an ancestor."""
    names: set[str] = set()
    for member in run.lineage():
        names.update(member.state.limits.typed)
    return names


def unenforceable_limit_error(agent: str, unreported: str, limit: str) -> PawlError:
    flag = "--" + limit.replace("_", "-")
    return PawlError(
        f"{agent} reports no {unreported}, so {limit} cannot hold. "
        f"Pass {flag} none, and cap it with --max-runtime and --max-rounds."
    )


def exhausted_limit(run: Run[Any]) -> LimitReached | None:
    """The limit that is used up, if any. It is for an outside agent, which reports its calls only after making them."""
    return _exceeded_limit(run, Spend(tokens=1, cost=1e-6))


def affordable_reply_tokens(run: Run[Any], wanted: int, spend_for: Callable[[int], Spend]) -> int:
    """The longest reply, up to `wanted` tokens, whose worst-case cost fits the budget. Raises if none is useful."""
    if not _exceeded_limit(run, spend_for(wanted)):
        return wanted
    shortest = min(wanted, _MIN_REPLY_TOKENS)
    limit = _exceeded_limit(run, spend_for(shortest))
    if limit:
        raise limit
    # A binary search, because a price need not be linear in the number of tokens.
    affordable = shortest
    too_long = wanted
    while too_long - affordable > 1:
        middle = (affordable + too_long) // 2
        if _exceeded_limit(run, spend_for(middle)):
            too_long = middle
        else:
            affordable = middle
    return affordable


def _exceeded_limit(run: Run[Any], spend: Spend) -> LimitReached | None:
    """The first limit that `spend` would exceed."""
    for member in run.lineage():
        limits = member.state.limits
        # A reservation that a crash left unsettled may have been billed, so it keeps counting.
        used = member.state.spent.plus(member.state.reserved)
        used_cost = used.cost or 0
        if limits.max_tokens is not None and used.tokens + spend.tokens > limits.max_tokens:
            message = f"{used.tokens:,} of {limits.max_tokens:,} tokens are used; the next call would not fit."
            return LimitReached("max_tokens", message)
        if limits.max_cost is not None and used_cost + (spend.cost or 0) > limits.max_cost:
            amounts = f"{format_cost(used_cost)} of {format_cost(limits.max_cost)}"
            return LimitReached("max_cost", f"{amounts} is used; the next call would not fit.")
    return None
