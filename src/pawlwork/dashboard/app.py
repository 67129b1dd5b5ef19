"""The routes, and the guard before them."""

from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import PurePath

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from pawlwork.config.settings import Settings
from pawlwork.dashboard import charts, evals, gaps, run_list, run_pages
from pawlwork.dashboard.access import HEADERS, DashboardAccess, read_form
from pawlwork.dashboard.background import BackgroundWork
from pawlwork.dashboard.renderer import render_page
from pawlwork.engine.journal import Journal
from pawlwork.errors import PawlError

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def build_app(journal: Journal, settings: Settings, access: DashboardAccess) -> Starlette:
    static = {f"/static/{file.name}": file.read_text("utf-8") for file in (files(__package__) / "static").iterdir()}

    async def answer(request: Request, inner: Callable[[Request], Awaitable[Response]]) -> Response:
        path = request.url.path
        if path == "/healthz":
            return JSONResponse({"ok": True})
        if access.is_from_elsewhere(request):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if path in static:
            return Response(static[path], media_type=_TYPES[PurePath(path).suffix])
        if request.method == "POST" and path == "/sign-in":
            form = await read_form(request)
            target = form.get("next", "/")
            return access.signed_in(form.get("token", ""), target) or _sign_in(request, target, True)
        if "token" in request.query_params:
            return access.signed_in(request.query_params["token"], path) or _sign_in(request, path, True)
        return await inner(request) if access.admits(request) else _sign_in(request, path, False)

    async def guard(request: Request, inner: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            response = await answer(request, inner)
        except (PawlError, OSError) as error:
            response = _problem(request, HTTPException(409, journal.redactor.mask(str(error))))
        response.headers.update(HEADERS)
        return response

    routes = [
        Route("/", run_list.runs),
        Route("/runs/{run}", run_pages.overview),
        Route("/runs/{run}/timeline", run_pages.timeline),
        Route("/runs/{run}/steps", run_pages.steps),
        Route("/runs/{run}/rounds", run_pages.rounds),
        Route("/runs/{run}/{action}", run_pages.action, methods=["POST"]),
        Route("/charts", charts.charts),
        Route("/evals", evals.reports),
        Route("/evals/{report}", evals.report),
        Route("/gaps", gaps.gaps),
    ]
    app = Starlette(
        routes=routes, middleware=[Middleware(BaseHTTPMiddleware, guard)], exception_handlers={HTTPException: _problem}
    )
    app.state.journal, app.state.settings, app.state.families = journal, settings, {}
    app.state.charting, app.state.grouping = BackgroundWork(), BackgroundWork()
    return app


def _sign_in(request: Request, target: str, was_wrong: bool) -> Response:
    return render_page(request, "sign_in", 401, target=target, was_wrong=was_wrong)


def _problem(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if "application/json" in request.headers.get("accept", ""):
        return JSONResponse({"error": error.detail}, error.status_code)
    return render_page(request, "problem", error.status_code, problem=error.detail)
