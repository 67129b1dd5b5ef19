"""The pages of eval reports."""

import asyncio
from itertools import islice

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from pawlwork.dashboard.renderer import paginate, render_page
from pawlwork.evals.reports import format_metric, read_report, reports_folder, stored_reports

_MAX_REPORTS = 100
_CASES_PER_PAGE = 200


async def report_list_page(request: Request) -> Response:
    reports = await asyncio.to_thread(lambda: list(islice(stored_reports(), _MAX_REPORTS)))
    return render_page(request, "evals", reports=reports, format_metric=format_metric)


async def report_page(request: Request) -> Response:
    files = {file.parent.name: file for file in reports_folder().glob("*/report.json")}
    file = files.get(request.path_params["report"])
    if not file:
        raise HTTPException(404, "There is no such report. Its eval may not have finished.")
    report = await asyncio.to_thread(read_report, file)
    page = paginate(request, list(report.cases.items()), _CASES_PER_PAGE)
    return render_page(request, "eval", report=report, page=page, format_metric=format_metric)
