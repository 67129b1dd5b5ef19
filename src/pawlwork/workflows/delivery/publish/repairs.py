"""Turns what came back from outside into a repair round, or, if it keeps failing in the same way, into a stall."""

import re
from collections.abc import Sequence
from typing import Any

from pawlwork.agent.stalls.steps import mask_volatile
from pawlwork.engine.events import Event
from pawlwork.engine.workflow import End, Next
from pawlwork.text import one_line
from pawlwork.workflows.delivery.events import StallCountsReset
from pawlwork.workflows.delivery.events.publish import CiReported, DeployEnded, RepairRequested
from pawlwork.workflows.delivery.events.steering import DeliveryReopened
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state.publish import RepairRequest

_BY_CHANCE = re.compile(
    r"(?<=-)[bcdfghjklmnpqrstvwxz2456789]{5,10}\b"  # A pod's name,
    r"|(?:(?<=line )|(?<=:))\d+"  # a place in a file that was edited,
    r"|\b(?![1-5]\d\d\b)[a-zA-Z]*\d[\w.]*"  # or any other number but an HTTP status.
)


def failure_title(job_name: str) -> str:
    return f'The CI job "{one_line(job_name, 200)}" failed'


def _lines_of(trouble: RepairRequest) -> set[str]:
    """The source lines in a Python traceback change with each edit, and say nothing new."""
    text = re.sub(r'(?m)^( +File ".*\n)(?: {4,}.*\n)+', r"\1", mask_volatile(f"{trouble.title}\n{trouble.text}"))
    return {" ".join(_BY_CHANCE.sub("#", line).split()) for line in text.splitlines() if not line.startswith("[... ")}


def _earlier_failures(events: Sequence[Event[Any]]) -> list[RepairRequest]:
    """Since that job or a deployment last passed, or the run last gave in."""
    found: list[RepairRequest] = []
    for event in events:
        match event:
            case RepairRequested():
                found += [each for each in event.troubles if each.is_failure]
            case DeployEnded(failure=None):
                found = [each for each in found if each.source != "deploy"]
            case CiReported():  # By job, since a quick one may pass before the one that fails has reported.
                passed = {failure_title(name) for name in event.report.job_names("passed")}
                found = [each for each in found if each.title not in passed]
            case StallCountsReset():
                found = []
    return found


async def send_to_repair(job: DeliveryJob, troubles: Sequence[RepairRequest], *with_it: Event[Any]) -> Next | End:
    """Logs grow and are cut, so two are alike when the later has no line that the earlier lacks."""
    earlier = [_lines_of(each) for each in _earlier_failures(await job.run.journal.events(job.state.id))]
    counted = [
        each.model_copy(
            update={"round": job.state.round.number, "repeats": sum(_lines_of(each) <= lines for lines in earlier)}
        )
        for each in troubles
    ]
    # While one job fails in a new way, or a person has spoken, there is something new to work from.
    worst, patience = min(counted, key=lambda each: each.repeats), job.settings.stall_rounds
    if not worst.repeats or not patience:
        return Next("reflection", [*with_it, DeliveryReopened(), RepairRequested(troubles=counted)])
    evidence = f"{worst.title}, in the same way {worst.repeats + 1} times: {worst.gist}".rstrip(":. ") + "."
    if worst.repeats + 1 < patience:
        return Next(
            "reflection",
            [*with_it, DeliveryReopened(), RepairRequested(troubles=counted, remedy="nudge", evidence=evidence)],
        )
    events = [
        *with_it,
        DeliveryReopened(),
        RepairRequested(troubles=counted, remedy="halt", evidence=evidence),
        StallCountsReset(),
    ]
    return End("failed", "stalled", f"The repairs go in circles. {evidence}", resume_phase="reflection", events=events)
