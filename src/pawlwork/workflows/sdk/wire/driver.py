"""Talks to an SDK's driver process: each call is one line of JSON, and so is its answer."""

import asyncio
import json
from collections.abc import Mapping

from pawlwork.text import one_line
from pawlwork.workflows.sdk.openapi.loader import Json
from pawlwork.workspace.process.runner import RunningProcess

_CALL_TIMEOUT_SECONDS = 60  # An SDK may wait between its retries.
_MAX_LINE_BYTES = 10_000_000
_ANSWER_KEYS = {"result", "error", "missing"}


class DriverEnded(Exception):
    """The driver exited or timed out. The message completes a sentence that starts with "the driver"."""


class Driver:
    def __init__(self, process: RunningProcess, first_call_timeout: float) -> None:
        self.has_answered = False
        self._process = process
        self._first_call_timeout = first_call_timeout  # The driver may have to be compiled first.

    async def call(self, operation: str, client: Mapping[str, str], inputs: Mapping[str, Json]) -> dict[str, Json]:
        return await self.ask({"operation": operation, "client": client, "inputs": inputs})

    async def ask(self, request: Mapping[str, Json], timeout: float | None = None) -> dict[str, Json]:
        timeout = (timeout or _CALL_TIMEOUT_SECONDS) if self.has_answered else self._first_call_timeout
        try:
            async with asyncio.timeout(timeout):
                self._process.stdin.write(f"{json.dumps(request)}\n".encode())
                while line := await self._read_line():
                    answer = _parse_answer(line)
                    if answer:
                        self.has_answered = True
                        return answer
        except TimeoutError:
            raise DriverEnded("gave no answer in time. It must print one line for each call, and flush it") from None
        status, output = await self._process.exit_details()
        raise DriverEnded(f"ended with status {status}: {one_line(output[-600:], 600) or 'it printed nothing'}")

    async def _read_line(self) -> bytes:
        """Reads a line that may be longer than the stream's buffer."""
        start = b""
        while len(start) < _MAX_LINE_BYTES:
            try:
                return start + await self._process.stdout.readuntil()
            except asyncio.LimitOverrunError as overrun:
                start += await self._process.stdout.readexactly(overrun.consumed)
            except asyncio.IncompleteReadError as end:
                return start + end.partial
        return b""


def _parse_answer(line: bytes) -> dict[str, Json] | None:
    """Returns None for any other line, such as the SDK's own logging."""
    try:
        answer = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if isinstance(answer, dict) and answer.keys() & _ANSWER_KEYS:
        return answer
    return None
