"""Exports this process's runs from a thread, so that a collector can neither slow them down nor fail them."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice

from pawlwork.engine.journal import APPEND_LISTENERS, Journal
from pawlwork.errors import PawlError
from pawlwork.home import state_folder

_EXPORT_INTERVAL_SECONDS = 2
_SLOW_REQUEST_SECONDS = 1  # At exit, a request that has already taken this long is abandoned.
_SHUTDOWN_TIMEOUT_SECONDS = 5
_BATCH_SIZE = 100
_MAX_PENDING_RUNS = 100_000


class _ExportThread(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._pending: dict[str, None] = {}  # An ordered set of run ids.
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._request_started_at: float | None = None
        self._error = ""

    def enqueue(self, run_id: str) -> None:
        """The thread starts with the first run."""
        with self._lock:
            if len(self._pending) < _MAX_PENDING_RUNS:
                self._pending[run_id] = None
            if not self.ident:
                self.start()

    def run(self) -> None:
        try:
            asyncio.run(self._export_until_stopped())
        except PawlError as error:
            self._error = str(error)
        except Exception as error:  # noqa: BLE001 - whatever goes wrong here, the run continues.
            self._error = f"The exporter failed: {error!r}."

    async def _export_until_stopped(self) -> None:
        from pawlwork.telemetry.otlp.collector import Collector
        from pawlwork.telemetry.otlp.sender import TraceSender

        with closing(Journal(state_folder())) as journal:
            collector = Collector()
            sender = TraceSender(journal, collector)
            while self._pending or not self._stopping.is_set():
                batch = self._take_batch()
                self._request_started_at = time.monotonic()
                try:
                    accepted = await sender.send(batch)
                except PawlError:  # The journal may be reachable again at the next attempt.
                    accepted = False
                self._request_started_at = None
                if accepted:
                    self._error = ""
                    if len(batch) < _BATCH_SIZE:
                        self._stopping.wait(_EXPORT_INTERVAL_SECONDS)
                else:
                    self._error = "The collector does not take traces."
                    for run_id in batch:
                        self.enqueue(run_id)
                    if self._stopping.wait(_EXPORT_INTERVAL_SECONDS):
                        return
            self._request_started_at = time.monotonic()
            collector.close()

    def _take_batch(self) -> list[str]:
        with self._lock:
            batch = list(islice(self._pending, _BATCH_SIZE))
            for run_id in batch:
                del self._pending[run_id]
        return batch

    def stop(self) -> str:
        """Waits briefly for the last export. Returns the reason if something was not sent."""
        self._stopping.set()
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
        while self.is_alive() and not self._error:
            now = time.monotonic()
            request_seconds = now - (self._request_started_at or now)
            if now > deadline or request_seconds > _SLOW_REQUEST_SECONDS:
                return "The collector does not answer."
            self.join(0.02)
        return self._error


@contextmanager
def exporting(warn: Callable[[str], None]) -> Iterator[None]:
    """Within this block, each run that the process writes is sent to the collector that the environment names."""
    thread = _ExportThread()
    APPEND_LISTENERS.append(thread.enqueue)
    try:
        yield
    finally:
        APPEND_LISTENERS.remove(thread.enqueue)
        error = thread.stop()
        if error:
            warn(f"{error} `pawl trace RUN --export` sends a run's trace later.")
