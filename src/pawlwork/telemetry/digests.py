"""A digest has what the statistics need to know about one run. The journal caches it until the run has more events.

Reading cached digests needs no workflow, so this module imports none.
"""

import json
from datetime import datetime
from typing import TypedDict

from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import IS_LISTED
from pawlwork.telemetry.spans import TimeUse

DIGEST_FORMAT = 2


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


def cached_digests(journal: Journal, since: datetime | None, condition: str) -> dict[str, RunDigest | None]:
    """Maps each run's id to its digest, or to None if that is missing or out of date. The oldest run is first."""
    rows = journal.query(
        f"""SELECT id, digest, length = (SELECT max(position) + 1 FROM events WHERE events.run = runs.id)
            FROM runs LEFT JOIN digests ON digests.run = runs.id
            WHERE {IS_LISTED} AND {condition} AND created_at >= ? ORDER BY created_at""",
        since.isoformat() if since else "",
    )
    digests: dict[str, RunDigest | None] = {}
    for run_id, text, is_current in rows:
        digests[run_id] = None
        if is_current:
            digest = json.loads(text)
            if digest and digest["format"] == DIGEST_FORMAT:
                digests[run_id] = digest
    return digests
