"""Drives runs in the watcher's own process, a few at a time. A run that waits holds no slot."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pawlwork.engine.daily_budgets import require_daily_budget
from pawlwork.engine.engine import Engine
from pawlwork.engine.run import Run
from pawlwork.engine.state import QUEUED
from pawlwork.engine.storage.database import LeaseLost
from pawlwork.engine.workflow import RESUME_SIGNAL, End, Wait
from pawlwork.errors import TryLater
from pawlwork.workflows.delivery.service import drive_one_phase
from pawlwork.workflows.delivery.state import DeliveryState

_POLLS_AT_ONCE = 4
_POLLING_PHASE = "ci"


class Runner:
    def __init__(self, engine: Engine, slots: int, report_crash: Callable[[Exception], str]) -> None:
        """`report_crash` logs an unexpected error, and returns a line about it."""
        self.slots = asyncio.Semaphore(slots)
        self.task_ended = asyncio.Event()
        self._engine = engine
        self._report_crash = report_crash
        self._polls = asyncio.Semaphore(_POLLS_AT_ONCE)  # Apart, so that polls and work never wait for each other.
        self._tasks: dict[str, asyncio.Task[None]] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks)

    def has_task(self, name: str) -> bool:
        return name in self._tasks

    def start_task(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        def forget(task: asyncio.Task[None]) -> None:
            del self._tasks[name]
            error = None if task.cancelled() else task.exception()
            if isinstance(error, Exception):
                self._report_crash(error)
            elif not task.cancelled():
                self.task_ended.set()

        self._tasks[name] = asyncio.create_task(work)
        self._tasks[name].add_done_callback(forget)

    def drive(self, state: DeliveryState) -> None:
        """For a run that is working, or that waits for a timer, which this ends."""
        if not self.has_task(state.id) and not self._engine.journal.database.holder(state.id):
            self.start_task(state.id, self._drive(state.id, is_poll=state.phase == _POLLING_PHASE))

    async def shut_down(self) -> None:
        """The runs stay as they are, for the next watcher to continue."""
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _drive(self, run_id: str, is_poll: bool) -> None:
        with suppress(LeaseLost):  # Someone else has the run.
            if not is_poll and self.slots.locked():
                await self._mark_as_queued(run_id)
            async with self._polls if is_poll else self.slots, self._engine.open(run_id) as run:
                awaited = run.state.awaited
                if awaited and awaited.until:
                    await self._engine.signal(run, awaited.signal)
                await self._run_phases(run, is_poll)

    async def _mark_as_queued(self, run_id: str) -> None:
        async with self._engine.open(run_id) as run:
            if run.state.status == "running":
                wait = Wait(RESUME_SIGNAL, QUEUED, "It waits for a free slot.", until=datetime.now(UTC))
                await self._engine.record_outcome(run, wait)

    async def _run_phases(self, run: Run[DeliveryState], is_poll: bool) -> None:
        state = run.state
        try:
            while state.status == "running" and (state.phase == _POLLING_PHASE) == is_poll:
                # An outside agent tells what it spent only afterwards, so this is the only place to hold it back.
                if state.daily_budget and state.phase in ("proposal", "implementation"):
                    require_daily_budget(run.journal.database, state.daily_budget)
                await drive_one_phase(self._engine, run)
        except TryLater as later:
            await self._engine.record_outcome(run, Wait(RESUME_SIGNAL, "usage_limit", str(later), later.until))
        except LeaseLost:
            raise
        except Exception as error:  # noqa: BLE001 - one run's fault must not end the others, or be tried for ever.
            await self._engine.record_outcome(run, End("stopped", "environment", self._report_crash(error)))
