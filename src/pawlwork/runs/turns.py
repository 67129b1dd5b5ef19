"""What the journal is asked about support turns as a whole: the day's cost, retention, and erasure."""

import json
from datetime import UTC, datetime

from pawlwork.runs.journal import Journal
from pawlwork.runs.listing import IS_TURN, Summary

_A_BATCH = 200


def _today() -> str:
    return datetime.now(UTC).date().isoformat()


class Turns:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def charge(self, cost: float) -> None:
        """The sum is kept apart from the runs, so that erasing some of them frees no money."""
        self._journal.query(
            "INSERT INTO days VALUES (?1, ?2) ON CONFLICT DO UPDATE SET support_cost = support_cost + ?2",
            _today(),
            cost,
        )

    async def cost_today(self) -> float:
        return float(
            sum(row[0] for row in self._journal.query("SELECT support_cost FROM days WHERE day = ?", _today()))
        )

    async def wanting(self, index: str, since: datetime, most: int) -> list[Summary]:
        """Those that got no answer or a thumb down, newest first."""
        rows = self._journal.query(
            f"""SELECT summary FROM runs WHERE {IS_TURN} AND json_extract(summary, '$.index') = ?
                AND json_extract(summary, '$.created_at') >= ?
                AND (json_extract(summary, '$.outcome') = 'unanswered' OR json_extract(summary, '$.vote') = 'down')
                ORDER BY rowid DESC LIMIT ?""",
            index,
            since.isoformat(),
            most,
        )
        return [json.loads(summary) for (summary,) in rows]

    async def erase_some_before(self, moment: datetime) -> int:
        """A few at a time, since other writers wait meanwhile."""
        old = f"SELECT id FROM runs WHERE {IS_TURN} AND json_extract(summary, '$.created_at') < ? LIMIT {_A_BATCH}"
        return self._erase(f"id IN ({old})", moment.isoformat())

    async def erase_of(self, customer: str) -> int:
        return self._erase(f"{IS_TURN} AND json_extract(summary, '$.customer') = ?", customer)

    def _erase(self, condition: str, value: str) -> int:
        if erased := self._journal.query(f"DELETE FROM runs WHERE {condition} RETURNING id", value):
            self._journal.query("PRAGMA wal_checkpoint(TRUNCATE)")  # The log holds their text too.
        return len(erased)
