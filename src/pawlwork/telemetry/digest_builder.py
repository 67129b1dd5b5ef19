"""Computes digests from the events of runs, and caches them in the journal."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from pawlwork.agent.events import StallHandled
from pawlwork.engine.events import Event, InstructionAdded, RunEnded, RunPaused, RunResumed, SignalReceived
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import read_summary
from pawlwork.telemetry.digests import DIGEST_FORMAT, RunDigest
from pawlwork.telemetry.spans import INTERRUPTED
from pawlwork.telemetry.timeline import TimelineTree
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.events import (
    DeliveryCompleted,
    ManuallyEdited,
    RepairRequested,
    RoundStalled,
    RoundStarted,
)
from pawlwork.workflows.support.events import CustomerAnswered

# From the reason for an end that a person caused, to the name of that intervention.
_MANUAL_ENDINGS = {"stop_requested": "stopped", "rewound": "rewound"}
_PLAN_INTERVENTIONS = {"revise": "plan revised", "reject": "plan rejected"}


async def build_digests(journal: Journal, run_ids: Sequence[str]) -> dict[str, RunDigest | None]:
    digests = {}
    rows = []
    for run_id in run_ids:
        timelines = await TimelineTree(run_id).catch_up(journal)
        digests[run_id] = _compute_digest(journal, timelines)
        rows.append((timelines.root.length, json.dumps(digests[run_id]), run_id))
    journal.execute_many(
        """INSERT INTO digests SELECT id, ?, ? FROM runs WHERE id = ?
           ON CONFLICT (run) DO UPDATE SET length = excluded.length, digest = excluded.digest""",
        rows,
    )
    return digests


def _compute_digest(journal: Journal, timelines: TimelineTree) -> RunDigest | None:
    """Returns None for a run that has been erased in the meantime."""
    rows = journal.query("SELECT summary FROM runs WHERE id = ?", timelines.root.run)
    if not rows:
        return None
    run = read_summary(journal.database, timelines.root.run, rows[0][0])
    if run.get("outcome") == "unanswered":
        reason = run["reason"] or "unanswered"
        seconds_to_delivery = None
    else:
        reason = run["reason"] or None
        seconds_to_delivery = _seconds_to_delivery(timelines.events)
    all_events = list(timelines.all_events())
    return RunDigest(
        format=DIGEST_FORMAT,
        id=run["id"],
        workflow=run["workflow"],
        created_at=run["created_at"],
        checkout=run.get("checkout"),
        status=run["status"],
        reason=reason,
        is_delivered=run["status"] == "delivered" and seconds_to_delivery is not None,
        seconds_to_delivery=seconds_to_delivery,
        seconds={use: round(seconds, 3) for use, seconds in timelines.seconds.items()},
        rounds=sum(isinstance(event, RoundStarted) for event in all_events),
        tokens=run["usage"]["tokens"],
        cost=run["usage"]["cost"],
        stalls=[event.rule for event in all_events if isinstance(event, StallHandled | RoundStalled)],
        interventions=list(dict.fromkeys(_interventions(timelines.events))),
        base=run.get("base"),
        tree=run.get("tree"),
        repository=run.get("watched") or run.get("checkout") or "",
        person=run.get("started_by") or "",
        pull_request=(run.get("pull_request") or {}).get("state"),
    )


def _seconds_to_delivery(events: Sequence[Event[Any]]) -> float | None:
    for event in events:
        if isinstance(event, DeliveryCompleted) or (isinstance(event, RunEnded) and event.status == "delivered"):
            return round((event.at - events[0].at).total_seconds(), 3)
    return None


def _interventions(events: Sequence[Event[Any]]) -> Iterator[str]:
    """Yields the reason for each time that a person had to act."""
    halt: RunPaused | RunEnded | None = None  # The event that stopped the run, for as long as it stays stopped.
    for event in events:
        intervention = _intervention(event, halt)
        if intervention:
            yield intervention
        if isinstance(event, RunPaused | RunEnded):
            halt = event
        elif isinstance(event, RunResumed | SignalReceived):
            halt = None


def _intervention(event: Event[Any], halt: RunPaused | RunEnded | None) -> str | None:
    reason = halt.reason if halt else INTERRUPTED
    is_timed_wait = isinstance(halt, RunPaused) and bool(halt.awaited.until)
    match event:
        case SignalReceived() if event.signal == DECISION_SIGNAL and reason == "approval":
            # Approving a plan as it stands is part of every planned run, so it does not count.
            return _PLAN_INTERVENTIONS.get(str(event.payload.get("answer")))
        case SignalReceived() if not is_timed_wait:
            action = "decided on" if event.signal == DECISION_SIGNAL else "resumed after"
            return f"{action} {reason}"
        case RunResumed() if reason not in _MANUAL_ENDINGS and reason != "paused":
            return f"resumed after {reason}"
        case RunEnded():
            return _MANUAL_ENDINGS.get(event.reason or "")
        case InstructionAdded():
            return "told"
        case ManuallyEdited():
            return "edited by hand"
        case RepairRequested() if any(request.source == "comment" for request in event.troubles):
            return "review comment"
        case CustomerAnswered() if event.answer.outcome == "unanswered":
            return "handed over"
    return None
