"""The dashboard's routes, and the middleware that guards them."""

from functools import cache
from importlib.resources import files
from pathlib import PurePath

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from pawlwork.config.settings import Settings
from pawlwork.dashboard import charts, evals, gaps, run_list, run_pages
from pawlwork.dashboard.access import SECURITY_HEADERS, DashboardAccess, read_form
from pawlwork.dashboard.background import BackgroundWork
from pawlwork.dashboard.renderer import render_page
from pawlwork.engine.journal import Journal
from pawlwork.errors import PawlError

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def build_app(journal: Journal, settings: Settings, access: DashboardAccess) -> Starlette:
    routes = [
        Route("/", run_list.run_list_page),
        Route("/runs/{run}", run_pages.overview_page),
        Route("/runs/{run}/timeline", run_pages.timeline_page),
        Route("/runs/{run}/steps", run_pages.steps_page),
        Route("/runs/{run}/rounds", run_pages.rounds_page),
        Route("/runs/{run}/{action}", run_pages.post_action, methods=["POST"]),
        Route("/charts", charts.charts_page),
        Route("/evals", evals.report_list_page),
        Route("/evals/{report}", evals.report_page),
        Route("/gaps", gaps.gaps_page),
    ]
    app = Starlette(
        routes=routes,
        middleware=[Middleware(BaseHTTPMiddleware, _guard)],
        exception_handlers={HTTPException: _error_response},
    )
    app.state.journal = journal
    app.state.settings = settings
    app.state.access = access
    app.state.timeline_cache = {}
    app.state.chart_work = BackgroundWork()
    app.state.gap_work = BackgroundWork()
    return app


async def _guard(request: Request, call_route: RequestResponseEndpoint) -> Response:
    try:
        response = await _authorize_and_respond(request, call_route)
    except (PawlError, OSError) as error:
        message = request.app.state.journal.redactor.mask(str(error))
        response = _error_response(request, HTTPException(409, message))
    response.headers.update(SECURITY_HEADERS)
    return response


async def _authorize_and_respond(request: Request, call_route: RequestResponseEndpoint) -> Response:
    access: DashboardAccess = request.app.state.access
    path = request.url.path
    if path == "/healthz":
        return JSONResponse({"ok": True})
    if access.is_cross_site(request):
        return PlainTextResponse("Requests from other sites are refused.", 403)
    if path in _static_files():
        return Response(_static_files()[path], media_type=_MEDIA_TYPES[PurePath(path).suffix])
    if request.method == "POST" and path == "/sign-in":
        form = await read_form(request)
        target = form.get("next", "/")
        return access.sign_in(form.get("token", ""), target) or _sign_in_page(request, target, was_wrong=True)
    if "token" in request.query_params:
        return access.sign_in(request.query_params["token"], path) or _sign_in_page(request, path, was_wrong=True)
    if not access.is_signed_in(request):
        return _sign_in_page(request, path, was_wrong=False)
    return await call_route(request)


@cache
def _static_files() -> dict[str, str]:
    folder = files(__package__) / "static"
    return {f"/static/{file.name}": file.read_text("utf-8") for file in folder.iterdir()}


def _sign_in_page(request: Request, target: str, was_wrong: bool) -> Response:
    return render_page(request, "sign_in", 401, target=target, was_wrong=was_wrong)


def _error_response(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if "application/json" in request.headers.get("accept", ""):
        return JSONResponse({"error": error.detail}, error.status_code)
    return render_page(request, "problem", error.status_code, problem=error.detail)
