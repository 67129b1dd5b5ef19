"""A run is delivered only if its tree holds all that the editor made."""

from pawlwork.engine.events import RunEnded
from pawlwork.engine.workflow import End, Next
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workflows.delivery.controller import next_step
from pawlwork.workflows.delivery.job import DeliveryJob

_REASON = "left_out"


def require_whole_work(job: DeliveryJob) -> Next | End | None:
    """The editor gets one round to put right what the snapshot left out. After that a person must."""
    state = job.state
    refused = _left_out(job)
    if not refused:
        return None
    is_news = state.round.refused and not state.previous.refused
    if is_news and not next_step.end_at_round_limit(state):
        return Next("implementation")
    more = f", and {count_of(len(refused) - 1, 'more path')}" if len(refused) > 1 else ""
    message = (
        f"The checks pass, but part of the work is in no commit: {one_line(refused[0], 500)}{more}. "
        f"It is kept in {state.worktree}. Put that right and resume, or `pawl tell {state.id}` the editor what to do."
    )
    return End("failed", _REASON, message)


def _left_out(job: DeliveryJob) -> list[str]:
    """The round's own list stands until a person has been told, and so could put it right in the worktree."""
    state = job.state
    was_told = any(ended.reason == _REASON for ended in job.run.recorded(RunEnded))
    if state.queue or (state.round.refused and not was_told):  # A cluster's files may be on another worker.
        return state.round.refused
    return job.open_workspace().snapshot()[0].refused if job.worktree.exists else []
