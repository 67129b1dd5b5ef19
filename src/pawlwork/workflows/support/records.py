"""Finds and erases past turns in the journal."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import IS_LISTED, IS_SUPPORT_TURN, RunSummary, read_summary
from pawlwork.knowledge.documents import digest_of
from pawlwork.workflows.support.open_turns import OpenTurns

if TYPE_CHECKING:  # The dashboard imports this module even without the `knowledge` extra.
    from pawlwork.knowledge.base import KnowledgeBase

_TURNS_PER_BATCH = 200
_MAX_GAP_TURNS = 5000


def list_gap_turns(journal: Journal, index: str, since: datetime) -> list[RunSummary]:
    """Return the index's turns that got no answer or were voted down, newest first."""
    rows = journal.query(
        "SELECT id, summary FROM runs WHERE gap_in = ? AND created_at >= ? ORDER BY created_at DESC LIMIT ?",
        index,
        since.isoformat(),
        _MAX_GAP_TURNS,
    )
    return [read_summary(journal.database, run_id, summary) for run_id, summary in rows]


def list_indexes_with_gaps(journal: Journal) -> list[str]:
    rows = journal.query("SELECT DISTINCT gap_in FROM runs WHERE gap_in IS NOT NULL")
    return sorted(index for (index,) in rows)


class _Cursor(NamedTuple):
    created_at: str = ""
    run_id: str = ""


class TurnRecords:
    """The turns of one index."""

    def __init__(self, journal: Journal, base: "KnowledgeBase") -> None:
        self._journal = journal
        self._index_names = base.selection.names
        # It tells this index from one of the same name in another store.
        self.store_id = digest_of(base.store.location) if base.settings.kb_store else ""
        self.open_turns = OpenTurns(journal, self.store_id, self._index_names)
        self._erase_cursor = _Cursor()

    async def find(self, run_id: str) -> RunSummary | None:
        rows = self._journal.query(f"SELECT summary FROM runs WHERE id = ? AND {IS_SUPPORT_TURN}", run_id)
        if not rows:
            return None
        turn = read_summary(self._journal.database, run_id, rows[0][0])
        return turn if self._belongs_to_index(turn) else None

    async def unanswered_or_downvoted(self, since: datetime) -> list[RunSummary]:
        turns = []
        for index in self._index_names:
            turns += list_gap_turns(self._journal, index, since)
        return [turn for turn in turns if self._belongs_to_index(turn)]

    async def erase_batch_before(self, moment: datetime) -> bool:
        """Erase a few old turns, since other writers wait meanwhile. Return whether there may be more."""
        rows = self._journal.query(
            f"""SELECT id, summary, created_at FROM runs
                WHERE {IS_LISTED} AND {IS_SUPPORT_TURN} AND created_at < ? AND (created_at, id) > (?, ?)
                ORDER BY created_at, id LIMIT {_TURNS_PER_BATCH}""",
            moment.isoformat(),
            *self._erase_cursor,
        )
        if not rows:
            # A turn is stored only when it ends, and may then sort before the cursor. So the next pass starts over.
            self._erase_cursor = _Cursor()
            return False
        self._erase([(run_id, summary) for run_id, summary, _ in rows])
        last_run_id, _, last_created_at = rows[-1]
        self._erase_cursor = _Cursor(last_created_at, last_run_id)
        return True

    async def erase_customer(self, customer: str) -> int:
        # In this order, a turn that ends meanwhile is either refused, or stored in time to be erased.
        open_count = self.open_turns.erase_customer(customer)
        return open_count + self._erase(self._rows_of_customer(customer))

    async def indexes_with_customer(self, customer: str) -> list[str]:
        indexes = set()
        for run_id, summary in self._rows_of_customer(customer):
            indexes.add(read_summary(self._journal.database, run_id, summary)["index"])
        return sorted(indexes)

    def _rows_of_customer(self, customer: str) -> Sequence[Sequence[str]]:
        return self._journal.query("SELECT id, summary FROM runs WHERE customer = ?", customer)

    def _erase(self, rows: Sequence[Sequence[str]]) -> int:
        """Erase those of the turns that belong to this index, and return how many that were."""
        ids = []
        for run_id, summary in rows:
            if self._belongs_to_index(read_summary(self._journal.database, run_id, summary)):
                ids.append(run_id)
        for start in range(0, len(ids), _TURNS_PER_BATCH):
            batch = ids[start : start + _TURNS_PER_BATCH]
            placeholders = ", ".join("?" * len(batch))
            self._journal.query(f"DELETE FROM runs WHERE id IN ({placeholders})", *batch)
        if ids:
            self._journal.database.purge_deleted_rows()  # The write-ahead log holds their text too.
        return len(ids)

    def _belongs_to_index(self, turn: RunSummary) -> bool:
        """A turn from before the store was recorded is matched by the index's name alone."""
        return turn.get("index") in self._index_names and turn.get("store") in (None, self.store_id)
