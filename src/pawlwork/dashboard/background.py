"""Runs slow work in a thread, so that its page can show progress in the meantime."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.01
_MAX_POLLS = 200


class BackgroundWork(Generic[T]):
    """Runs one piece of work at a time. The next request with the same key gets its result."""

    def __init__(self) -> None:
        self.progress = ""
        self._key: object = None
        self._future: Future[T] | None = None

    def report_progress(self, done: int, total: int) -> None:
        self.progress = f"{done:,} of {total:,}"

    async def result(self, key: object, work: Callable[[], T]) -> T | None:
        """Waits about two seconds for the result, and returns None if it is not ready by then."""
        if not self._future or (self._key != key and self._future.done()):
            self._key = key
            self._future = Future()
            self.progress = ""
            threading.Thread(target=_run, args=(work, self._future), daemon=True).start()
        future = self._future
        is_requested_work = self._key == key
        for _ in range(_MAX_POLLS):
            if is_requested_work and future.done():
                self._future = None
                return future.result()
            await asyncio.sleep(_POLL_SECONDS)
        return None


def _run(work: Callable[[], T], future: Future[T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:  # noqa: BLE001 - the request that takes the result raises it.
        future.set_exception(error)
