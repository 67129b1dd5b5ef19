"""What the journal holds of one index's turns, and the day's tokens."""

from collections.abc import Sequence
from datetime import UTC, datetime

from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import IS_LISTED, IS_SUPPORT_TURN, RunSummary, read_summary
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.documents import digest_of
from pawlwork.workflows.support.turn_statistics import TurnStatistics

_A_BATCH = 200


class TurnRecords:
    def __init__(self, journal: Journal, base: KnowledgeBase) -> None:
        self._journal = journal
        self._names = base.selection.names
        # It tells the index from one of the same name in another store.
        self.store = digest_of(base.store.location) if base.settings.kb_store else ""
        self._looked_up_to = ("", "")

    async def unanswered_or_downvoted(self, since: datetime) -> list[RunSummary]:
        """Those that got no answer or a thumb down."""
        turns = []
        for name in self._names:
            turns += await TurnStatistics(self._journal).list_gap_turns(name, since)
        return list(filter(self._is_ours, turns))

    async def erase_some_before(self, moment: datetime) -> bool:
        """A few at a time, since other writers wait meanwhile. Whether there may be more."""
        rows = self._journal.query(
            f"""SELECT id, summary, created_at FROM runs
                WHERE {IS_LISTED} AND {IS_SUPPORT_TURN} AND created_at < ? AND (created_at, id) > (?, ?)
                ORDER BY created_at, id LIMIT {_A_BATCH}""",
            moment.isoformat(),
            *self._looked_up_to,
        )
        self._erase([row[:2] for row in rows])
        # A turn is stored when it ends, so the next pass starts over.
        self._looked_up_to = (rows[-1][2], rows[-1][0]) if rows else ("", "")
        return bool(rows)

    async def erase_customer(self, customer: str) -> int:
        return self._erase(self._journal.query("SELECT id, summary FROM runs WHERE customer = ?", customer))

    async def indexes_with_customer(self, customer: str) -> list[str]:
        rows = self._journal.query("SELECT id, summary FROM runs WHERE customer = ?", customer)
        return sorted({read_summary(self._journal.database, *row)["index"] for row in rows})

    def _erase(self, rows: Sequence[Sequence[str]]) -> int:
        ids = [row[0] for row in rows if self._is_ours(read_summary(self._journal.database, *row))]
        for start in range(0, len(ids), _A_BATCH):
            batch = ids[start : start + _A_BATCH]
            self._journal.query(f"DELETE FROM runs WHERE id IN ({', '.join('?' * len(batch))})", *batch)
        if ids:
            self._journal.database.purge_deleted_rows()  # The log holds their text too.
        return len(ids)

    def _is_ours(self, turn: RunSummary) -> bool:
        """Turns from before the store was recorded go by the index's name alone."""
        return turn.get("index") in self._names and turn.get("store") in (None, self.store)


class DailyTokens:
    """They have a row of their own beside the day's cost, so replicas share them in the same way."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def charge(self, tokens: int) -> None:
        self._journal.query(
            """INSERT INTO days VALUES (?, ?)
               ON CONFLICT (day) DO UPDATE SET support_cost = days.support_cost + excluded.support_cost""",
            _row_of_today(),
            float(tokens),
        )

    async def today(self) -> int:
        rows = self._journal.query("SELECT support_cost FROM days WHERE day = ?", _row_of_today())
        return int(rows[0][0]) if rows else 0


def _row_of_today() -> str:
    return f"{datetime.now(UTC).date().isoformat()} tokens"
