"""The page of charts."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, get_args

from starlette.requests import Request
from starlette.responses import Response

from pawlwork.dashboard.diagrams.bars import BarChart, build_bar_chart
from pawlwork.dashboard.renderer import query_number, render_page
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import IS_SUPPORT_TURN, SUPPORT_WORKFLOW
from pawlwork.quantities import format_cost
from pawlwork.telemetry.digest_loader import load_digests
from pawlwork.telemetry.digests import RunDigest
from pawlwork.telemetry.spans import TimeUse
from pawlwork.telemetry.stats import compute_stats, has_ended, total_seconds

_PERIODS = (7, 30, 90, 365)
_DEFAULT_DAYS = 30
_MAX_ROUNDS = 8

_format_count = "{:,.0f}".format
_format_percent = "{:.0%}".format


async def charts_page(request: Request) -> Response:
    days = query_number(request, "days", _DEFAULT_DAYS)
    if days not in _PERIODS:
        days = _DEFAULT_DAYS
    is_support = request.query_params.get("kind") == SUPPORT_WORKFLOW
    home = request.app.state.journal.home
    background = request.app.state.chart_work
    first_day = datetime.now(UTC).astimezone().date() - timedelta(days=days - 1)

    def load_charts() -> dict[str, Any]:
        since = datetime.combine(first_day, time()).astimezone(UTC)
        kind = IS_SUPPORT_TURN if is_support else f"NOT {IS_SUPPORT_TURN}"
        with closing(Journal(home)) as journal:
            runs = asyncio.run(load_digests(journal, since, background.report_progress, kind))
        return _build_charts(runs, first_day, days)

    figures = await background.result((days, is_support), load_charts)
    return render_page(
        request,
        "charts",
        figures=figures,
        progress=background.progress,
        days=days,
        periods=_PERIODS,
        is_support=is_support,
    )


def _build_charts(runs: Sequence[RunDigest], first_day: date, days: int) -> dict[str, Any]:
    rates = {}
    outcomes = {}
    costs = {}
    time_shares = {}
    for label, ended in _group_by_date(runs, first_day, days).items():
        delivered = sum(run["is_delivered"] for run in ended)
        rates[label] = [delivered / (len(ended) or 1)]
        outcomes[label] = [delivered, len(ended) - delivered]
        costs[label] = [sum(run["cost"] or 0 for run in ended)]
        time_shares[label] = _time_shares(ended)
    return {
        "stats": compute_stats(runs),
        "rate": build_bar_chart(rates, ["delivered"], _format_percent, min_scale=1),
        "runs": build_bar_chart(outcomes, ["delivered", "not delivered"], _format_count, min_scale=2),
        "cost": build_bar_chart(costs, ["cost"], format_cost),
        "time": build_bar_chart(time_shares, get_args(TimeUse), _format_percent, min_scale=1),
        "rounds": _rounds_chart(runs),
    }


def _group_by_date(runs: Sequence[RunDigest], first_day: date, days: int) -> dict[str, list[RunDigest]]:
    """Groups the runs that have ended by day, or by week for a long period."""
    days_per_group = 1 if days <= 90 else 7
    groups: dict[str, list[RunDigest]] = {}
    for offset in range(0, days, days_per_group):
        start = first_day + timedelta(days=offset)
        groups[f"{start:%b} {start.day}"] = []
    labels = list(groups)
    for run in filter(has_ended, runs):
        day = datetime.fromisoformat(run["created_at"]).astimezone().date()
        index = (day - first_day).days // days_per_group
        groups[labels[min(max(0, index), len(labels) - 1)]].append(run)
    return groups


def _time_shares(runs: Sequence[RunDigest]) -> list[float]:
    totals = total_seconds(runs).values()
    # The factor keeps a rounding error from pushing the sum above 1, which would double the axis.
    return [seconds / (sum(totals) or 1) * 0.999999 for seconds in totals]


def _rounds_chart(runs: Sequence[RunDigest]) -> BarChart:
    counts = Counter(min(run["rounds"], _MAX_ROUNDS) for run in runs if run["is_delivered"])
    columns = {str(rounds): [counts[rounds]] for rounds in range(1, _MAX_ROUNDS)}
    columns[f"{_MAX_ROUNDS}+"] = [counts[_MAX_ROUNDS]]
    return build_bar_chart(columns, ["runs"], _format_count, min_scale=2)
