"""What the journal is asked about support turns as a whole: the day's cost, and the gaps."""

from datetime import UTC, datetime

from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import RunSummary, read_summary

_MOST_QUESTIONS = 5000


def _today() -> str:
    return datetime.now(UTC).date().isoformat()


class TurnStatistics:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def add_cost(self, cost: float) -> None:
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

    async def list_gap_turns(self, index: str, since: datetime) -> list[RunSummary]:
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
