"""Nobody sits by a watched run, so it waits for a forge that is down, where another run would stop."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta

from pawlwork.engine.workflow import RESUME_SIGNAL, Outcome, Wait
from pawlwork.errors import Unavailable
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workspace.git.remote import RemoteUnavailable

_POLLS_BETWEEN_TRIES = 6

_RunPhase = Callable[[DeliveryJob], Awaitable[Outcome]]


def waiting_out_outages(run_phase: _RunPhase) -> _RunPhase:
    async def run(job: DeliveryJob) -> Outcome:
        try:
            return await run_phase(job)
        except (Unavailable, RemoteUnavailable) as error:
            if not job.state.watched or job.state.queue:  # A cluster retries the phase itself.
                raise
            until = datetime.now(UTC) + timedelta(seconds=_POLLS_BETWEEN_TRIES * job.settings.watch_interval)
            return Wait(RESUME_SIGNAL, "unavailable", f"{error} It tries again by itself.", until)

    return run
