"""What the figures need to know of one run. It is worked out from the events once, and kept until there are more."""

import json
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, TypedDict

from pawlwork.agent.events import StallHandled
from pawlwork.engine.events import Event, InstructionAdded, RunEnded, RunPaused, RunResumed, SignalReceived
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import IS_LISTED, read_summary
from pawlwork.telemetry.killed_runs import killed_runs
from pawlwork.telemetry.spans import TimeUse
from pawlwork.telemetry.timeline import INTERRUPTED, TimelineTree
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.events import DeliveryCompleted, RoundStalled, RoundStarted
from pawlwork.workflows.delivery.events.publish import RepairRequested
from pawlwork.workflows.delivery.events.steering import ManuallyEdited
from pawlwork.workflows.support.events import CustomerAnswered

_FORMAT = 1
_A_BATCH = 200
_BY_A_PERSON = {"stop_requested": "stopped", "rewound": "rewound"}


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


async def load_digests(
    journal: Journal, since: datetime | None = None, on_progress: Callable[[int, int], None] = lambda done, total: None
) -> list[RunDigest]:
    """Oldest first."""
    rows = journal.query(
        f"""SELECT id, digest, length = (SELECT max(position) + 1 FROM events WHERE events.run = runs.id)
            FROM runs LEFT JOIN digests ON digests.run = runs.id
            WHERE {IS_LISTED} AND created_at >= ? ORDER BY created_at""",
        since.isoformat() if since else "",
    )
    found: dict[str, Any] = {name: is_current and json.loads(digest) for name, digest, is_current in rows}
    stale = [name for name, digest in found.items() if not digest or digest["format"] != _FORMAT]
    for start in range(0, len(stale), _A_BATCH):
        on_progress(start, len(stale))
        families = {name: await TimelineTree(name).catch_up(journal) for name in stale[start : start + _A_BATCH]}
        found |= {name: _digest_of(journal, family) for name, family in families.items()}
        journal.execute_many(
            """INSERT INTO digests SELECT id, ?, ? FROM runs WHERE id = ?
               ON CONFLICT (run) DO UPDATE SET length = excluded.length, digest = excluded.digest""",
            [(family.root.length, json.dumps(found[name]), name) for name, family in families.items()],
        )
    for name in filter(found.get, killed_runs(journal.home)):
        found[name] |= {"status": "stopped", "reason": INTERRUPTED}
    return list(filter(None, found.values()))


def _digest_of(journal: Journal, family: TimelineTree) -> RunDigest | None:
    """None for a run that was erased meanwhile."""
    if not (rows := journal.query("SELECT summary FROM runs WHERE id = ?", family.root.run)):
        return None
    run, everything = read_summary(journal.database, family.root.run, rows[0][0]), list(_events_of(family))
    delivery = next(filter(_is_a_delivery, family.events), None) if run.get("outcome") != "unanswered" else None
    return RunDigest(
        format=_FORMAT,
        id=run["id"],
        workflow=run["workflow"],
        created_at=run["created_at"],
        checkout=run.get("checkout"),
        status=run["status"],
        reason=run["reason"] or ("unanswered" if run.get("outcome") == "unanswered" else None),
        is_delivered=run["status"] == "delivered" and bool(delivery),
        seconds_to_delivery=round((delivery.at - family.events[0].at).total_seconds(), 3) if delivery else None,
        seconds={use: round(seconds, 3) for use, seconds in family.seconds.items()},
        rounds=sum(isinstance(event, RoundStarted) for event in everything),
        tokens=run["usage"]["tokens"],
        cost=run["usage"]["cost"],
        stalls=[event.rule for event in everything if isinstance(event, StallHandled | RoundStalled)],
        interventions=list(dict.fromkeys(interventions_in(family.events))),
        base=run.get("base"),
        tree=run.get("tree"),
    )


def _events_of(family: TimelineTree) -> Iterator[Event[Any]]:
    yield from family.events
    for child in family.children.values():
        yield from _events_of(child)


def _is_a_delivery(event: Event[Any]) -> bool:
    return isinstance(event, DeliveryCompleted) or (isinstance(event, RunEnded) and event.status == "delivered")


def interventions_in(events: Sequence[Event[Any]]) -> Iterator[str]:
    """Why a person had to act. Approving a plan as it stands is part of every planned run, and does not count."""
    rest: RunPaused | RunEnded | None = None
    for event in events:
        if reason := _intervention(event, rest):
            yield reason
        if isinstance(event, RunPaused | RunEnded):
            rest = event
        elif isinstance(event, RunResumed | SignalReceived):
            rest = None


def _intervention(event: Event[Any], rest: RunPaused | RunEnded | None) -> str | None:
    reason = rest.reason if rest else INTERRUPTED
    match event:
        case SignalReceived() if event.signal == DECISION_SIGNAL and reason == "approval":
            return {"revise": "plan revised", "reject": "plan rejected"}.get(str(event.payload.get("answer")))
        case SignalReceived() if not (isinstance(rest, RunPaused) and rest.awaited.until):
            return f"{'decided on' if event.signal == DECISION_SIGNAL else 'resumed after'} {reason}"
        case RunResumed() if reason not in (*_BY_A_PERSON, "paused"):
            return f"resumed after {reason}"
        case RunEnded():
            return _BY_A_PERSON.get(event.reason or "")
        case InstructionAdded() | ManuallyEdited():
            return "told" if isinstance(event, InstructionAdded) else "edited by hand"
        case RepairRequested() if any(each.source == "comment" for each in event.troubles):
            return "review comment"
        case CustomerAnswered() if event.answer.outcome == "unanswered":
            return "handed over"
    return None
