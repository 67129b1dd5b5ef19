"""What the journal is asked about support turns as a whole: the day's cost, retention, and erasure."""

from datetime import UTC, datetime

from pawlwork.runs.journal import Journal
from pawlwork.runs.listing import IS_LISTED, IS_TURN, Summary, read_summary

_A_BATCH, _MOST_QUESTIONS = 200, 5000


def _today() -> str:
    return datetime.now(UTC).date().isoformat()


class Turns:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def charge(self, cost: float) -> None:
        """The sum is kept apart from the runs, so that erasing some of them frees no money."""
        self._journal.query(
            """INSERT INTO days VALUES (?, ?)
               ON CONFLICT (day) DO UPDATE SET support_cost = days.support_cost + excluded.support_cost""",
            _today(),
            cost,
        )

    async def cost_today(self) -> float:
        return float(
            sum(row[0] for row in self._journal.query("SELECT support_cost FROM days WHERE day = ?", _today()))
        )

    async def wanting(self, index: str, since: datetime) -> list[Summary]:
        """Those that got no answer or a thumb down, newest first."""
        rows = self._journal.query(
            "SELECT id, summary FROM runs WHERE gap_in = ? AND created_at >= ? ORDER BY created_at DESC LIMIT ?",
            index,
            since.isoformat(),
            _MOST_QUESTIONS,
        )
        return [read_summary(self._journal.database, *row) for row in rows]

    async def indexes_with_gaps(self) -> list[str]:
        return sorted(
            row[0] for row in self._journal.query("SELECT DISTINCT gap_in FROM runs WHERE gap_in IS NOT NULL")
        )

    async def erase_some_before(self, moment: datetime) -> int:
        """A few at a time, since other writers wait meanwhile."""
        old = f"SELECT id FROM runs WHERE {IS_LISTED} AND {IS_TURN} AND created_at < ? LIMIT {_A_BATCH}"
        return self._erase(f"id IN ({old})", moment.isoformat())

    async def erase_of(self, customer: str) -> int:
        return self._erase("customer = ?", customer)

    def _erase(self, condition: str, value: str) -> int:
        if erased := self._journal.query(f"DELETE FROM runs WHERE {condition} RETURNING id", value):
            self._journal.database.scrub()  # The log holds their text too.
        return len(erased)
