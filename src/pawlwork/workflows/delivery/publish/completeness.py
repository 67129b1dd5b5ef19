"""A run is delivered only if its tree holds everything that the editor made."""

from pawlwork.engine.events import RunEnded
from pawlwork.engine.workflow import End, Next
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workflows.delivery.job import DeliveryJob

_END_REASON = "left_out"


def require_complete_snapshot(job: DeliveryJob) -> Next | End | None:
    """The editor gets one round to fix what the snapshot left out. After that the user must."""
    state = job.state
    left_out = _left_out(job)
    if not left_out:
        return None
    is_first_time = state.round.refused and not state.previous.refused
    if is_first_time and not state.is_out_of_rounds:
        return Next("implementation")

    paths = one_line(left_out[0], 500)
    if len(left_out) > 1:
        paths += f", and {count_of(len(left_out) - 1, 'more path')}"
    message = (
        f"The checks pass, but part of the work is in no commit: {paths}. "
        f"It is kept in {state.worktree}. Put that right and resume, or `pawl tell {state.id}` the editor what to do."
    )
    return End("failed", _END_REASON, message)


def _left_out(job: DeliveryJob) -> list[str]:
    """The round's own list holds until the user has been told, and so could have fixed the worktree."""
    state = job.state
    if state.queue:  # In a cluster, the files may be on another worker.
        return state.round.refused
    was_user_told = any(event.reason == _END_REASON for event in job.run.recorded(RunEnded))
    if state.round.refused and not was_user_told:
        return state.round.refused
    if not job.worktree.exists:
        return []
    snapshot, _ = job.open_workspace().snapshot()
    return snapshot.refused
