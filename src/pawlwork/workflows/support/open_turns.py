"""Lists each customer's open turns in the journal, so that erasure reaches them from any process.

A turn is stored only when it ends, and only if its row is still in the list. Erasing a customer deletes their rows.
"""

import time
from collections.abc import Sequence

from pawlwork.engine.journal import Journal
from pawlwork.engine.storage.database import Execute
from pawlwork.knowledge.documents import digest_of

_EXPIRY_MARGIN_SECONDS = 86_400  # Far more than the clocks of two replicas differ.


class CustomerErased(Exception):
    """The turn must end, and leave nothing behind."""


class OpenTurns:
    def __init__(self, journal: Journal, store_id: str, index_names: Sequence[str]) -> None:
        self._journal = journal
        self._store_id = store_id
        self._index_names = index_names

    def add(self, run_id: str, index: str, customer: str, timeout: float) -> None:
        expires_at = time.time() + timeout + _EXPIRY_MARGIN_SECONDS
        self._journal.query("INSERT INTO open_turns VALUES (?, ?, ?)", run_id, self._key(index, customer), expires_at)

    def __contains__(self, run_id: str) -> bool:
        return bool(self._journal.query("SELECT 1 FROM open_turns WHERE run = ?", run_id))

    def remove(self, run_id: str, execute: Execute) -> bool:
        """Return whether the turn was still listed. This is a part of the transaction that stores it."""
        return bool(execute("DELETE FROM open_turns WHERE run = ? RETURNING 1", [run_id]))

    def erase_customer(self, customer: str) -> int:
        keys = [self._key(index, customer) for index in self._index_names]
        placeholders = ", ".join("?" * len(keys))
        return len(self._journal.query(f"DELETE FROM open_turns WHERE customer IN ({placeholders}) RETURNING 1", *keys))

    def remove_expired(self) -> None:
        """A server that is killed leaves its rows behind."""
        self._journal.query("DELETE FROM open_turns WHERE expires_at < ?", time.time())

    def _key(self, index: str, customer: str) -> str:
        return digest_of(self._store_id, index, customer)
