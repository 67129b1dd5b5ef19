"""Notes on a customer's devices and preferences, beside the pages in the same store.

Their index has a dot in its name, which no setting, tool or MCP client can give.
"""

import asyncio
from datetime import UTC, datetime

import numpy as np

from pawlwork.config.settings import Settings
from pawlwork.knowledge.documents import Chunk, Document, digest_of, facet
from pawlwork.knowledge.stores.opening import open_store
from pawlwork.knowledge.stores.store import Entry, Manifest, Stored
from pawlwork.runs.turns import Turns
from pawlwork.text import one_line

MAX_NOTES = 30
MAX_NOTE_CHARACTERS = 300
_ANY = np.ones(1, np.float32)  # Notes are fetched by their owner, and never by meaning.


class Memory:
    def __init__(self, settings: Settings) -> None:
        self._store = open_store(settings.kb_store, f"{settings.kb_index}.memory")

    def close(self) -> None:
        self._store.close()

    def _has_index(self) -> bool:
        manifest = self._store.manifest()
        return bool(manifest and manifest.dimension)

    def _documents(self, customer: str) -> list[Document]:
        """Oldest first."""
        if not self._has_index():
            return []
        found = self._store.by_vector(_ANY, [[_owner(customer)]], 1000)
        stored = self._store.documents([each.id for each in found]).values()
        return sorted((each.document for each in stored), key=lambda document: document.fingerprint)

    def notes_on(self, customer: str) -> list[str]:
        return [each.text for each in self._documents(customer)]

    def keep(self, customer: str, note: str, replaces: str = "") -> None:
        """An empty note only removes the one that it replaces. Past the limit, the oldest go."""
        if not self._has_index():
            self._store.create()
            self._store.record(Manifest(dimension=1))
        if note := one_line(note, MAX_NOTE_CHARACTERS):
            document = Document(digest_of(customer, note), "", note, fingerprint=datetime.now(UTC).isoformat())
            stored = Stored(document, [Chunk(0, len(note), "", "")])
            self._store.replace([Entry(stored, [_owner(customer)], [["note"]], _ANY[None])])
        notes = self._documents(customer)
        outdated = [each for each in notes if each.text == replaces.strip() and each.text != note]
        if gone := outdated or notes[:-MAX_NOTES]:
            self._store.delete([each.id for each in gone])

    def erase(self, customer: str) -> int:
        if notes := self._documents(customer):
            self._store.delete([each.id for each in notes])
            self._store.tidy()
        return len(notes)


async def forget(turns: Turns, memory: Memory, customer: str) -> dict[str, int]:
    """Erases a customer's turns and notes, and tells how many there were."""
    return {"turns": await turns.erase_of(customer), "notes": await asyncio.to_thread(memory.erase, customer)}


def _owner(customer: str) -> str:
    return facet("customer", digest_of(customer))
