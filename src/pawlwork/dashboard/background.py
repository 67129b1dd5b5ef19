"""Work that may take long, done in a thread while its page says so."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")
_SECONDS_OF_PATIENCE = 2


class BackgroundWork(Generic[T]):
    """One piece at a time. The next request for the same one gets its result."""

    def __init__(self) -> None:
        self.progress = ""
        self._doing: tuple[object, Future[T]] | None = None

    async def result(self, key: object, work: Callable[[], T]) -> T | None:
        """None while it is not ready."""
        if not self._doing or (self._doing[0] != key and self._doing[1].done()):
            self._doing, self.progress = (key, Future[T]()), ""
            threading.Thread(target=_fulfil, args=(self._doing[1], work), daemon=True).start()
        doing, future = self._doing
        for _ in range(_SECONDS_OF_PATIENCE * 100):
            if future.done() and doing == key:
                self._doing = None
                return future.result()
            await asyncio.sleep(0.01)
        return None


def _fulfil(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:  # noqa: BLE001 - the request raises it.
        future.set_exception(error)
