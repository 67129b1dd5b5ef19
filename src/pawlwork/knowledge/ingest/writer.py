"""Splits, embeds and stores documents, in batches. A chunk whose text the index has already is not embedded again."""

import time
from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from pawlwork.knowledge.base import LANGUAGE_FACET, KnowledgeBase
from pawlwork.knowledge.documents import Document, facet, facets_of
from pawlwork.knowledge.ingest.chunking import ChunkText, split_document
from pawlwork.knowledge.search.languages import detect_language
from pawlwork.knowledge.search.terms import extract_terms
from pawlwork.knowledge.stores.store import IndexEntry, StoredDocument
from pawlwork.models.embedding.embedder import Vectors

_CHUNKS_A_BATCH = 256  # A kill loses no more than this.
_CHUNKS_A_STEP = 128
_LONGEST_WAIT_SECONDS = 10


class IndexWriter:
    def __init__(self, base: KnowledgeBase, on_progress: Callable[[], None] = lambda: None) -> None:
        self._base, self._on_progress = base, on_progress
        self._manifest = base.ensure_index()
        self._waiting: dict[str, tuple[Document, list[ChunkText]]] = {}
        self._forebears: set[str] = set()
        self._chunks, self._since = 0, time.monotonic()
        self.known: dict[str, Vectors] = {}  # Vectors from elsewhere, by digest.
        self.embedded = 0

    def put(self, document: Document, forebears: Collection[str] = ()) -> None:
        """`forebears` are stored documents that may share text with it."""
        embedder = self._base.embedder(self._manifest)
        self._waiting[document.id] = document, (pieces := split_document(document, embedder.window, embedder.count))
        self._forebears.update(forebears)
        self._chunks += len(pieces)
        if self._chunks >= _CHUNKS_A_BATCH or time.monotonic() - self._since > _LONGEST_WAIT_SECONDS:
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        is_stored = False
        while not is_stored:
            self._follow_the_embedder()
            entries = self._entries()
            is_stored = self._base.guarded(partial(self._store, entries))
        self._waiting, self._forebears, self._chunks, self._since = {}, set(), 0, time.monotonic()

    def _follow_the_embedder(self) -> None:
        """The index may have been moved to another since the documents were split."""
        manifest = self._base.guarded(self._base.manifest)
        if manifest.edition == self._manifest.edition:
            return
        embedder = self._base.embedder(manifest)
        self._manifest = manifest
        for name, (document, _) in self._waiting.items():
            self._waiting[name] = document, split_document(document, embedder.window, embedder.count)

    def _entries(self) -> list[IndexEntry]:
        vectors = dict(self.known)
        if self._forebears:
            vectors |= self._base.guarded(self._vectors_of_forebears)
        texts = {piece.chunk.digest: piece.text for _, pieces in self._waiting.values() for piece in pieces}
        missing = [digest for digest in texts if digest not in vectors]
        for start in range(0, len(missing), _CHUNKS_A_STEP):
            digests = missing[start : start + _CHUNKS_A_STEP]
            rows = self._base.embed(self._manifest, [texts[digest] for digest in digests])
            vectors |= zip(digests, rows, strict=True)
            self.embedded += len(digests)
            self._on_progress()
        return [_entry(document, pieces, vectors) for document, pieces in self._waiting.values()]

    def _vectors_of_forebears(self) -> dict[str, Vectors]:
        return self._base.store.vectors(self._forebears) if self._is_current() else {}

    def _store(self, entries: list[IndexEntry]) -> bool:
        """False if their vectors no longer fit."""
        if not self._is_current():
            return False
        self._base.store.replace(entries)
        return True

    def _is_current(self) -> bool:
        return self._base.manifest().edition == self._manifest.edition


def _entry(document: Document, pieces: list[ChunkText], vectors: dict[str, Vectors]) -> IndexEntry:
    language = None if document.format == "code" else detect_language(f"{document.title}\n{document.text}")
    return IndexEntry(
        StoredDocument(document, [piece.chunk for piece in pieces]),
        [*facets_of(document.metadata), facet(LANGUAGE_FACET, language)],
        [extract_terms(piece.text) for piece in pieces],
        np.stack([vectors[piece.chunk.digest] for piece in pieces]),
    )
