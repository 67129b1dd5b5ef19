"""Does the gate's slow work on the base while the editor works, so that the first verdict does not wait for it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from pawlwork.errors import PawlError
from pawlwork.gate.context import announce_nothing, record_no_timing
from pawlwork.gate.gaps.network import can_reach_services
from pawlwork.workflows.delivery.job import DeliveryJob


@asynccontextmanager
async def investigating_base(job: DeliveryJob) -> AsyncIterator[None]:
    if not _is_worthwhile(job):
        yield
        return

    task = asyncio.create_task(_investigate(job))
    try:
        yield
        if not task.done():
            await job.run.note("waiting for the base's failing tests to run again, in case of flakiness", "detail")
        started = time.monotonic()
        await task
        await job.run.record_timing("sandbox", "wait for the base's reruns", started, ok=True)
    finally:
        task.cancel()
        await asyncio.wait([task])


def _is_worthwhile(job: DeliveryJob) -> bool:
    """Checks that share a service with the editor's commands would disturb them."""
    state = job.state
    if state.round.number > 1 or not state.baseline or can_reach_services(job.sandbox_config):
        return False
    return any(check.failures for check in state.baseline.checks)


async def _investigate(job: DeliveryJob) -> None:
    """It records nothing, since its events would come between the editor's."""
    gate = job.gate
    context = replace(gate.context, announce=announce_nothing, record_timing=record_no_timing)
    with suppress(PawlError, OSError):  # The gate meets the same error, and reports it.
        await replace(gate, context=context).investigate_base(job.run.folder / "logs" / "reruns")
