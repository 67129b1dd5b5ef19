"""Continues or stops a cluster's run from the user's machine. The delivery service calls this."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from pawlwork.cluster import temporal
from pawlwork.engine.engine import Engine
from pawlwork.engine.journal import StopRequest
from pawlwork.engine.storage.database import RunLocked
from pawlwork.errors import PawlError
from pawlwork.workflows.delivery.service import RunStep

_CONTINUE_TIMEOUT_SECONDS = 5
_STOP_TIMEOUT_SECONDS = 90


class TemporalControl:
    async def continue_run(self, engine: Engine, run_id: str, action: str, prepare: RunStep) -> None:
        """Records the user's action in the journal, and only then signals Temporal."""

        async def record_and_signal() -> None:
            client = await temporal.connect()
            async with engine.open(run_id) as run:
                if run.parent and not run.parent.state.final:
                    parent_id = run.parent.state.id
                    raise PawlError(f"Run {run_id} is a part of run {parent_id}, which has not ended. Stop that.")
                # A stop request that is left on a child would stop the whole run again.
                for member_id in (run_id, *run.state.children):
                    await engine.journal.request_stop(member_id, None)
                await prepare(engine, run)
            await temporal.signal_or_start(client, engine.journal, [run.state], action)

        await _when_unlocked(record_and_signal, _CONTINUE_TIMEOUT_SECONDS)

    async def stop(self, engine: Engine, run_id: str) -> None:
        """The worker that holds the run stops it. If none does, this process does, even while Temporal is down."""

        async def stop_here() -> None:
            async with engine.open(run_id) as run:
                await engine.stop(run)

        await engine.journal.request_stop(run_id, StopRequest.STOP)
        await _when_unlocked(stop_here, _STOP_TIMEOUT_SECONDS)
        with suppress(PawlError):
            client = await temporal.connect()
            await temporal.signal_if_running(client, run_id, "stop")


async def _when_unlocked(action: Callable[[], Awaitable[None]], timeout: float) -> None:
    """Repeats `action` while a worker holds the run. Opening a run waits a moment itself, so this does not spin."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(RunLocked):
            return await action()
    return await action()
