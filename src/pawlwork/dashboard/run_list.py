"""The page of all runs."""

from starlette.requests import Request
from starlette.responses import Response

from pawlwork.dashboard.renderer import Pagination, query_number, render_page
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import IS_LISTED, IS_SUPPORT_TURN, select_runs
from pawlwork.telemetry.killed_runs import killed_runs
from pawlwork.text import one_line

_A_PAGE = 50
_KINDS = {
    "": f"NOT {IS_SUPPORT_TURN}",
    "delivery": "workflow IN ('run', 'goal')",
    "sdk": "workflow = 'sdk'",
    "support": IS_SUPPORT_TURN,
}
_STATUSES = ("waiting", "running", "delivered", "failed", "stopped")


async def runs(request: Request) -> Response:
    journal: Journal = request.app.state.journal
    kind, status, words = (one_line(request.query_params.get(name, "")) for name in ("kind", "status", "q"))
    conditions, values = [IS_LISTED, _KINDS.get(kind, _KINDS[""])], []
    killed = ", ".join(f"'{name}'" for name in killed_runs(journal.home))  # Ids are hexadecimal.
    now = f"CASE WHEN id IN ({killed}) THEN 'stopped' ELSE status END" if killed else "status"
    if status in _STATUSES:
        conditions.append(f"{now} = '{status}'")
    if words:
        conditions.append("lower(id || ' ' || title || ' ' || coalesce(checkout, '')) LIKE lower(?) ESCAPE '!'")
        values.append("%" + "".join(f"!{each}" if each in "!%_" else each for each in words) + "%")
    where = " AND ".join(conditions)
    counts = dict(journal.query(f"SELECT status, count(*) FROM runs WHERE {where} GROUP BY status", *values))
    waiting, total = counts.get("waiting", 0), sum(counts.values())
    leaf = Pagination.of(range(total), _A_PAGE, query_number(request, "page", 1))
    order = f"CASE {now} WHEN 'waiting' THEN 0 WHEN 'running' THEN 1 ELSE 2 END, created_at DESC"
    chosen = f"id IN (SELECT id FROM runs WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?) ORDER BY {order}"
    found = select_runs(journal.home, chosen, *values, _A_PAGE, (leaf.number - 1) * _A_PAGE)
    filters = {"kind": kind, "status": status, "q": words, "statuses": _STATUSES}
    return render_page(request, "runs", runs=found, leaf=leaf, waiting=waiting, total=total, **filters)
