"""What a person's answer to a waiting run brings about."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from pawlwork.engine.events import SignalReceived
from pawlwork.engine.workflow import End, Next
from pawlwork.gate.verdict import Finding
from pawlwork.workflows.delivery.controller import change_requests
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.events import ReflectionRecorded
from pawlwork.workflows.delivery.events.steering import RequestsDeclined, RequestsGranted, WorkAccepted
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import DeliveryState


def latest_decision(job: DeliveryJob) -> tuple[str, str] | None:
    """What a person has answered in this phase, and their words."""
    answers = [event.payload for event in job.run.recorded(SignalReceived) if event.signal == DECISION_SIGNAL]
    return (str(answers[-1]["answer"]), str(answers[-1].get("feedback", ""))) if answers else None


def outcome_for_finished_work(job: DeliveryJob, delivery: str) -> Next | End | None:
    """The work is finished, and approval accepts it as it is."""
    state = job.state
    assert state.round.verdict
    granted = _granted(state, state.round.verdict.blocking_findings, [])
    return _outcome(job, Next(delivery, [granted, WorkAccepted()]))


def outcome_for_requests(job: DeliveryJob) -> Next | End | None:
    """The editor cannot go on without an answer, and approval lets it."""
    state = job.state
    assert state.round.verdict
    granted = _granted(state, change_requests.findings_asked_about(state, state.round.verdict), requested_files(job))
    return _outcome(job, Next("implementation", [granted]))


def requested_files(job: DeliveryJob) -> list[str]:
    asked = " ".join(request.what for request in job.state.open_requests)
    existing = change_requests.files_named(asked, job.repository.files(job.state.base_tree).entries)
    names = {name for path in existing for name in (path, PurePosixPath(path).name)}
    return existing + [path for path in dict.fromkeys(change_requests.paths_in(asked)) if path not in names]


def _granted(state: DeliveryState, findings: Sequence[Finding], files: list[str]) -> RequestsGranted:
    assert state.round.verdict
    waived = [check.command for check in change_requests.criteria_asked_about(state, state.round.verdict)]
    return RequestsGranted(tree=state.tree, findings=[each.identity for each in findings], files=files, waived=waived)


def _outcome(job: DeliveryJob, if_approved: Next) -> Next | End | None:
    match latest_decision(job):
        case "approve", _:
            return if_approved
        case "revise", feedback:
            declined = [RequestsDeclined(feedback=feedback)] if job.state.open_requests else []
            return Next(
                "implementation",
                [*declined, ReflectionRecorded(text=f"A person read the evidence and says: {feedback}")],
            )
        case "reject", _:
            return End("stopped", "rejected", "The work was rejected.", final=True)
    return None
