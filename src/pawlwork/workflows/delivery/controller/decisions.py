"""What follows when the user approves, revises or rejects a run that waits."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from pawlwork.engine.events import SignalReceived
from pawlwork.engine.workflow import End, Next
from pawlwork.gate.finding import Finding
from pawlwork.workflows.delivery.controller.change_requests import (
    criteria_asked_about,
    files_named,
    findings_asked_about,
    paths_in,
)
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.events import (
    ReflectionRecorded,
    RequestsDeclined,
    RequestsGranted,
    RevisionRequested,
    WorkAccepted,
)
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import DeliveryState


class UserDecision(NamedTuple):
    answer: str  # "approve", "revise" or "reject".
    feedback: str = ""


def latest_decision(job: DeliveryJob) -> UserDecision | None:
    """What the user has answered during the current phase."""
    answers = [event.payload for event in job.run.recorded(SignalReceived) if event.signal == DECISION_SIGNAL]
    if not answers:
        return None
    return UserDecision(str(answers[-1]["answer"]), str(answers[-1].get("feedback", "")))


def outcome_for_finished_work(job: DeliveryJob) -> Next | End | None:
    """The work is finished, and approval accepts it as it is."""
    state = job.state
    assert state.round.verdict
    granted = _grant(state, state.round.verdict.objections, files=[])
    return _outcome(job, if_approved=Next(state.delivery_phase, [granted, WorkAccepted()]))


def outcome_for_requests(job: DeliveryJob) -> Next | End | None:
    """The editor cannot continue without an answer to its requests, and approval lets it."""
    if not latest_decision(job):
        return None
    state = job.state
    assert state.round.verdict
    granted = _grant(state, findings_asked_about(state, state.round.verdict), requested_files(job))
    return _outcome(job, if_approved=Next("implementation", [granted]))


def requested_files(job: DeliveryJob) -> list[str]:
    """The files that the open requests name: those of the base, and then new ones."""
    text = " ".join(request.what for request in job.state.open_requests)
    existing = files_named(text, job.repository.files(job.state.base_tree).entries)
    existing_names = {PurePosixPath(path).name for path in existing}
    new = [path for path in dict.fromkeys(paths_in(text)) if path not in existing and path not in existing_names]
    return existing + new


def _grant(state: DeliveryState, findings: Sequence[Finding], files: list[str]) -> RequestsGranted:
    assert state.round.verdict
    return RequestsGranted(
        tree=state.tree,
        findings=[finding.identity for finding in findings],
        files=files,
        waived=[check.command for check in criteria_asked_about(state, state.round.verdict)],
    )


def _outcome(job: DeliveryJob, if_approved: Next) -> Next | End | None:
    match latest_decision(job):
        case UserDecision("approve"):
            return if_approved
        case UserDecision("revise", feedback):
            advice = ReflectionRecorded(text=f"A person read the evidence and says: {feedback}")
            declined = [RequestsDeclined(feedback=feedback)] if job.state.open_requests else []
            return Next("implementation", [*declined, RevisionRequested(feedback=feedback), advice])
        case UserDecision("reject"):
            return End("stopped", "rejected", "The work was rejected.", final=True)
    return None
