"""The one activity: take a run, advance it by a phase, and let go of it."""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

from pawlwork.cluster.workflows import ADVANCE, AdvanceResult
from pawlwork.engine.engine import Engine
from pawlwork.engine.run import Run
from pawlwork.engine.storage.database import LeaseLost
from pawlwork.engine.summaries import find_run
from pawlwork.engine.workflow import End
from pawlwork.errors import PawlError, TransientError, TryLater, Unavailable
from pawlwork.text import one_line
from pawlwork.workflows.delivery import launch
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.snapshots.snapshot_sync import SnapshotSync
from pawlwork.workflows.delivery.steering.manual_edits import reopen_for_news
from pawlwork.workflows.notification import notify
from pawlwork.workflows.sdk.setup import prepare_worker_clones
from pawlwork.workflows.sdk.state import SdkState

_MOST_ATTEMPTS = 20  # About a quarter of an hour.
_MOST_CRASHES = 3


class AdvanceActivity:
    def __init__(self, engine: Engine, own_settings: dict[str, object], say: Callable[[str], None]) -> None:
        """`own_settings` are this worker's, which go before a run's."""
        self._engine, self._own_settings, self._say = engine, own_settings, say

    @activity.defn(name=ADVANCE)
    async def advance(self, run_id: str) -> AdvanceResult:
        beating = asyncio.create_task(_beat())
        try:
            return await self._advance(run_id)
        except asyncio.CancelledError:
            self._say(f"{run_id}  is handed back")
            raise
        except Exception as error:  # noqa: BLE001 - its words may quote the code, so they stay out of the history.
            self._say(f"{run_id}  will be tried again: {_words_of(_first_in(error))}")
            raise ApplicationError("The worker's log says why.", type=type(error).__name__) from None
        finally:
            beating.cancel()

    async def _advance(self, run_id: str) -> AdvanceResult:
        if not await self._engine.journal.workflow_of(run_id):
            self._say(f"{run_id}  is not in this worker's journal")
            return AdvanceResult("unknown", "")
        async with self._engine.open(run_id) as run:
            state, started = run.state, time.monotonic()
            phase, length = state.phase, state.length
            await self._move(run)
        if state.length > length:
            now = state.phase if state.status == "running" else f"{state.status} {state.reason or ''}".strip()
            self._say(f"{run_id}  {phase}, {time.monotonic() - started:.1f}s -> {now}")
        until = state.awaited.until if state.awaited else None
        command = state.length > length and state.status != "running" and not until and state.settings.notify
        if command and (problem := await notify(command, find_run(run.journal.home, run_id))):
            self._say(f"{run_id}  {problem}")
        return AdvanceResult(
            state.status, state.phase, max(0.1, (until - datetime.now(UTC)).total_seconds()) if until else None
        )

    async def _move(self, run: Run[Any]) -> None:
        engine, state = self._engine, run.state
        if await engine.journal.stop_requested(state.id):
            return await engine.stop(run)
        if state.awaited and state.awaited.until and state.awaited.until <= datetime.now(UTC):
            await engine.signal(run, state.awaited.signal)
        if state.status != "running":
            return None
        try:
            await self._work(run)
        except Exception as error:
            if not await self._gives_up(run, _first_in(error)):
                raise

    async def _work(self, run: Run[Any]) -> None:
        state, mark = run.state, run.folder / "seen"
        is_current = mark.exists() and mark.read_text() == str(state.length)
        mark.unlink(missing_ok=True)
        await SnapshotSync.attach(run, is_current)
        if not is_current:
            await launch.reconfigure(run, self._own_settings, on_worker=True)
            if isinstance(state, SdkState):
                await asyncio.to_thread(prepare_worker_clones, state)
        await self._engine.drive(run, one_phase=True)
        await reopen_for_news(self._engine, run)
        if state.status == "running":
            mark.write_text(str(state.length))
        elif state.branch:
            DeliveryJob(run).worktree.remove()

    async def _gives_up(self, run: Run[Any], error: Exception) -> bool:
        """Otherwise Temporal tries the phase again."""
        if isinstance(error, LeaseLost) or run.state.status != "running":
            return False
        is_passing, attempt = isinstance(error, Unavailable | TransientError | TryLater), activity.info().attempt
        patience = _MOST_ATTEMPTS if is_passing else 1 if isinstance(error, PawlError) else _MOST_CRASHES
        if attempt < patience:
            await run.note(f"{_words_of(error)} A worker will try again.")
        else:
            await self._engine.record_outcome(
                run, End("stopped", "unavailable" if is_passing else "environment", _words_of(error))
            )
        return attempt >= patience


def _first_in(error: Exception) -> Exception:
    """Children work side by side, so their errors come in a group."""
    return _first_in(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


def _words_of(error: Exception) -> str:
    is_foreseen = isinstance(error, PawlError | Unavailable | TryLater)
    return one_line(str(error) if is_foreseen else f"The worker failed: {error!r}.", 600)


async def _beat() -> None:
    timeout = activity.info().heartbeat_timeout
    while True:
        activity.heartbeat()
        await asyncio.sleep(timeout.total_seconds() / 10 if timeout else 3)
