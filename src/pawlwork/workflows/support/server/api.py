"""The routes. A request carries its whole conversation, so any replica can take it."""

import logging
from datetime import UTC, datetime

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from pawlwork.errors import PawlError
from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.server.access import SERVER_KEY, ApiAccess, Caller
from pawlwork.workflows.support.server.chunks import CustomerChunks, OperatorChunks
from pawlwork.workflows.support.server.event_stream import TurnStream
from pawlwork.workflows.support.server.pages import page_routes
from pawlwork.workflows.support.server.request_bodies import ChatBody, FeedbackBody, read

MAX_OPEN_TURNS = 500
_log = logging.getLogger("pawlwork.support")


class SupportApi:
    def __init__(self, desk: Desk, access: ApiAccess) -> None:
        self._desk, self._access = desk, access
        self._has_warned = False

    async def chat(self, request: Request) -> Response:
        self._access.count(request, caller := self._access.caller(request), None)
        body = await read(request, ChatBody)
        question = body.question(believes_account=caller >= Caller.SERVER)
        if body.account and not question.account and not self._has_warned:
            self._has_warned = True
            _log.warning("A request's `account` is ignored, since it came without the key in %s.", SERVER_KEY)
        if question.customer:
            self._access.count(request, caller, question.customer)
        if self._desk.open_turns >= MAX_OPEN_TURNS:
            raise HTTPException(503, self._desk.apology_for(question), {"Retry-After": "5"})
        if await self._desk.is_daily_budget_spent():
            tomorrow = 86400 - int(datetime.now(UTC).timestamp()) % 86400
            raise HTTPException(429, self._desk.apology_for(question), {"Retry-After": str(tomorrow)})
        return TurnStream(self._desk, question, OperatorChunks if caller == Caller.OPERATOR else CustomerChunks)

    async def feedback(self, request: Request) -> Response:
        self._access.count(request, self._access.caller(request), None)
        body = await read(request, FeedbackBody)
        if not await self._desk.vote(body.id, body.vote):
            raise HTTPException(404, "No answer has that id. Give the id of the assistant's message.")
        return JSONResponse(body.model_dump())

    async def forget(self, request: Request) -> Response:
        self._access.caller(request, least=Caller.SERVER)
        return JSONResponse(await self._desk.forget(request.path_params["customer"]))

    async def health(self, request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def readiness(self, request: Request) -> Response:
        await self._desk.check_ready()
        return JSONResponse({"status": "ready"})


def build_app(desk: Desk, access: ApiAccess) -> Starlette:
    api = SupportApi(desk, access)
    routes = [
        Route("/api/chat", api.chat, methods=["POST"]),
        Route("/api/feedback", api.feedback, methods=["POST"]),
        Route("/api/customers/{customer:path}", api.forget, methods=["DELETE"]),
        Route("/healthz", api.health),
        Route("/readyz", api.readiness),
        *(page_routes(desk.settings) if access.admits_customers else ()),
    ]
    cors = Middleware(
        CORSMiddleware,
        allow_origins=access.origins,
        allow_methods=["POST"],
        allow_headers=["*"],
        expose_headers=["Retry-After", "x-vercel-ai-ui-message-stream"],
    )
    return Starlette(routes=routes, middleware=[cors], exception_handlers={HTTPException: _refusal, PawlError: _fault})


async def _refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


async def _fault(request: Request, error: Exception) -> Response:
    """Its message names files and servers, which are not for the public."""
    _log.error("%s", error)
    return JSONResponse({"error": "The server's store cannot be used now. Its log says why."}, 503)
