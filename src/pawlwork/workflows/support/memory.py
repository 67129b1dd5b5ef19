"""Notes on a customer's devices and preferences, beside the pages in the same store.

Their index has a dot in its name, which no setting, tool or MCP client can give.
"""

import asyncio
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from pawlwork.config.settings import Settings
from pawlwork.knowledge.documents import Chunk, Document, digest_of, facet
from pawlwork.knowledge.stores.factory import open_store
from pawlwork.knowledge.stores.selection import select_index
from pawlwork.knowledge.stores.store import IndexEntry, Manifest, Store, StoredDocument
from pawlwork.text import one_line
from pawlwork.workflows.support.records import TurnRecords

MAX_NOTES = 30
MAX_NOTE_CHARACTERS = 300
_ANY = np.ones(1, np.float32)  # Notes are fetched by their owner, and never by meaning.


class CustomerMemory:
    """A project whose pages are in `default` also has the notes that were kept beside that."""

    def __init__(self, settings: Settings) -> None:
        selection = select_index(settings, Path.cwd())
        selection.store.close()
        self._indexes = [_Notes(open_store(settings.kb_store, f"{name}.memory")) for name in selection.names]

    def close(self) -> None:
        for index in self._indexes:
            index.close()

    def notes_on(self, customer: str) -> list[str]:
        """Oldest first."""
        notes = []
        for index in reversed(self._indexes):
            notes += index.notes_on(customer)
        return list(dict.fromkeys(notes))[-MAX_NOTES:]

    def save_note(self, customer: str, note: str, replaces: str = "") -> None:
        own, *earlier = self._indexes
        own.keep(customer, note, replaces)
        for index in earlier:
            index.keep(customer, "", replaces)

    def erase(self, customer: str) -> int:
        return sum(index.erase(customer) for index in self._indexes)


class _Notes:
    def __init__(self, store: Store) -> None:
        self._store = store

    def close(self) -> None:
        self._store.close()

    def _has_index(self) -> bool:
        manifest = self._store.manifest()
        return bool(manifest and manifest.dimension)

    def _documents(self, customer: str) -> list[Document]:
        """Oldest first."""
        if not self._has_index():
            return []
        found = self._store.vector_search(_ANY, [[_owner(customer)]], 1000)
        stored = self._store.documents([each.id for each in found]).values()
        return sorted((each.document for each in stored), key=lambda document: document.fingerprint)

    def notes_on(self, customer: str) -> list[str]:
        return [each.text for each in self._documents(customer)]

    def keep(self, customer: str, note: str, replaces: str = "") -> None:
        """An empty note only removes the one that it replaces. Past the limit, the oldest go."""
        if note and not self._has_index():
            self._store.create()
            self._store.save_manifest(Manifest(dimension=1))
        if note := one_line(note, MAX_NOTE_CHARACTERS):
            document = Document(digest_of(customer, note), "", note, fingerprint=datetime.now(UTC).isoformat())
            stored = StoredDocument(document, [Chunk(0, len(note), "", "")])
            self._store.replace([IndexEntry(stored, [_owner(customer)], [["note"]], _ANY[None])])
        notes = self._documents(customer)
        outdated = [each for each in notes if each.text == replaces.strip() and each.text != note]
        if gone := outdated or notes[:-MAX_NOTES]:
            self._store.delete([each.id for each in gone])

    def erase(self, customer: str) -> int:
        if notes := self._documents(customer):
            self._store.delete([each.id for each in notes])
            self._store.compact()
        return len(notes)


async def forget_customer(turns: TurnRecords, memory: CustomerMemory, customer: str) -> dict[str, int]:
    """Erases a customer's turns and notes, and tells how many there were."""
    return {"turns": await turns.erase_customer(customer), "notes": await asyncio.to_thread(memory.erase, customer)}


def _owner(customer: str) -> str:
    return facet("customer", digest_of(customer))
