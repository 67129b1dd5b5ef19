"""The routes. A request carries its whole conversation, so any replica can answer it."""

import logging
from datetime import UTC, datetime
from typing import TypeVar

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from pawlwork.errors import PawlError
from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.handover import WEBHOOK_VARIABLE, HandoverFailed
from pawlwork.workflows.support.phrases import phrases_for, phrases_in, with_way_to_a_person
from pawlwork.workflows.support.question import Question
from pawlwork.workflows.support.server.access import SERVER_KEY, ApiAccess, Caller, TooManyRequests
from pawlwork.workflows.support.server.event_stream import CustomerChunks, OperatorChunks, TurnStream
from pawlwork.workflows.support.server.page_routes import page_routes
from pawlwork.workflows.support.server.request_bodies import (
    ChatBody,
    FeedbackBody,
    HandoverBody,
    browser_languages,
    read_body,
)

MAX_OPEN_TURNS = 500
_SECONDS_PER_DAY = 86_400
_log = logging.getLogger("pawlwork.support")

_Conversation = TypeVar("_Conversation", bound=ChatBody)


def build_app(desk: Desk, access: ApiAccess) -> Starlette:
    api = SupportApi(desk, access)
    routes = [
        Route("/api/chat", api.chat, methods=["POST"]),
        Route("/api/feedback", api.feedback, methods=["POST"]),
        Route("/api/handover", api.handover, methods=["POST"]),
        Route("/api/sources/{answer}/{number:int}", api.source),
        Route("/api/customers/{customer:path}", api.forget, methods=["DELETE"]),
        Route("/healthz", api.health),
        Route("/readyz", api.readiness),
    ]
    if access.admits_customers:
        routes += page_routes(desk)
    cors = Middleware(
        CORSMiddleware,
        allow_origins=access.origins,
        allow_methods=["GET", "POST"],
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
        _, question = await self._admit_question(request, "chat", caller, ChatBody)
        if self._desk.open_turns >= MAX_OPEN_TURNS:
            raise HTTPException(503, self._desk.apology_for(question), {"Retry-After": "5"})
        if self._desk.is_daily_budget_spent():
            seconds_to_midnight = _SECONDS_PER_DAY - int(datetime.now(UTC).timestamp()) % _SECONDS_PER_DAY
            raise HTTPException(429, self._desk.apology_for(question), {"Retry-After": str(seconds_to_midnight)})
        return TurnStream(self._desk, question, OperatorChunks if caller == Caller.OPERATOR else CustomerChunks)

    async def handover(self, request: Request) -> Response:
        caller = self._access.authenticate(request)
        if not self._desk.takes_messages:
            raise HTTPException(404, f"This server passes no messages on, since it has no {WEBHOOK_VARIABLE}.")
        body, question = await self._admit_question(request, "handover", caller, HandoverBody)
        if not body.contact and not question.customer:
            raise HTTPException(400, "Give `contact`, or an account with an id, so that the customer can get a reply.")
        phrases = phrases_for(question)
        try:
            await self._desk.pass_on(question, body.contact)
        except HandoverFailed as error:
            _log.error("%s", error)
            raise HTTPException(502, self._refusal(phrases, "not_passed_on")) from None
        return JSONResponse({"message": phrases["passed_on"]})

    async def source(self, request: Request) -> Response:
        caller = self._access.authenticate(request)
        self._access.count_request(request, "source", caller)
        page = await self._desk.source_of(request.path_params["answer"], request.path_params["number"])
        if not page:
            raise HTTPException(404, "That answer has no such source, or the page is gone.")
        return JSONResponse({"title": page.title or page.id, "text": page.text}, headers={"Cache-Control": "no-store"})

    async def feedback(self, request: Request) -> Response:
        caller = self._access.authenticate(request)
        self._access.count_request(request, "feedback", caller)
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

    async def _admit_question(
        self, request: Request, route: str, caller: Caller, body_type: type[_Conversation]
    ) -> tuple[_Conversation, Question]:
        """The body is read before the request is counted, since a refusal must be in the question's language."""
        languages = browser_languages(request)
        try:
            body = await read_body(request, body_type)
            question = body.to_question(caller >= Caller.SERVER, languages)
        except HTTPException:
            self._count_message(request, route, caller, None, phrases_in(languages))
            raise
        self._count_message(request, route, caller, question.customer, phrases_for(question))
        if body.account and not question.account and not self._has_warned_about_account:
            self._has_warned_about_account = True
            _log.warning("A request's `account` is ignored, since it came without the key in %s.", SERVER_KEY)
        return body, question

    def _count_message(
        self, request: Request, route: str, caller: Caller, customer: str | None, phrases: dict[str, str]
    ) -> None:
        try:
            self._access.count_request(request, route, caller, customer)
        except TooManyRequests as refusal:
            refusal.detail = self._refusal(phrases, "too_many")
            raise

    def _refusal(self, phrases: dict[str, str], name: str) -> str:
        return with_way_to_a_person(phrases, name, self._desk.settings.support_handover)


async def _handle_http_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


async def _handle_store_error(request: Request, error: Exception) -> Response:
    """The error's message names files and servers, so it goes to the log and not to the public."""
    _log.error("%s", error)
    return JSONResponse({"error": "The server's store cannot be used now. Its log says why."}, 503)
