"""The only activity: it opens a run, advances it by one phase, and releases it."""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from temporalio import activity
from temporalio.exceptions import ApplicationError

from pawlwork.cluster.cleanup import SYNC_MARKER
from pawlwork.cluster.workflows import ADVANCE, AdvanceResult
from pawlwork.engine.engine import Engine
from pawlwork.engine.run import Run
from pawlwork.engine.state import POLLING, RunState
from pawlwork.engine.storage.database import LeaseLost
from pawlwork.engine.summaries import find_run
from pawlwork.engine.workflow import End
from pawlwork.errors import PawlError, TransientError, TryLater, Unavailable
from pawlwork.text import one_line
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.launch import reconfigure
from pawlwork.workflows.delivery.service import drive_one_phase, notify_command
from pawlwork.workflows.delivery.snapshots.snapshot_sync import SnapshotSync
from pawlwork.workflows.notification import notify
from pawlwork.workflows.sdk.indexing import prepare_worker_clones
from pawlwork.workflows.sdk.state import SdkState

_MAX_TRANSIENT_ATTEMPTS = 20  # About a quarter of an hour.
_MAX_CRASHES = 3


class WorkerLog(NamedTuple):
    line: Callable[[str], None]
    error: Callable[[Exception], None]  # Gets each error that ends a phase, so that it can print the traceback.


class AdvanceActivity:
    def __init__(self, engine: Engine, worker_settings: dict[str, object], log: WorkerLog) -> None:
        """`worker_settings` override those of each run."""
        self._engine = engine
        self._worker_settings = worker_settings
        self._log = log

    @activity.defn(name=ADVANCE)
    async def advance(self, run_id: str) -> AdvanceResult:
        heartbeats = asyncio.create_task(_send_heartbeats())
        try:
            return await self._advance(run_id)
        except asyncio.CancelledError:
            self._log.line(f"{run_id}  is handed back")
            raise
        except Exception as error:  # noqa: BLE001 - its message may quote code, which must stay out of the history.
            self._log.error(error)
            self._log.line(f"{run_id}  will be tried again: {_describe(_first_error(error))}")
            raise ApplicationError("The worker's log says why.", type=type(error).__name__) from None
        finally:
            heartbeats.cancel()

    async def _advance(self, run_id: str) -> AdvanceResult:
        if not await self._engine.journal.workflow_of(run_id):
            self._log.line(f"{run_id}  is not in this worker's journal")
            return AdvanceResult("unknown", "")
        async with self._engine.open(run_id) as run:
            state = run.state
            started = time.monotonic()
            phase = state.phase
            events_before = state.length
            was_polling = state.reason == POLLING
            await self._stop_or_advance(run)

        if state.length > events_before and not (was_polling and state.reason == POLLING):
            self._log.line(f"{run_id}  {phase}, {time.monotonic() - started:.1f}s -> {_position_of(state)}")
        command = notify_command(state, events_before)
        if command:
            problem = await notify(command, find_run(run.journal.home, run_id))
            if problem:
                self._log.line(f"{run_id}  {problem}")
        return AdvanceResult(state.status, state.phase, _seconds_to_sleep(state))

    async def _stop_or_advance(self, run: Run[Any]) -> None:
        if await self._engine.journal.stop_requested(run.state.id):
            await self._engine.stop(run)
            return
        # The marker holds the run's length when this worker last had it. If that matches, its files are up to date.
        marker = run.folder / SYNC_MARKER
        is_up_to_date = marker.exists() and marker.read_text() == str(run.state.length)
        awaited = run.state.awaited
        if awaited and awaited.until and awaited.until <= datetime.now(UTC):
            await self._engine.signal(run, awaited.signal)
        if run.state.status != "running":
            return
        try:
            await self._run_phase(run, is_up_to_date)
        except Exception as error:
            is_stopped = await self._record_failure(run, _first_error(error))
            if not is_stopped:
                raise  # Temporal retries the phase.
            self._log.error(error)

    async def _run_phase(self, run: Run[Any], is_up_to_date: bool) -> None:
        state = run.state
        marker = run.folder / SYNC_MARKER
        marker.unlink(missing_ok=True)
        await SnapshotSync.attach(run, is_up_to_date)
        if not is_up_to_date:
            await reconfigure(run, self._worker_settings, on_worker=True)
            if isinstance(state, SdkState):
                await asyncio.to_thread(prepare_worker_clones, state)

        await drive_one_phase(self._engine, run)
        if state.status == "running" or state.reason == POLLING:
            marker.write_text(str(state.length))
        if state.status != "running" and state.branch:
            DeliveryJob(run).worktree.remove()

    async def _record_failure(self, run: Run[Any], error: Exception) -> bool:
        """Notes the error in the run, or stops the run if its attempts are used up. Returns whether it stopped it."""
        if isinstance(error, LeaseLost) or run.state.status != "running":
            return False
        if isinstance(error, Unavailable | TransientError | TryLater):
            reason = "unavailable"
            max_attempts = _MAX_TRANSIENT_ATTEMPTS
        else:
            reason = "environment"
            max_attempts = 1 if isinstance(error, PawlError) else _MAX_CRASHES

        if activity.info().attempt < max_attempts:
            await run.note(f"{_describe(error)} A worker will try again.")
            return False
        await self._engine.record_outcome(run, End("stopped", reason, _describe(error)))
        return True


def _position_of(state: RunState) -> str:
    if state.status == "running":
        return state.phase
    return f"{state.status} {state.reason or ''}".strip()


def _seconds_to_sleep(state: RunState) -> float | None:
    if not state.awaited or not state.awaited.until:
        return None
    remaining = state.awaited.until - datetime.now(UTC)
    return max(0.1, remaining.total_seconds())


def _first_error(error: Exception) -> Exception:
    """Child runs work concurrently, so their errors come in a group."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error


def _describe(error: Exception) -> str:
    if isinstance(error, PawlError | Unavailable | TryLater):
        return one_line(str(error), 600)
    return one_line(f"The worker failed: {error!r}.", 600)


async def _send_heartbeats() -> None:
    timeout = activity.info().heartbeat_timeout
    interval = timeout.total_seconds() / 10 if timeout else 3
    while True:
        activity.heartbeat()
        await asyncio.sleep(interval)
