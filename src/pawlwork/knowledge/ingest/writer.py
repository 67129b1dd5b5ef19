"""Splits, embeds and stores documents in batches. A chunk whose text is already in the index is not embedded again."""

import time
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from pawlwork.knowledge.base import LANGUAGE_FACET, KnowledgeBase
from pawlwork.knowledge.documents import Document, facet, facets_of
from pawlwork.knowledge.ingest.chunking import ChunkText, split_document
from pawlwork.knowledge.search.languages import detect_language
from pawlwork.knowledge.search.terms import extract_terms
from pawlwork.knowledge.stores.store import IndexEntry, Manifest, StoredDocument
from pawlwork.models.embedding.embedder import Vectors

_CHUNKS_PER_BATCH = 256  # If the process is killed, about this much is lost.
_CHUNKS_PER_EMBEDDER_CALL = 128
_MAX_BATCH_SECONDS = 10


class _PendingDocument(NamedTuple):
    document: Document
    chunks: list[ChunkText]


class IndexWriter:
    def __init__(self, base: KnowledgeBase, on_progress: Callable[[], None] = lambda: None) -> None:
        self._base = base
        self._on_progress = on_progress
        self._manifest = base.ensure_index()
        self.known_vectors: dict[str, Vectors] = {}  # Vectors that the caller already has, by chunk digest.
        self.embedded = 0  # How many chunks have been embedded.
        self._start_batch()

    def _start_batch(self) -> None:
        self._pending: dict[str, _PendingDocument] = {}
        self._related_ids: set[str] = set()
        self._pending_chunks = 0
        self._batch_started = time.monotonic()

    def put(self, document: Document, related_ids: Collection[str] = ()) -> None:
        """Queue a document. `related_ids` name stored documents that may share text, and thus vectors, with it."""
        pending = self._split(document, self._manifest)
        self._pending[document.id] = pending
        self._related_ids.update(related_ids)
        self._pending_chunks += len(pending.chunks)
        is_overdue = time.monotonic() - self._batch_started > _MAX_BATCH_SECONDS
        if self._pending_chunks >= _CHUNKS_PER_BATCH or is_overdue:
            self.flush()

    def flush(self) -> None:
        """Embed and store the queued documents. If the index changes its embedder meanwhile, embed them again."""
        if not self._pending:
            return
        is_stored = False
        while not is_stored:
            self._follow_embedder_change()
            entries = self._build_entries()
            is_stored = self._base.guarded(partial(self._store_if_current, entries))
        self._start_batch()

    def _split(self, document: Document, manifest: Manifest) -> _PendingDocument:
        embedder = self._base.embedder(manifest)
        return _PendingDocument(document, split_document(document, embedder.window, embedder.count))

    def _follow_embedder_change(self) -> None:
        """A different embedder has a different window, so the queued documents must be split again."""
        manifest = self._base.guarded(self._base.manifest)
        if manifest.edition == self._manifest.edition:
            return
        for document_id, pending in self._pending.items():
            self._pending[document_id] = self._split(pending.document, manifest)
        self._manifest = manifest

    def _build_entries(self) -> list[IndexEntry]:
        vectors = dict(self.known_vectors)
        if self._related_ids:
            vectors |= self._base.guarded(self._load_related_vectors)

        texts_to_embed = {}
        for pending in self._pending.values():
            for chunk, text in pending.chunks:
                if chunk.digest not in vectors:
                    texts_to_embed[chunk.digest] = text
        if self._manifest.is_embedded_by_store:
            self.embedded += len(texts_to_embed)
        else:
            vectors |= self._embed(texts_to_embed)

        no_vector = np.zeros(self._manifest.dimension or 0, np.float32)
        return [_build_entry(pending, vectors, no_vector) for pending in self._pending.values()]

    def _embed(self, texts_by_digest: dict[str, str]) -> dict[str, Vectors]:
        vectors: dict[str, Vectors] = {}
        digests = list(texts_by_digest)
        for start in range(0, len(digests), _CHUNKS_PER_EMBEDDER_CALL):
            batch = digests[start : start + _CHUNKS_PER_EMBEDDER_CALL]
            rows = self._base.embed(self._manifest, [texts_by_digest[digest] for digest in batch])
            vectors.update(zip(batch, rows, strict=True))
            self.embedded += len(batch)
            self._on_progress()
        return vectors

    def _load_related_vectors(self) -> dict[str, Vectors]:
        if not self._is_embedder_current():
            return {}
        return self._base.store.vectors(self._related_ids)

    def _store_if_current(self, entries: list[IndexEntry]) -> bool:
        if not self._is_embedder_current():
            return False
        self._base.store.replace(entries)
        return True

    def _is_embedder_current(self) -> bool:
        return self._base.manifest().edition == self._manifest.edition


def _build_entry(pending: _PendingDocument, vectors: dict[str, Vectors], no_vector: Vectors) -> IndexEntry:
    """A chunk that is not in `vectors` is left for the store to embed."""
    document = pending.document
    language = None
    if document.format != "code":
        language = detect_language(f"{document.title}\n{document.text}")
    chunks = [chunk for chunk, _ in pending.chunks]
    return IndexEntry(
        stored=StoredDocument(document, chunks),
        facets=[*facets_of(document.metadata), facet(LANGUAGE_FACET, language)],
        terms=[extract_terms(text) for _, text in pending.chunks],
        vectors=np.stack([vectors.get(chunk.digest, no_vector) for chunk in chunks]),
        texts_to_embed={
            position: text for position, (chunk, text) in enumerate(pending.chunks) if chunk.digest not in vectors
        },
    )
