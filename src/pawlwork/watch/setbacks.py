"""One topic's trouble holds up no other. What failed is tried again, less often each time, to spare the rate limit."""

import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from pawlwork.engine.storage.database import RunLocked
from pawlwork.errors import PawlError, Unavailable
from pawlwork.forge.client import ForgeRefusal
from pawlwork.forge.values import Topic
from pawlwork.watch.repository import Log

_MAX_PAUSE_SECONDS = 300


class _Setback(NamedTuple):
    problem: str
    pause: float
    retry_at: float  # By `time.monotonic()`.


class Setbacks:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._open: dict[tuple[str, Topic], _Setback] = {}

    @property
    def problems(self) -> list[str]:
        return [setback.problem for setback in self._open.values()]

    async def attempt(self, action: str, topic: Topic, work: Callable[[], Awaitable[None]]) -> bool:
        """Returns whether the work was done. `action` tells apart the kinds of work on one topic."""
        key = action, topic
        earlier = self._open.get(key)
        if earlier and time.monotonic() < earlier.retry_at:
            return False
        try:
            await work()
        except RunLocked:
            return False
        except (PawlError, Unavailable) as error:
            if isinstance(error, ForgeRefusal) and error.status == 401:
                raise
            problem = f"number {topic.number}: {error}"
            if problem not in self.problems:
                self._log(problem)
            pause = min(2 * earlier.pause + 1, _MAX_PAUSE_SECONDS) if earlier else 0
            self._open[key] = _Setback(problem, pause, time.monotonic() + pause)
            return False
        self._open.pop(key, None)
        return True
