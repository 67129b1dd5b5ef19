"""What the figures need to know of one run. It is worked out from the events once, and kept until there are more."""

import json
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, TypedDict

from pawlwork.agent.events import Intervened
from pawlwork.insight.killed import killed_runs
from pawlwork.insight.spans import Use
from pawlwork.insight.timeline import INTERRUPTED, Family
from pawlwork.runs.events import Ended, Event, Paused, Resumed, Signalled, Told
from pawlwork.runs.journal import Journal
from pawlwork.runs.listing import IS_LISTED, read_summary
from pawlwork.workflows.delivery.controller import DECISION
from pawlwork.workflows.delivery.events import Published, RoundStarted, Stagnated
from pawlwork.workflows.delivery.human_events import HandEdited
from pawlwork.workflows.delivery.shipping.events import Troubled
from pawlwork.workflows.support.events import Answered

_FORMAT = 1
_A_BATCH = 200
_BY_A_PERSON = {"stop_requested": "stopped", "rewound": "rewound"}


class Digest(TypedDict):
    format: int
    id: str
    workflow: str
    created_at: str
    checkout: str | None
    status: str
    reason: str | None
    is_delivered: bool
    seconds_to_delivery: float | None
    seconds: dict[Use, float]
    rounds: int
    tokens: int
    cost: float | None
    stalls: list[str]
    interventions: list[str]
    base: str | None
    tree: str | None


async def digests(
    journal: Journal, since: datetime | None = None, on_progress: Callable[[int, int], None] = lambda done, total: None
) -> list[Digest]:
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
        families = {name: await Family(name).catch_up(journal) for name in stale[start : start + _A_BATCH]}
        found |= {name: _digest_of(journal, family) for name, family in families.items()}
        journal.query_each(
            """INSERT INTO digests SELECT id, ?, ? FROM runs WHERE id = ?
               ON CONFLICT (run) DO UPDATE SET length = excluded.length, digest = excluded.digest""",
            [(family.own.length, json.dumps(found[name]), name) for name, family in families.items()],
        )
    for name in filter(found.get, killed_runs(journal.home)):
        found[name] |= {"status": "stopped", "reason": INTERRUPTED}
    return list(filter(None, found.values()))


def _digest_of(journal: Journal, family: Family) -> Digest | None:
    """None for a run that was erased meanwhile."""
    if not (rows := journal.query("SELECT summary FROM runs WHERE id = ?", family.own.run)):
        return None
    run, everything = read_summary(journal.database, family.own.run, rows[0][0]), list(_events_of(family))
    delivery = next(filter(_is_a_delivery, family.events), None) if run.get("outcome") != "unanswered" else None
    return Digest(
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
        stalls=[event.rule for event in everything if isinstance(event, Intervened | Stagnated)],
        interventions=list(dict.fromkeys(interventions_in(family.events))),
        base=run.get("base"),
        tree=run.get("tree"),
    )


def _events_of(family: Family) -> Iterator[Event[Any]]:
    yield from family.events
    for child in family.children.values():
        yield from _events_of(child)


def _is_a_delivery(event: Event[Any]) -> bool:
    return isinstance(event, Published) or (isinstance(event, Ended) and event.status == "delivered")


def interventions_in(events: Sequence[Event[Any]]) -> Iterator[str]:
    """Why a person had to act. Approving a plan as it stands is part of every planned run, and does not count."""
    rest: Paused | Ended | None = None
    for event in events:
        if reason := _intervention(event, rest):
            yield reason
        if isinstance(event, Paused | Ended):
            rest = event
        elif isinstance(event, Resumed | Signalled):
            rest = None


def _intervention(event: Event[Any], rest: Paused | Ended | None) -> str | None:
    reason = rest.reason if rest else INTERRUPTED
    match event:
        case Signalled() if event.signal == DECISION and reason == "approval":
            return {"revise": "plan revised", "reject": "plan rejected"}.get(str(event.payload.get("answer")))
        case Signalled() if not (isinstance(rest, Paused) and rest.awaited.until):
            return f"{'decided on' if event.signal == DECISION else 'resumed after'} {reason}"
        case Resumed() if reason not in (*_BY_A_PERSON, "paused"):
            return f"resumed after {reason}"
        case Ended():
            return _BY_A_PERSON.get(event.reason or "")
        case Told() | HandEdited():
            return "told" if isinstance(event, Told) else "edited by hand"
        case Troubled() if any(each.source == "comment" for each in event.troubles):
            return "review comment"
        case Answered() if event.answer.outcome == "unanswered":
            return "handed over"
    return None
