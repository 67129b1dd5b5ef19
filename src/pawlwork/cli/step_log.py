"""Prints the steps of asynchronous work that is not a run, such as a verdict or an eval."""

import asyncio
import time
from collections.abc import Awaitable
from typing import TypeVar

from pawlwork.cli.output import say
from pawlwork.redaction import Redactor
from pawlwork.text import one_line

_HEARTBEAT_SECONDS = 15

T = TypeVar("T")


class StepLog:
    """Prints each step as it starts. During a long step, it repeats the step's latest output."""

    def __init__(self) -> None:
        self._redactor = Redactor.for_environment()
        self._last_printed_at = time.monotonic()
        self._activity = ""

    def print_step(self, step: str) -> None:
        say(self._redactor.mask(step))
        self._last_printed_at = time.monotonic()
        self._activity = ""

    async def announce(self, step: str) -> None:
        """`print_step`, for callers that need a coroutine."""
        self.print_step(step)

    def on_output(self, line: str) -> None:
        self._activity = one_line(line) or self._activity

    async def with_heartbeat(self, work: Awaitable[T]) -> T:
        heartbeat = asyncio.create_task(self._print_heartbeats())
        try:
            return await work
        finally:
            heartbeat.cancel()

    async def _print_heartbeats(self) -> None:
        while True:
            await asyncio.sleep(self._last_printed_at + _HEARTBEAT_SECONDS - time.monotonic())
            if time.monotonic() - self._last_printed_at >= _HEARTBEAT_SECONDS:
                self.print_step(f"  ... {self._activity or 'working'}")
