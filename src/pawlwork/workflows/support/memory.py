"""Notes on a customer's devices and preferences. They are kept in the same store as the pages, in another index.

That index has a dot in its name, so no setting, tool or MCP client can name it.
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
_CONSTANT_VECTOR = np.ones(1, np.float32)  # Notes are fetched by their customer, and never by meaning.


class CustomerMemory:
    """A project whose pages are in `default` also sees the notes that were stored beside `default`."""

    def __init__(self, settings: Settings) -> None:
        selection = select_index(settings, Path.cwd())
        selection.store.close()
        self._indexes = [_NoteIndex(open_store(settings.kb_store, f"{name}.memory")) for name in selection.names]

    def close(self) -> None:
        for index in self._indexes:
            index.close()

    def notes_on(self, customer: str) -> list[str]:
        """Return the notes, oldest first."""
        notes = []
        for index in reversed(self._indexes):
            notes += [note.text for note in index.notes_on(customer)]
        return list(dict.fromkeys(notes))[-MAX_NOTES:]

    def save_note(self, customer: str, note: str, replaces: str = "") -> None:
        """An empty note only removes the one that it replaces."""
        current_index, *older_indexes = self._indexes
        current_index.save_note(customer, note, replaces)
        for index in older_indexes:
            index.save_note(customer, "", replaces)

    def erase(self, customer: str) -> int:
        return sum(index.erase(customer) for index in self._indexes)


async def forget_customer(turns: TurnRecords, memory: CustomerMemory, customer: str) -> dict[str, int]:
    """Erase a customer's turns and notes, and return how many there were of each."""
    erased_turns = await turns.erase_customer(customer)
    erased_notes = await asyncio.to_thread(memory.erase, customer)
    return {"turns": erased_turns, "notes": erased_notes}


class _NoteIndex:
    """Each note is a document, whose fingerprint is the time at which it was saved."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def close(self) -> None:
        self._store.close()

    def notes_on(self, customer: str) -> list[Document]:
        """Return the notes, oldest first."""
        if not self._exists():
            return []
        candidates = self._store.vector_search(_CONSTANT_VECTOR, [[_customer_facet(customer)]], 1000)
        stored_notes = self._store.documents([candidate.id for candidate in candidates])
        notes = [stored.document for stored in stored_notes.values()]
        return sorted(notes, key=lambda note: note.fingerprint)

    def save_note(self, customer: str, text: str, replaces: str) -> None:
        """Add the note, and delete the one that it replaces, or else the oldest ones beyond the limit."""
        if text and not self._exists():
            self._store.create()
            self._store.save_manifest(Manifest(dimension=1))
        text = one_line(text, MAX_NOTE_CHARACTERS)
        if text:
            self._store.replace([_note_entry(customer, text)])

        notes = self.notes_on(customer)
        replaced = [note for note in notes if note.text == replaces.strip() and note.text != text]
        to_delete = replaced or notes[:-MAX_NOTES]
        if to_delete:
            self._store.delete([note.id for note in to_delete])

    def erase(self, customer: str) -> int:
        notes = self.notes_on(customer)
        if notes:
            self._store.delete([note.id for note in notes])
            self._store.compact()
        return len(notes)

    def _exists(self) -> bool:
        manifest = self._store.manifest()
        return bool(manifest and manifest.dimension)


def _note_entry(customer: str, text: str) -> IndexEntry:
    document = Document(digest_of(customer, text), "", text, fingerprint=datetime.now(UTC).isoformat())
    return IndexEntry(
        stored=StoredDocument(document, [Chunk(0, len(text), "", "")]),
        facets=[_customer_facet(customer)],
        terms=[["note"]],
        vectors=_CONSTANT_VECTOR.reshape(1, 1),
    )


def _customer_facet(customer: str) -> str:
    return facet("customer", digest_of(customer))
