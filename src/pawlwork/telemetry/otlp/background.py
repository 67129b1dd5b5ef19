"""Exports this process's runs from a thread, so that no collector can slow or fail them."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice

from pawlwork.engine.journal import APPEND_LISTENERS, Journal
from pawlwork.errors import PawlError
from pawlwork.home import state_folder

_SECONDS_BETWEEN = 2
_SLOW_ANSWER = 1  # A collector that has not answered by then is not waited for at the end.
_LONGEST_GOODBYE = 5
_RUNS_AT_ONCE, _MOST_OWED = 100, 100_000


class _Background(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._owed: dict[str, None] = {}
        self._lock, self._is_ending = threading.Lock(), threading.Event()
        self._asked_at: float | None = None
        self._fault = ""

    def notice(self, run_id: str) -> None:
        with self._lock:
            if len(self._owed) < _MOST_OWED:
                self._owed[run_id] = None
            if not self.ident:
                self.start()

    def run(self) -> None:
        try:
            asyncio.run(self._export())
        except Exception as error:  # noqa: BLE001 - whatever goes wrong here, the run goes on.
            self._fault = str(error) if isinstance(error, PawlError) else f"The exporter failed: {error!r}."

    async def _export(self) -> None:
        from pawlwork.telemetry.otlp.collector import Collector
        from pawlwork.telemetry.otlp.sender import TraceSender

        with closing(Journal(state_folder())) as journal:
            sender = TraceSender(journal, collector := Collector())
            while self._owed or not self._is_ending.is_set():
                with self._lock:
                    names = list(islice(self._owed, _RUNS_AT_ONCE))
                    for name in names:
                        del self._owed[name]
                self._asked_at = time.monotonic()
                try:
                    is_taken = await sender.send(names)
                except PawlError:  # The journal may be back at the next try.
                    is_taken = False
                self._asked_at, self._fault = None, "" if is_taken else "The collector does not take traces."
                if not is_taken:
                    for name in names:
                        self.notice(name)
                    if self._is_ending.wait(_SECONDS_BETWEEN):
                        return
                elif len(names) < _RUNS_AT_ONCE:
                    self._is_ending.wait(_SECONDS_BETWEEN)
            self._asked_at = time.monotonic()
            collector.close()

    def finish(self) -> str:
        """Returns why something was not sent, if so."""
        self._is_ending.set()
        deadline = time.monotonic() + _LONGEST_GOODBYE
        while self.is_alive() and not self._fault:
            now = time.monotonic()
            if now > deadline or now - (self._asked_at or now) > _SLOW_ANSWER:
                return "The collector does not answer."
            self.join(0.02)
        return self._fault


@contextmanager
def exporting(warn: Callable[[str], None]) -> Iterator[None]:
    """Within it, each run that this process writes is sent to the collector that the standard variables name."""
    APPEND_LISTENERS.append(notice := (background := _Background()).notice)
    try:
        yield
    finally:
        APPEND_LISTENERS.remove(notice)
        if fault := background.finish():
            warn(f"{fault} `pawl trace RUN --export` sends a run's trace later.")
