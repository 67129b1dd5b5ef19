"""The JSON-RPC connection to an ACP agent. Everything that the agent sends goes into one queue, to keep its order."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel, ValidationError

from pawlwork import __version__
from pawlwork.editor.outside.acp.retry_notices import find_hopeless_retry
from pawlwork.workspace.process.runner import RunningProcess

# Error codes that agents send
AUTH_REQUIRED = -32000
TOO_MANY_REQUESTS = 429

# The library would print a traceback for each of the agent's faults, which the journal already reports in one line.
logging.getLogger("acp").addHandler(logging.NullHandler())
logging.getLogger("acp").propagate = False


@dataclass(frozen=True)
class PermissionRequest:
    call: schema.ToolCallUpdate
    options: list[schema.PermissionOption]
    _outcome: asyncio.Future[dict[str, str]]

    def answer(self, decision: Literal["allow", "reject"]) -> None:
        """Select the agent's option for this decision, preferably one that applies only once."""
        for kind in (f"{decision}_once", f"{decision}_always"):
            for option in self.options:
                if option.kind == kind:
                    self._resolve({"outcome": "selected", "optionId": option.option_id})
                    return
        self.cancel()

    def cancel(self) -> None:
        self._resolve({"outcome": "cancelled"})

    def _resolve(self, outcome: dict[str, str]) -> None:
        if not self._outcome.done():
            self._outcome.set_result(outcome)


@dataclass(frozen=True)
class AcpFailure:
    text: str
    code: int | None = None  # None if the connection is gone, and 0 if the agent gave no code.


# A `BaseModel` here is a session update, or the `PromptResponse` that ends a turn.
AcpMessage = BaseModel | PermissionRequest | AcpFailure
ChooseMode = Callable[[schema.SessionModeState | None], str | None]


class AcpConnection:
    def __init__(self, process: RunningProcess) -> None:
        self._messages: asyncio.Queue[AcpMessage] = asyncio.Queue()
        self._connection = Connection(self._handle_incoming, process.stdin, process.stdout)
        self._session_id = ""
        self._prompt_tasks: set[asyncio.Task[None]] = set()

    async def open_session(self, folder: Path, options: dict[str, Any], choose_mode: ChooseMode) -> AcpFailure | None:
        """No client capability is offered, so the agent reads, writes and runs commands itself, in the sandbox."""
        client = {"name": "pawlwork", "version": __version__}
        initialize = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": client}
        request = {"cwd": str(folder), "mcpServers": [], "_meta": options}
        try:
            await self._connection.send_request("initialize", initialize)
            response = await self._connection.send_request("session/new", request)
            session = schema.NewSessionResponse.model_validate(response)
            self._session_id = session.session_id
            mode = choose_mode(session.modes)
            if mode:
                await self._connection.send_request("session/set_mode", {"sessionId": self._session_id, "modeId": mode})
        except (RequestError, OSError, ValidationError) as error:
            return _failure_from(error)
        return None

    def start_turn(self, text: str) -> None:
        """Send a prompt. Its response arrives through `next_message`, after the turn's updates."""
        self._prompt_tasks.add(asyncio.create_task(self._send_prompt(text)))

    async def next_message(self, timeout: float) -> AcpMessage | None:
        await asyncio.sleep(0)  # Lets a stop request through, even if the agent never pauses.
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                return await self._messages.get()
        return None

    async def cancel_turn(self) -> None:
        with suppress(OSError, TimeoutError):
            async with asyncio.timeout(1):
                await self._connection.send_notification("session/cancel", {"sessionId": self._session_id})

    async def close(self) -> None:
        for task in self._prompt_tasks:
            task.cancel()
        with suppress(OSError, TimeoutError):
            async with asyncio.timeout(1):
                await self._connection.close()

    async def _send_prompt(self, text: str) -> None:
        request = {"sessionId": self._session_id, "prompt": [{"type": "text", "text": text}]}
        try:
            response = await self._connection.send_request("session/prompt", request)
            self._messages.put_nowait(schema.PromptResponse.model_validate(response))
        except (RequestError, OSError, ValidationError) as error:
            self._messages.put_nowait(_failure_from(error))

    async def _handle_incoming(self, method: str, parameters: Any, is_notification: bool) -> Any:
        if method == "session/request_permission":
            request = schema.RequestPermissionRequest.model_validate(parameters)
            outcome: asyncio.Future[dict[str, str]] = asyncio.get_running_loop().create_future()
            self._messages.put_nowait(PermissionRequest(request.tool_call, request.options, outcome))
            return {"outcome": await outcome}
        if not is_notification:
            raise RequestError.method_not_found(method)
        refusal = find_hopeless_retry(parameters)
        if refusal:
            self._messages.put_nowait(AcpFailure(refusal, code=0))
        elif method == "session/update":
            self._messages.put_nowait(schema.SessionNotification.model_validate(parameters).update)
        return None


@asynccontextmanager
async def connect(process: RunningProcess) -> AsyncIterator[AcpConnection]:
    connection = AcpConnection(process)
    try:
        yield connection
    finally:
        await connection.close()


def _failure_from(error: Exception) -> AcpFailure:
    if isinstance(error, RequestError):
        details = json.dumps(error.data, ensure_ascii=False) if error.data else ""
        return AcpFailure(f"{error} {details}".strip(), error.code)
    if isinstance(error, ValidationError):
        return AcpFailure("its answer does not follow the protocol", code=0)
    return AcpFailure("")
