"""The pages of eval reports."""

import asyncio
from itertools import islice

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from pawlwork.dashboard.renderer import Pagination, query_number, render_page
from pawlwork.evals.reports import format_metric, read_report, reports_folder, stored_reports

_REPORTS_SHOWN, _CASES_A_PAGE = 100, 200


async def reports(request: Request) -> Response:
    found = await asyncio.to_thread(lambda: list(islice(stored_reports(), _REPORTS_SHOWN)))
    return render_page(request, "evals", reports=found, shown=format_metric)


async def report(request: Request) -> Response:
    name = request.path_params["report"]
    if not (file := next((f for f in reports_folder().glob("*/report.json") if f.parent.name == name), None)):
        raise HTTPException(404, "There is no such report. Its eval may not have finished.")
    found = await asyncio.to_thread(read_report, file)
    leaf = Pagination.of(list(found.cases.items()), _CASES_A_PAGE, query_number(request, "page", 1))
    return render_page(request, "eval", report=found, leaf=leaf, shown=format_metric)
