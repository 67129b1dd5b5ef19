"""Talks to an SDK's driver: a call in a line of JSON, and its answer in another."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress

from pawlwork.text import one_line
from pawlwork.workflows.sdk.openapi.loader import Json
from pawlwork.workspace.process.runner import RunningProcess

SECONDS_A_CALL = 60  # An SDK may wait between its retries.
_ANSWERS = {"result", "error", "missing"}


class DriverEnded(Exception):
    pass


class Driver:
    def __init__(self, process: RunningProcess, seconds_to_start: float) -> None:
        self._process, self._seconds, self.calls = process, seconds_to_start, 0

    async def call(self, operation: str, client: Mapping[str, str], inputs: Mapping[str, Json]) -> dict[str, Json]:
        """Lines that are no answer are the SDK's own chatter."""
        line = json.dumps({"operation": operation, "client": client, "inputs": inputs}) + "\n"
        try:
            async with asyncio.timeout(SECONDS_A_CALL if self.calls else self._seconds):
                self._process.stdin.write(line.encode())
                while written := await self._line():
                    with suppress(ValueError, RecursionError):
                        if isinstance(answer := json.loads(written), dict) and answer.keys() & _ANSWERS:
                            self.calls += 1
                            return answer
        except TimeoutError:
            raise DriverEnded("gave no answer in time. It must print one line for each call, and flush it") from None
        status, said = await self._process.exit_details()
        raise DriverEnded(f"ended with status {status}: {one_line(said[-600:], 600) or 'it printed nothing'}")

    async def _line(self) -> bytes:
        start = b""
        while len(start) < 10_000_000:
            try:
                return start + await self._process.stdout.readuntil()
            except asyncio.LimitOverrunError as long:
                start += await self._process.stdout.readexactly(long.consumed)
            except asyncio.IncompleteReadError as last:
                return start + last.partial
        return b""
