"""Scores the SQLite store's chunks in memory, with NumPy. It loads only what a query needs, and caches that.

All chunks of the index form one sequence, ordered by document number. Every array of scores follows that order.
"""

import sqlite3
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pawlwork.knowledge.documents import FacetFilter
from pawlwork.knowledge.stores.sketch import MIN_SKETCH_ROWS, Sketch
from pawlwork.knowledge.stores.store import Candidate
from pawlwork.models.embedding.embedder import Vectors

# A chunk's row id is its document's number, followed by its position in the document in this many bits.
POSITION_BITS = 20
_POSITION_MASK = (1 << POSITION_BITS) - 1
# The parameters of BM25. They are Lucene's, which the other stores use too.
K1 = 1.2
B = 0.75
_MAX_CACHED_POSTINGS = 20_000_000
_CACHE_COST_OF_A_TERM = 100  # In postings. It keeps terms that match nothing from filling the cache without limit.
_MAX_CACHED_FACETS = 100
_SCANS_BEFORE_A_SKETCH = 20  # Building a sketch costs about as much as this many scans.
_SAMPLE_STRIDE = 16

_Integers = NDArray[np.int64]
_Mask = NDArray[np.bool_]


class _Postings(NamedTuple):
    chunks: NDArray[np.int32]
    weights: Vectors  # What the term adds to the BM25 score of each of those chunks.


class SqliteRanker:
    def __init__(self) -> None:
        self._snapshot: _Snapshot | None = None
        # The vectors outlive a snapshot, so that after a write only the new ones have to be read.
        self._matrix: Vectors = np.empty((0, 0), np.float32)
        self._matrix_row_ids: _Integers = np.empty(0, np.int64)
        self._sketch: Sketch | None = None
        self._scans = 0

    def keyword_search(
        self, database: sqlite3.Connection, terms: Collection[str], where: FacetFilter, k: int
    ) -> list[Candidate]:
        snapshot = self._current_snapshot(database)
        scores = np.zeros(len(snapshot.row_ids), np.float32)
        for term in dict.fromkeys(terms):
            postings = snapshot.postings(term)
            np.add.at(scores, postings.chunks, postings.weights)
        return snapshot.best_documents(scores, snapshot.filter_mask(where), k, above=0)

    def vector_search(
        self, database: sqlite3.Connection, vector: Vectors, where: FacetFilter, k: int
    ) -> list[Candidate]:
        snapshot = self._current_snapshot(database)
        if not snapshot.ids:
            return []
        if self._matrix_row_ids is not snapshot.row_ids:
            self._load_vectors(database, snapshot.row_ids, len(vector))
        mask = snapshot.filter_mask(where)

        self._scans += 1
        if self._scans > _SCANS_BEFORE_A_SKETCH and len(self._matrix) >= MIN_SKETCH_ROWS:
            self._sketch = self._sketch or Sketch(self._matrix)
            chunk_mask = None if mask is None else np.repeat(mask, np.diff(snapshot.chunk_bounds))
            candidates = snapshot.best_documents(self._sketch.scores(vector, chunk_mask, k), mask, k, above=-np.inf)
            # There are fewer if the chunks that the sketch chose all belong to a few long documents.
            if len(candidates) == k:
                return candidates
        return snapshot.best_documents(self._matrix @ vector, mask, k, above=-np.inf)

    def count(self, database: sqlite3.Connection, where: FacetFilter) -> int:
        snapshot = self._current_snapshot(database)
        mask = snapshot.filter_mask(where)
        if mask is None:
            return len(snapshot.ids)
        return int(np.count_nonzero(mask))

    def _current_snapshot(self, database: sqlite3.Connection) -> "_Snapshot":
        (generation,) = database.execute("SELECT value FROM about WHERE key = 'generation'").fetchone()
        if not self._snapshot or self._snapshot.generation != generation:
            self._snapshot = _Snapshot(database, generation)
        return self._snapshot

    def _load_vectors(self, database: sqlite3.Connection, row_ids: _Integers, dimension: int) -> None:
        """Keep the rows that are still in the index. New documents have the highest numbers, so theirs come last."""
        kept_rows = np.flatnonzero(np.isin(self._matrix_row_ids, row_ids, assume_unique=True))
        matrix = np.empty((len(row_ids), dimension), np.float32)
        filled = len(kept_rows)
        last_kept_number = 0
        if filled:
            np.take(self._matrix, kept_rows, axis=0, out=matrix[:filled], mode="clip")
            last_kept_number = int(row_ids[filled - 1]) >> POSITION_BITS

        cursor = database.execute("SELECT rows FROM vectors WHERE number > ? ORDER BY number", [last_kept_number])
        while rows := cursor.fetchmany(200):
            packed = b"".join(row[0] for row in rows)
            block = np.frombuffer(packed, "<f4").reshape(-1, dimension)
            matrix[filled : filled + len(block)] = block
            filled += len(block)

        self._matrix = matrix
        self._matrix_row_ids = row_ids
        self._sketch = None
        self._scans = 0


class _Snapshot:
    """The layout of the index between two writes, with the postings and facets that queries have needed so far."""

    def __init__(self, database: sqlite3.Connection, generation: str) -> None:
        self.generation = generation
        self._database = database
        rows = database.execute("SELECT number, id, lengths FROM documents ORDER BY number").fetchall()
        self.ids: list[str] = [document_id for _, document_id, _ in rows]
        self._numbers: _Integers = np.array([number for number, _, _ in rows], np.int64)
        packed_lengths = [lengths for _, _, lengths in rows]
        chunk_counts = np.array([len(packed) // 4 for packed in packed_lengths], np.int64)
        chunk_lengths = np.frombuffer(b"".join(packed_lengths), "<i4")

        # Document i has the chunks from chunk_bounds[i] up to chunk_bounds[i + 1].
        self.chunk_bounds: _Integers = np.concatenate([[0], np.cumsum(chunk_counts)])
        first_chunks = self.chunk_bounds[:-1]
        row_id_offsets = (self._numbers << POSITION_BITS) - first_chunks
        self.row_ids: _Integers = np.repeat(row_id_offsets, chunk_counts) + np.arange(len(chunk_lengths))

        # A lookup table from a document's number, counted from the lowest one, to its first chunk.
        self._lowest_number = int(self._numbers[0]) if rows else 0
        gaps = np.diff(self._numbers, append=self._numbers[-1:] + 1)
        self._first_chunk_by_number: _Integers = np.repeat(first_chunks, gaps)

        total_length = max(1, int(chunk_lengths.sum()))
        self._length_norms = K1 * (1 - B + B * chunk_lengths * len(chunk_lengths) / total_length)
        self._postings_by_term: dict[str, _Postings] = {}
        self._cached_postings = 0
        self._masks_by_facet: dict[str, _Mask] = {}

    def postings(self, term: str) -> _Postings:
        if term not in self._postings_by_term:
            postings = self._load_postings(term)
            if self._cached_postings > _MAX_CACHED_POSTINGS:
                self._postings_by_term = {}
                self._cached_postings = 0
            self._postings_by_term[term] = postings
            self._cached_postings += len(postings.chunks) + _CACHE_COST_OF_A_TERM
        return self._postings_by_term[term]

    def _load_postings(self, term: str) -> _Postings:
        # FTS5 gives one row id for each occurrence, in order. The length of a run of equal ids is the term's frequency.
        occurrences = self._select_integers("SELECT group_concat(doc) FROM postings WHERE term = ?", term)
        is_run_boundary = np.ones(len(occurrences) + 1, np.bool_)
        is_run_boundary[1:-1] = occurrences[1:] != occurrences[:-1]
        row_ids = occurrences[is_run_boundary[:-1]]
        frequencies = np.diff(np.flatnonzero(is_run_boundary))

        first_chunks = self._first_chunk_by_number[(row_ids >> POSITION_BITS) - self._lowest_number]
        chunks = first_chunks + (row_ids & _POSITION_MASK)
        idf = np.log1p((len(self.row_ids) - len(chunks) + 0.5) / (len(chunks) + 0.5))
        weights = idf * frequencies / (frequencies + self._length_norms[chunks])
        return _Postings(chunks.astype(np.int32), weights.astype(np.float32))

    def filter_mask(self, where: FacetFilter) -> _Mask | None:
        """Return which documents pass the filter, or None if there is no filter."""
        if not where:
            return None
        group_masks = []
        for group in where:
            facet_masks = [self._facet_mask(facet) for facet in group]
            group_masks.append(np.any(facet_masks, axis=0))
        return np.asarray(np.all(group_masks, axis=0))

    def _facet_mask(self, facet: str) -> _Mask:
        if facet not in self._masks_by_facet:
            if len(self._masks_by_facet) == _MAX_CACHED_FACETS:
                self._masks_by_facet = {}
            numbers = self._select_integers("SELECT group_concat(number) FROM facets WHERE facet = ?", facet)
            self._masks_by_facet[facet] = np.isin(self._numbers, numbers, assume_unique=True)
        return self._masks_by_facet[facet]

    def _select_integers(self, query: str, value: str) -> _Integers:
        """The query joins them into one string, because making a Python row for each is five times slower."""
        (joined,) = self._database.execute(query, [value]).fetchone()
        return np.fromstring(joined or "", np.int64, sep=",")

    def best_documents(self, chunk_scores: Vectors, mask: _Mask | None, k: int, above: float) -> list[Candidate]:
        """Rank the documents by their best chunk, and return the best `k` whose score is greater than `above`."""
        if not self.ids:
            return []
        scores = chunk_scores
        if len(chunk_scores) > len(self.ids):
            scores = np.maximum.reduceat(chunk_scores, self.chunk_bounds[:-1])
        if mask is not None:
            scores = np.where(mask, scores, above)

        best = _top_k(scores, k, above)
        starts = self.chunk_bounds[best].tolist()
        ends = self.chunk_bounds[best + 1].tolist()
        candidates = []
        for document, start, end, score in zip(best.tolist(), starts, ends, scores[best].tolist(), strict=True):
            best_chunk = int(chunk_scores[start:end].argmax()) if end - start > 1 else 0
            candidates.append(Candidate(self.ids[document], best_chunk, score))
        return candidates


def _top_k(scores: Vectors, k: int, above: float) -> NDArray[np.intp]:
    """Return the positions of the `k` highest scores that are greater than `above`, highest first."""
    # The k-th best of a sample is no better than the k-th best of all, so nothing below it has to be sorted.
    floor = above
    if len(scores) > _SAMPLE_STRIDE * k:
        floor = np.partition(scores[::_SAMPLE_STRIDE], -k)[-k]
    is_contender = scores >= floor if floor > above else scores > above
    positions = np.flatnonzero(is_contender)
    if len(positions) > k:
        positions = np.sort(positions[np.argpartition(-scores[positions], k)[:k]])
    return positions[np.argsort(-scores[positions], kind="stable")]
