"""Turns failures and comments into a repair round, or into a stall if the same failure keeps coming back."""

import re
from collections.abc import Sequence
from typing import Any

from pawlwork.agent.stalls.steps import mask_volatile
from pawlwork.engine.events import Event
from pawlwork.engine.workflow import End, Next
from pawlwork.text import one_line
from pawlwork.workflows.delivery.events import (
    CiReported,
    DeliveryReopened,
    DeployEnded,
    RepairRequested,
    StallCountsReset,
)
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import RepairRequest

_INCIDENTAL_DETAIL = re.compile(
    r"(?<=-)[bcdfghjklmnpqrstvwxz2456789]{5,10}\b"  # A pod's name,
    r"|(?:(?<=line )|(?<=:))\d+"  # a position in a file that was edited,
    r"|\b(?![1-5]\d\d\b)[a-zA-Z]*\d[\w.]*"  # or any other number but an HTTP status.
)
_TRACEBACK_FRAME = re.compile(r'(?m)^( +File ".*\n)(?: {4,}.*\n)+')


def ci_failure_title(job_name: str) -> str:
    return f'The CI job "{one_line(job_name, 200)}" failed'


async def start_repair(job: DeliveryJob, requests: Sequence[RepairRequest], *other_events: Event[Any]) -> Next | End:
    """Reopen the delivery for another round. `other_events` are recorded in the same step."""
    requests = await _with_repeat_counts(job, requests)
    events = [*other_events, DeliveryReopened()]
    # While one job fails in a new way, or someone has commented, there is something new to work from.
    newest = min(requests, key=lambda request: request.repeats)
    stall_rounds = job.settings.stall_rounds
    if not newest.repeats or not stall_rounds:
        return Next("reflection", [*events, RepairRequested(troubles=requests)])

    times = newest.repeats + 1
    evidence = f"{newest.title}, in the same way {times} times: {newest.gist}".rstrip(":. ") + "."
    if times < stall_rounds:
        return Next("reflection", [*events, RepairRequested(troubles=requests, remedy="nudge", evidence=evidence)])
    events += [RepairRequested(troubles=requests, remedy="halt", evidence=evidence), StallCountsReset()]
    return End("failed", "stalled", f"The repairs go in circles. {evidence}", resume_phase="reflection", events=events)


async def _with_repeat_counts(job: DeliveryJob, requests: Sequence[RepairRequest]) -> list[RepairRequest]:
    """Logs grow and are cut, so a failure repeats an earlier one if it has no line that the earlier one lacks."""
    events = await job.run.journal.events(job.state.id)
    earlier_failures = [_comparable_lines(failure) for failure in _unresolved_failures(events)]
    counted = []
    for request in requests:
        lines = _comparable_lines(request)
        repeats = sum(lines <= earlier_lines for earlier_lines in earlier_failures)
        counted.append(request.model_copy(update={"round": job.state.round.number, "repeats": repeats}))
    return counted


def _comparable_lines(request: RepairRequest) -> set[str]:
    text = mask_volatile(f"{request.title}\n{request.text}")
    # The source lines in a Python traceback change with each edit, and say nothing new.
    text = _TRACEBACK_FRAME.sub(r"\1", text)
    lines = set()
    for line in text.splitlines():
        if not line.startswith("[... "):  # This marks where a log was cut.
            lines.add(" ".join(_INCIDENTAL_DETAIL.sub("#", line).split()))
    return lines


def _unresolved_failures(events: Sequence[Event[Any]]) -> list[RepairRequest]:
    """The failures since their CI job or the deployment last passed, or since the run last ended as stalled."""
    failures: list[RepairRequest] = []
    for event in events:
        match event:
            case RepairRequested():
                failures += [request for request in event.troubles if request.is_failure]
            case DeployEnded(failure=None):
                failures = [failure for failure in failures if failure.source != "deploy"]
            case CiReported():  # Job by job, since a quick one may pass before the failing one has reported.
                for name in event.report.job_names("passed"):
                    failures = [failure for failure in failures if not _is_failure_of_job(failure, name)]
            case StallCountsReset():
                failures = []
    return failures


def _is_failure_of_job(failure: RepairRequest, job_name: str) -> bool:
    if failure.job:
        return failure.job == job_name
    return failure.title == ci_failure_title(job_name)  # Older journals name the job only in the title.
