"""One session with an Agent Client Protocol agent. What it sends comes out in order, for one reader."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel, ValidationError

from pawlwork import __version__
from pawlwork.workspace.process.runner import RunningProcess

AUTH_REQUIRED = -32000
TOO_MANY_REQUESTS = 429
# The library would print a traceback for each fault of the agent's, which the journal reports in a line.
logging.getLogger("acp").addHandler(logging.NullHandler())
logging.getLogger("acp").propagate = False


@dataclass(frozen=True)
class PermissionRequest:
    call: schema.ToolCallUpdate
    options: list[schema.PermissionOption]
    _outcome: asyncio.Future[dict[str, str]]

    def answer(self, verb: str | None) -> None:
        """`verb` is allow or reject. None says that the turn is being cancelled."""
        kinds = f"{verb}_once", f"{verb}_always"
        chosen = next((option.option_id for kind in kinds for option in self.options if option.kind == kind), None)
        if not self._outcome.done():
            self._outcome.set_result(
                {"outcome": "cancelled"} if chosen is None else {"outcome": "selected", "optionId": chosen}
            )


@dataclass(frozen=True)
class AcpFailure:
    text: str
    code: int | None = None  # None: the connection is gone.


News = BaseModel | PermissionRequest | AcpFailure  # A model is an update, or the `PromptResponse` that ends a turn.


class AcpConnection:
    def __init__(self, process: RunningProcess) -> None:
        self._news: asyncio.Queue[News] = asyncio.Queue()
        self._connection = Connection(self._receive, process.stdin, process.stdout)
        self._session, self._tasks = "", set[asyncio.Task[None]]()

    async def open(self, folder: Path) -> AcpFailure | None:
        """No capability is offered: the agent reads, writes and runs for itself, inside the sandbox."""
        client = {"name": "pawlwork", "version": __version__}
        try:
            await self._connection.send_request(
                "initialize", {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": client}
            )
            session = await self._connection.send_request("session/new", {"cwd": str(folder), "mcpServers": []})
            self._session = schema.NewSessionResponse.model_validate(session).session_id
        except (RequestError, OSError, ValidationError) as error:
            return _failure(error)
        return None

    def prompt(self, text: str) -> None:
        self._tasks.add(asyncio.create_task(self._take_turn(text)))

    async def _take_turn(self, text: str) -> None:
        request = {"sessionId": self._session, "prompt": [{"type": "text", "text": text}]}
        try:
            self._news.put_nowait(
                schema.PromptResponse.model_validate(await self._connection.send_request("session/prompt", request))
            )
        except (RequestError, OSError, ValidationError) as error:
            self._news.put_nowait(_failure(error))

    async def next(self, seconds: float) -> News | None:
        await asyncio.sleep(0)  # An agent that never pauses must not shut out a stop.
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await self._news.get()
        return None

    async def cancel(self) -> None:
        with suppress(OSError, TimeoutError):
            async with asyncio.timeout(1):
                await self._connection.send_notification("session/cancel", {"sessionId": self._session})

    async def _receive(self, method: str, parameters: Any, is_notification: bool) -> Any:
        if method == "session/request_permission":
            asked = schema.RequestPermissionRequest.model_validate(parameters)
            outcome: asyncio.Future[dict[str, str]] = asyncio.get_running_loop().create_future()
            self._news.put_nowait(PermissionRequest(asked.tool_call, asked.options, outcome))
            return {"outcome": await outcome}
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update":
            self._news.put_nowait(schema.SessionNotification.model_validate(parameters).update)
        return None

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        with suppress(OSError, TimeoutError):
            async with asyncio.timeout(1):
                await self._connection.close()


@asynccontextmanager
async def linked(process: RunningProcess) -> AsyncIterator[AcpConnection]:
    link = AcpConnection(process)
    try:
        yield link
    finally:
        await link.close()


def _failure(error: Exception) -> AcpFailure:
    if isinstance(error, RequestError):
        return AcpFailure(
            f"{error} {json.dumps(error.data, ensure_ascii=False) if error.data else ''}".strip(), error.code
        )
    return (
        AcpFailure("its answer does not follow the protocol", 0)
        if isinstance(error, ValidationError)
        else AcpFailure("")
    )
