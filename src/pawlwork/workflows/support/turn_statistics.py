"""Queries over all the support turns in the journal: what they cost today, and which of them got no good answer."""

from datetime import UTC, datetime

from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import RunSummary, read_summary

_MAX_GAP_TURNS = 5000


class TurnStatistics:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def add_cost(self, cost: float) -> None:
        """The daily total is stored apart from the runs, so that erasing runs does not free any budget."""
        self._journal.query(
            """INSERT INTO days VALUES (?, ?)
               ON CONFLICT (day) DO UPDATE SET support_cost = days.support_cost + excluded.support_cost""",
            _today(),
            cost,
        )

    async def cost_today(self) -> float:
        rows = self._journal.query("SELECT support_cost FROM days WHERE day = ?", _today())
        return float(rows[0][0]) if rows else 0.0

    async def list_gap_turns(self, index: str, since: datetime) -> list[RunSummary]:
        """The turns that were not answered or were voted down, newest first."""
        rows = self._journal.query(
            "SELECT id, summary FROM runs WHERE gap_in = ? AND created_at >= ? ORDER BY created_at DESC LIMIT ?",
            index,
            since.isoformat(),
            _MAX_GAP_TURNS,
        )
        return [read_summary(self._journal.database, run_id, stored) for run_id, stored in rows]

    async def indexes_with_gaps(self) -> list[str]:
        rows = self._journal.query("SELECT DISTINCT gap_in FROM runs WHERE gap_in IS NOT NULL")
        return sorted(index for (index,) in rows)


def _today() -> str:
    return datetime.now(UTC).date().isoformat()
