"""Pauses a run so that it resumes at another phase."""

from pawlwork.engine.engine import Engine
from pawlwork.engine.events import Event
from pawlwork.engine.run import Run
from pawlwork.engine.workflow import End
from pawlwork.workflows.delivery.events import reopen_if_published
from pawlwork.workflows.delivery.state import DeliveryState


async def pause_at(engine: Engine, run: Run[DeliveryState], phase: str, *events: Event[DeliveryState]) -> None:
    """Record the events and stop the run, so that a resume continues from the start of `phase`."""
    await engine.record_outcome(run, End("stopped", "paused", "A person steps in.", resume_phase=phase, events=events))


async def reopen_at(engine: Engine, run: Run[DeliveryState], phase: str, *events: Event[DeliveryState]) -> None:
    """Like `pause_at`, for more work on a run that may have been delivered."""
    await pause_at(engine, run, phase, *reopen_if_published(run.state), *events)
