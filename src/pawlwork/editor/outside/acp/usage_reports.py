"""Handles an ACP agent that does not report its cost or its tokens, so that a limit on them cannot be enforced.

The protocol has no way to ask what an agent will report, so this is known only after a turn.
"""

from typing import Any, NamedTuple

from pawlwork.engine import budget
from pawlwork.engine.events import WarningAdded
from pawlwork.engine.run import Run

_USAGE_LIMITS = {"max_cost", "max_tokens"}


class _MissingReport(NamedTuple):
    unreported: str
    unenforceable_limits: set[str]
    still_capped: str

    def warning_key(self, agent: str) -> str:
        return f"unreported-{self.unreported}:{agent}"


_MISSING_REPORTS = (
    _MissingReport("usage", _USAGE_LIMITS, "time and rounds"),
    _MissingReport("cost", {"max_cost"}, "time, rounds and tokens"),
    _MissingReport("tokens", {"max_tokens"}, "time, rounds and cost"),
)


async def warn_of_missing_reports(run: Run[Any], agent: str, reported_limits: set[str]) -> None:
    """Warn once for each run. `reported_limits` are those that the agent's reports have counted towards."""
    for missing in _MISSING_REPORTS:
        key = missing.warning_key(agent)
        if missing.unenforceable_limits == _USAGE_LIMITS - reported_limits and key not in run.state.warning_keys:
            text = f"{agent} reports no {missing.unreported}, so only {missing.still_capped} are capped."
            await run.record(WarningAdded(text=text, key=key))


def require_enforceable_limits(run: Run[Any], agent: str) -> None:
    """Raise if the user has set a limit on something that the agent is known not to report."""
    explicit_limits = budget.explicit_limits(run)
    for missing in _MISSING_REPORTS:
        if missing.warning_key(agent) not in run.state.warning_keys:
            continue
        unenforceable = explicit_limits & missing.unenforceable_limits
        if unenforceable:
            raise budget.unenforceable_limit_error(agent, missing.unreported, min(unenforceable))
