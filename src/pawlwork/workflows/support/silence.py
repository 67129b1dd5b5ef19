"""Ends a turn whose model has gone silent, long before the turn's own timeout would."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from pawlwork.agent.events import ModelReplied
from pawlwork.config.settings import Settings
from pawlwork.engine.events import BudgetCharged, Event
from pawlwork.engine.run import RunObserver
from pawlwork.engine.state import RunState
from pawlwork.errors import Unavailable
from pawlwork.models.model import Model
from pawlwork.quantities import format_duration

_DEFAULT_SECONDS = 30


def silence_limit(settings: Settings, models: Sequence[Model]) -> float | None:
    if settings.support_silence_timeout != "default":
        return settings.support_silence_timeout
    if any(model.spec.runs_locally for model in models):
        return None  # On a processor, reading the prompt alone can take minutes.
    return _DEFAULT_SECONDS


class SilenceWatch(RunObserver):
    """Passes everything on to another observer.

    Its clock runs from a request to the reply, through any wait for a retry. Each piece of the reply resets it.
    """

    def __init__(self, observer: RunObserver, seconds: float | None) -> None:
        self._observer = observer
        self._seconds = seconds
        self._timeout: asyncio.Timeout | None = None

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        timeout = asyncio.timeout(None)
        try:
            async with timeout:
                self._timeout = timeout
                yield
        except TimeoutError:
            if not self._seconds or not timeout.expired():
                raise
            advice = "If it needs longer, raise support_silence_timeout."
            raise Unavailable(f"The model sent nothing for {format_duration(self._seconds)}. {advice}") from None
        finally:
            self._timeout = None

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        if isinstance(event, BudgetCharged) and event.reserve.requests:
            self._set_clock(self._seconds)
        elif isinstance(event, ModelReplied):
            self._set_clock(None)
        self._observer.on_event(state, event)

    def on_progress(self, activity: str) -> None:
        if self._timeout and self._timeout.when() is not None:
            self._set_clock(self._seconds)
        self._observer.on_progress(activity)

    def _set_clock(self, seconds: float | None) -> None:
        if not self._timeout or self._timeout.expired():
            return
        self._timeout.reschedule(asyncio.get_running_loop().time() + seconds if seconds else None)
