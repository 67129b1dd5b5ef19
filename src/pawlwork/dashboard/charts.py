"""The page of charts."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, get_args

from starlette.requests import Request
from starlette.responses import Response

from pawlwork.dashboard.background import BackgroundWork
from pawlwork.dashboard.diagrams.bars import columns
from pawlwork.dashboard.renderer import query_number, render_page
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import SUPPORT_WORKFLOW
from pawlwork.quantities import format_cost
from pawlwork.telemetry.digests import RunDigest, load_digests
from pawlwork.telemetry.spans import TimeUse
from pawlwork.telemetry.stats import compute_stats, has_ended

_PERIODS = (7, 30, 90, 365)
_MOST_ROUNDS = 8


async def charts(request: Request) -> Response:
    days = query_number(request, "days", 30)
    days, is_support = days if days in _PERIODS else 30, request.query_params.get("kind") == SUPPORT_WORKFLOW
    home, background = request.app.state.journal.home, request.app.state.charting
    first = datetime.now(UTC).astimezone().date() - timedelta(days=days - 1)

    def work() -> dict[str, Any]:
        with closing(Journal(home)) as journal:
            since = datetime.combine(first, time()).astimezone(UTC)
            found = asyncio.run(load_digests(journal, since, _reporting_to(background)))
        return _drawn([run for run in found if (run["workflow"] == SUPPORT_WORKFLOW) == is_support], first, days)

    figures = await background.result((days, is_support), work)
    return render_page(
        request,
        "charts",
        figures=figures,
        progress=background.progress,
        days=days,
        periods=_PERIODS,
        is_support=is_support,
    )


def _reporting_to(background: BackgroundWork[Any]) -> Callable[[int, int], None]:
    return lambda done, total: setattr(background, "progress", f"{done:,} of {total:,}")


def _drawn(runs: Sequence[RunDigest], first: date, days: int) -> dict[str, Any]:
    step = 1 if days <= 90 else 7
    starts = [first + timedelta(days=offset) for offset in range(0, days, step)]
    periods: list[list[RunDigest]] = [[] for _ in starts]
    for run in filter(has_ended, runs):
        offset = (datetime.fromisoformat(run["created_at"]).astimezone().date() - first).days // step
        periods[min(max(0, offset), len(periods) - 1)].append(run)

    def over_time(values: Callable[[list[RunDigest]], list[float]]) -> dict[str, list[float]]:
        return {f"{start:%b} {start.day}": values(period) for start, period in zip(starts, periods, strict=True)}

    def delivered(period: list[RunDigest]) -> int:
        return sum(run["is_delivered"] for run in period)

    def shares(period: list[RunDigest]) -> list[float]:
        totals = [sum(run["seconds"][use] for run in period) for use in get_args(TimeUse)]
        return [each / (sum(totals) or 1) * 0.999999 for each in totals]

    rounds = Counter(min(run["rounds"], _MOST_ROUNDS) for run in runs if run["is_delivered"])
    by_rounds = {f"{n}{'+' * (n == _MOST_ROUNDS)}": [rounds[n]] for n in range(1, _MOST_ROUNDS + 1)}
    count, percent, outcomes = "{:,.0f}".format, "{:.0%}".format, ["delivered", "not delivered"]
    return {
        "stats": compute_stats(runs),
        "rate": columns(over_time(lambda p: [delivered(p) / (len(p) or 1)]), outcomes[:1], percent, 1),
        "runs": columns(over_time(lambda p: [delivered(p), len(p) - delivered(p)]), outcomes, count, 2),
        "cost": columns(over_time(lambda p: [sum(run["cost"] or 0 for run in p)]), ["cost"], format_cost),
        "time": columns(over_time(shares), get_args(TimeUse), percent, 1),
        "rounds": columns(by_rounds, ["runs"], count, 2),
    }
