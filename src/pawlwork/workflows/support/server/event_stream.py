"""Sends a turn as server-sent events, and ends it when its client leaves."""

import asyncio
import json
import logging
from contextlib import suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.question import Question
from pawlwork.workflows.support.server.chunks import CustomerChunks, UiChunk

_HEADERS = {
    b"content-type": b"text/event-stream; charset=utf-8",
    b"cache-control": b"no-cache, no-transform",
    b"x-vercel-ai-ui-message-stream": b"v1",
    b"x-accel-buffering": b"no",
}
_LONGEST_SILENCE = 15  # Seconds. Proxies close a connection on which nothing passes.
_log = logging.getLogger("pawlwork.support")


class TurnStream(Response):
    def __init__(self, desk: Desk, question: Question, kind: type[CustomerChunks]) -> None:
        self._desk, self._question, self._chunks = desk, question, kind(self._put)
        self._unsent: list[str] = []
        self._has_news = asyncio.Event()

    def _put(self, chunk: UiChunk) -> None:
        self._unsent.append(f"data: {json.dumps(chunk, separators=(',', ':'))}\n\n")
        self._has_news.set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        turn, departure = asyncio.create_task(self._answer()), asyncio.create_task(_departure(receive))
        turn.add_done_callback(lambda _: self._has_news.set())
        departure.add_done_callback(lambda _: turn.cancel())
        try:
            await send({"type": "http.response.start", "status": 200, "headers": list(_HEADERS.items())})
            is_over = False
            while not is_over:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LONGEST_SILENCE):
                        await self._has_news.wait()
                self._has_news.clear()
                is_over, text, self._unsent = turn.done(), "".join(self._unsent), []
                text += "data: [DONE]\n\n" if is_over else ""
                await send({"type": "http.response.body", "body": (text or ":\n\n").encode(), "more_body": not is_over})
        finally:
            departure.cancel()
            await asyncio.wait([turn])

    async def _answer(self) -> None:
        apology = self._desk.apology_for(self._question)
        try:
            state = await self._desk.ask(self._question, self._chunks)
        except BaseException as error:
            self._put({"type": "error", "errorText": apology})
            if isinstance(error, Exception):
                _log.exception("A turn broke off.")
                return
            raise
        if not state.answer:
            _log.error("Turn %s failed: %s", state.id, state.message)
        self._chunks.end(state, apology)


async def _departure(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
