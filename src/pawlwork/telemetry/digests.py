"""A digest has what the statistics need to know about one run. It is cached until the run has more events."""

import json
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, TypedDict

from pawlwork.agent.events import StallHandled
from pawlwork.engine.events import Event, InstructionAdded, RunEnded, RunPaused, RunResumed, SignalReceived
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import IS_LISTED, read_summary
from pawlwork.telemetry.killed_runs import find_killed_runs
from pawlwork.telemetry.spans import TimeUse
from pawlwork.telemetry.timeline import INTERRUPTED, TimelineTree
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.events import (
    DeliveryCompleted,
    ManuallyEdited,
    RepairRequested,
    RoundStalled,
    RoundStarted,
)
from pawlwork.workflows.support.events import CustomerAnswered

_FORMAT = 2
_BATCH_SIZE = 200
# From the reason for an end that a person caused, to the name of that intervention.
_MANUAL_ENDINGS = {"stop_requested": "stopped", "rewound": "rewound"}
_PLAN_INTERVENTIONS = {"revise": "plan revised", "reject": "plan rejected"}


class RunDigest(TypedDict):
    format: int
    id: str
    workflow: str
    created_at: str
    checkout: str | None
    status: str
    reason: str | None
    is_delivered: bool
    seconds_to_delivery: float | None
    seconds: dict[TimeUse, float]
    rounds: int
    tokens: int
    cost: float | None
    stalls: list[str]
    interventions: list[str]
    base: str | None
    tree: str | None
    repository: str
    person: str
    pull_request: str | None  # Its state, as last seen.


async def load_digests(
    journal: Journal, since: datetime | None = None, on_progress: Callable[[int, int], None] = lambda done, total: None
) -> list[RunDigest]:
    """Returns the oldest run first."""
    digests = _cached_digests(journal, since)
    stale = [run_id for run_id, digest in digests.items() if digest is None]
    for start in range(0, len(stale), _BATCH_SIZE):
        on_progress(start, len(stale))
        digests |= await _compute_digests(journal, stale[start : start + _BATCH_SIZE])
    for run_id in find_killed_runs(journal.home):
        digest = digests.get(run_id)
        if digest:
            digest["status"] = "stopped"
            digest["reason"] = INTERRUPTED
    return [digest for digest in digests.values() if digest]


def _cached_digests(journal: Journal, since: datetime | None) -> dict[str, RunDigest | None]:
    """Maps each run's id to its digest, or to None if that is missing or out of date."""
    rows = journal.query(
        f"""SELECT id, digest, length = (SELECT max(position) + 1 FROM events WHERE events.run = runs.id)
            FROM runs LEFT JOIN digests ON digests.run = runs.id
            WHERE {IS_LISTED} AND created_at >= ? ORDER BY created_at""",
        since.isoformat() if since else "",
    )
    digests: dict[str, RunDigest | None] = {}
    for run_id, text, is_current in rows:
        digests[run_id] = None
        if is_current:
            digest = json.loads(text)
            if digest and digest["format"] == _FORMAT:
                digests[run_id] = digest
    return digests


async def _compute_digests(journal: Journal, run_ids: Sequence[str]) -> dict[str, RunDigest | None]:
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
        format=_FORMAT,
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
