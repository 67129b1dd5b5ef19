"""The page that lists all runs."""

import re

from starlette.requests import Request
from starlette.responses import Response

from pawlwork.dashboard.renderer import paginate, render_page
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import IS_LISTED, IS_SUPPORT_TURN, select_runs
from pawlwork.telemetry.killed_runs import find_killed_runs
from pawlwork.text import one_line

_RUNS_PER_PAGE = 50
_KIND_CONDITIONS = {
    "delivery": "workflow IN ('run', 'goal')",
    "sdk": "workflow = 'sdk'",
    "support": IS_SUPPORT_TURN,
}
_STATUSES = ("waiting", "running", "delivered", "failed", "stopped")


async def run_list_page(request: Request) -> Response:
    journal: Journal = request.app.state.journal
    kind = one_line(request.query_params.get("kind", ""))
    status = one_line(request.query_params.get("status", ""))
    search = one_line(request.query_params.get("q", ""))

    actual_status = _status_expression(journal)
    conditions = [IS_LISTED, _KIND_CONDITIONS.get(kind, f"NOT {IS_SUPPORT_TURN}")]
    values = []
    if status in _STATUSES:
        conditions.append(f"{actual_status} = '{status}'")
    if search:
        conditions.append("lower(id || ' ' || title || ' ' || coalesce(checkout, '')) LIKE lower(?) ESCAPE '!'")
        escaped = re.sub("[!%_]", r"!\g<0>", search)
        values.append(f"%{escaped}%")
    where = " AND ".join(conditions)

    counts = dict(journal.query(f"SELECT status, count(*) FROM runs WHERE {where} GROUP BY status", *values))
    total = sum(counts.values())
    page = paginate(request, range(total), _RUNS_PER_PAGE)
    order = f"CASE {actual_status} WHEN 'waiting' THEN 0 WHEN 'running' THEN 1 ELSE 2 END, created_at DESC"
    on_this_page = f"id IN (SELECT id FROM runs WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?) ORDER BY {order}"
    offset = (page.number - 1) * _RUNS_PER_PAGE
    return render_page(
        request,
        "runs",
        runs=select_runs(journal.home, on_this_page, *values, _RUNS_PER_PAGE, offset),
        page=page,
        waiting=counts.get("waiting", 0),
        total=total,
        kind=kind,
        status=status,
        q=search,
        statuses=_STATUSES,
    )


def _status_expression(journal: Journal) -> str:
    """Returns SQL for a run's status, in which a run whose process was killed counts as stopped."""
    killed = find_killed_runs(journal.home)
    if not killed:
        return "status"
    ids = ", ".join(f"'{run_id}'" for run_id in killed)  # Ids are hexadecimal, so they need no escaping.
    return f"CASE WHEN id IN ({ids}) THEN 'stopped' ELSE status END"
