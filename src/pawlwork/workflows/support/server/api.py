"""The routes. A request carries its whole conversation, so any replica can answer it."""

import html
import logging
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import PurePosixPath

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.server.access import SERVER_KEY, ApiAccess, Caller
from pawlwork.workflows.support.server.event_stream import CustomerChunks, OperatorChunks, TurnStream
from pawlwork.workflows.support.server.request_bodies import ChatBody, FeedbackBody, read_body

MAX_OPEN_TURNS = 500
_SECONDS_PER_DAY = 86_400
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_log = logging.getLogger("pawlwork.support")


def build_app(desk: Desk, access: ApiAccess) -> Starlette:
    api = SupportApi(desk, access)
    routes = [
        Route("/api/chat", api.chat, methods=["POST"]),
        Route("/api/feedback", api.feedback, methods=["POST"]),
        Route("/api/customers/{customer:path}", api.forget, methods=["DELETE"]),
        Route("/healthz", api.health),
        Route("/readyz", api.readiness),
    ]
    if access.admits_customers:
        routes += _widget_routes(desk.settings)
    cors = Middleware(
        CORSMiddleware,
        allow_origins=access.origins,
        allow_methods=["POST"],
        allow_headers=["*"],
        expose_headers=["Retry-After", "x-vercel-ai-ui-message-stream"],
    )
    return Starlette(
        routes=routes,
        middleware=[cors],
        exception_handlers={HTTPException: _handle_http_error, PawlError: _handle_store_error},
    )


class SupportApi:
    def __init__(self, desk: Desk, access: ApiAccess) -> None:
        self._desk = desk
        self._access = access
        self._has_warned_about_account = False

    async def chat(self, request: Request) -> Response:
        caller = self._access.authenticate(request)
        self._access.count_request(request, caller)
        body = await read_body(request, ChatBody)
        question = body.to_question(trusts_account=caller >= Caller.SERVER)
        if body.account and not question.account and not self._has_warned_about_account:
            self._has_warned_about_account = True
            _log.warning("A request's `account` is ignored, since it came without the key in %s.", SERVER_KEY)
        if question.customer:
            self._access.count_request(request, caller, question.customer)

        if self._desk.open_turns >= MAX_OPEN_TURNS:
            raise HTTPException(503, self._desk.apology_for(question), {"Retry-After": "5"})
        if self._desk.is_daily_budget_spent():
            seconds_to_midnight = _SECONDS_PER_DAY - int(datetime.now(UTC).timestamp()) % _SECONDS_PER_DAY
            raise HTTPException(429, self._desk.apology_for(question), {"Retry-After": str(seconds_to_midnight)})
        return TurnStream(self._desk, question, OperatorChunks if caller == Caller.OPERATOR else CustomerChunks)

    async def feedback(self, request: Request) -> Response:
        caller = self._access.authenticate(request)
        self._access.count_request(request, caller)
        body = await read_body(request, FeedbackBody)
        if not await self._desk.vote(body.id, body.vote):
            raise HTTPException(404, "No answer has that id. Give the id of the assistant's message.")
        return JSONResponse(body.model_dump())

    async def forget(self, request: Request) -> Response:
        self._access.authenticate(request, at_least=Caller.SERVER)
        return JSONResponse(await self._desk.forget(request.path_params["customer"]))

    async def health(self, request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def readiness(self, request: Request) -> Response:
        await self._desk.check_ready()
        return JSONResponse({"status": "ready"})


async def _handle_http_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


async def _handle_store_error(request: Request, error: Exception) -> Response:
    """The error's message names files and servers, so it goes to the log and not to the public."""
    _log.error("%s", error)
    return JSONResponse({"error": "The server's store cannot be used now. Its log says why."}, 503)


def _widget_routes(settings: Settings) -> list[Route]:
    """Serve the files in `widget/`: the chat page at `/`, and its scripts and styles under their names."""
    ancestors = " ".join(["'self'", *settings.support_origins])
    policy = f"default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors {ancestors}"
    headers = {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
    routes = []
    for file in files(__package__).joinpath("widget").iterdir():
        path = f"/{file.name}"
        text = file.read_text("utf-8")
        if file.name == "index.html":
            path = "/"
            text = text.replace("{{ title }}", html.escape(settings.support_title))
        routes.append(_static_route(path, text, _MEDIA_TYPES[PurePosixPath(file.name).suffix], headers))
    return routes


def _static_route(path: str, text: str, media_type: str, headers: dict[str, str]) -> Route:
    async def endpoint(request: Request) -> Response:
        return Response(text, headers=headers, media_type=media_type)

    return Route(path, endpoint)
