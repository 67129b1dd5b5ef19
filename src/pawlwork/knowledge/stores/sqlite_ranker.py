"""Scores the embedded store's chunks in memory. It loads only what a query needs, and only once."""

import sqlite3
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from pawlwork.knowledge.documents import FacetFilter
from pawlwork.knowledge.stores.sketch import FEWEST_ROWS, Sketch
from pawlwork.knowledge.stores.store import Candidate
from pawlwork.models.embedding.embedder import Vectors

POSITION_BITS = 20  # A chunk's row id is its document's number, followed by its position in so many bits.
K1, B = 1.2, 0.75  # Lucene's, which the other stores use too.
_MOST_CACHED_POSTINGS = 20_000_000
_MOST_CACHED_FILTERS = 100
_SCANS_BEFORE_A_SKETCH = 20  # Making one costs about as much as these.

Numbers = NDArray[np.int64]


def _numbers(database: sqlite3.Connection, query: str, value: str) -> Numbers:
    """As one string, since making a Python row for each is five times slower."""
    return np.fromstring(database.execute(query, [value]).fetchone()[0] or "", np.int64, sep=",")


class Ranker:
    def __init__(self) -> None:
        self._generation: str | None = None
        self._matrix: Vectors = np.empty((0, 0), np.float32)
        self._matrix_keys: Numbers = np.empty(0, np.int64)
        self._sketch: Sketch | None = None
        self._scans = 0

    def _catch_up(self, database: sqlite3.Connection) -> None:
        (generation,) = database.execute("SELECT value FROM about WHERE key = 'generation'").fetchone()
        if generation == self._generation:
            return
        rows = database.execute("SELECT number, id, lengths FROM documents ORDER BY number").fetchall()
        self._numbers: Numbers = np.array([row[0] for row in rows], np.int64)
        self._ids: list[str] = [row[1] for row in rows]
        sizes = np.array([len(row[2]) // 4 for row in rows], np.int64)
        self._bounds: Numbers = np.concatenate([[0], np.cumsum(sizes)])  # Where each document's chunks start.
        gaps = np.diff(self._numbers, append=self._numbers[-1:] + 1)
        self._starts: Numbers = np.repeat(self._bounds[:-1], gaps)  # The same by number, counted from the first.
        lengths = np.frombuffer(b"".join(row[2] for row in rows), "<i4")
        self._keys: Numbers = np.repeat((self._numbers << POSITION_BITS) - self._bounds[:-1], sizes) + np.arange(
            len(lengths)
        )
        self._damping = K1 * (1 - B + B * lengths * len(lengths) / max(1, int(lengths.sum())))
        self._postings: dict[str, tuple[NDArray[np.int32], Vectors]] = {}
        self._cached, self._filters = 0, dict[str, NDArray[np.bool_]]()
        self._generation = generation

    def by_keyword(
        self, database: sqlite3.Connection, terms: Collection[str], where: FacetFilter, k: int
    ) -> list[Candidate]:
        self._catch_up(database)
        scores = np.zeros(len(self._keys), np.float32)
        for term in dict.fromkeys(terms):
            chunks, weights = self._postings.get(term) or self._load_postings(database, term)
            np.add.at(scores, chunks, weights)
        return self._best(scores, self._passing(database, where), k, above=0)

    def _load_postings(self, database: sqlite3.Connection, term: str) -> tuple[NDArray[np.int32], Vectors]:
        occurrences = _numbers(database, "SELECT group_concat(doc) FROM postings WHERE term = ?", term)
        is_edge = np.ones(len(occurrences) + 1, np.bool_)
        is_edge[1:-1] = occurrences[1:] != occurrences[:-1]  # FTS5 gives them in order.
        keys, counts = occurrences[is_edge[:-1]], np.diff(np.flatnonzero(is_edge))
        chunks = self._starts[(keys >> POSITION_BITS) - self._numbers[:1].sum()] + (keys & (1 << POSITION_BITS) - 1)
        rarity = np.log1p((len(self._keys) - len(chunks) + 0.5) / (len(chunks) + 0.5))
        if self._cached > _MOST_CACHED_POSTINGS:
            self._postings, self._cached = {}, 0
        self._cached += len(chunks) + 100
        weights = rarity * counts / (counts + self._damping[chunks])
        self._postings[term] = chunks.astype(np.int32), weights.astype(np.float32)
        return self._postings[term]

    def by_vector(self, database: sqlite3.Connection, vector: Vectors, where: FacetFilter, k: int) -> list[Candidate]:
        self._catch_up(database)
        if not self._ids:
            return []
        if self._matrix_keys is not self._keys:
            self._load_vectors(database, len(vector))
        passing, self._scans = self._passing(database, where), self._scans + 1
        if self._scans > _SCANS_BEFORE_A_SKETCH and len(self._matrix) >= FEWEST_ROWS:
            self._sketch = self._sketch or Sketch(self._matrix)
            rows = None if passing is None else np.repeat(passing, np.diff(self._bounds))
            # The likeliest chunks may all be of a few long documents.
            if len(found := self._best(self._sketch.scores(vector, rows, k), passing, k, above=-np.inf)) == k:
                return found
        return self._best(self._matrix @ vector, passing, k, above=-np.inf)

    def _load_vectors(self, database: sqlite3.Connection, dimension: int) -> None:
        """New documents have the highest numbers, so they go after the rows that are kept."""
        kept = np.flatnonzero(np.isin(self._matrix_keys, self._keys, assume_unique=True))
        matrix, filled = np.empty((len(self._keys), dimension), np.float32), len(kept)
        if filled:
            np.take(self._matrix, kept, axis=0, out=matrix[:filled], mode="clip")
        last = int(self._keys[filled - 1]) >> POSITION_BITS if filled else 0
        new = database.execute("SELECT rows FROM vectors WHERE number > ? ORDER BY number", [last])
        while rows := new.fetchmany(200):
            block = np.frombuffer(b"".join(row[0] for row in rows), "<f4").reshape(-1, dimension)
            matrix[filled : (filled := filled + len(block))] = block
        self._matrix, self._matrix_keys, self._sketch, self._scans = matrix, self._keys, None, 0

    def count(self, database: sqlite3.Connection, where: FacetFilter) -> int:
        self._catch_up(database)
        passing = self._passing(database, where)
        return len(self._ids) if passing is None else int(np.count_nonzero(passing))

    def _passing(self, database: sqlite3.Connection, where: FacetFilter) -> NDArray[np.bool_] | None:
        groups = [np.any([self._having(database, facet) for facet in group], axis=0) for group in where]
        return np.asarray(np.all(groups, axis=0)) if groups else None

    def _having(self, database: sqlite3.Connection, facet: str) -> NDArray[np.bool_]:
        if facet not in self._filters:
            if len(self._filters) == _MOST_CACHED_FILTERS:
                self._filters = {}
            numbers = _numbers(database, "SELECT group_concat(number) FROM facets WHERE facet = ?", facet)
            self._filters[facet] = np.isin(self._numbers, numbers, assume_unique=True)
        return self._filters[facet]

    def _best(self, scores: Vectors, passing: NDArray[np.bool_] | None, k: int, above: float) -> list[Candidate]:
        if not self._ids:
            return []
        best = np.maximum.reduceat(scores, self._bounds[:-1]) if len(scores) > len(self._ids) else scores
        best = best if passing is None else np.where(passing, best, above)
        # The best k of every 16th are no better than the best k of all, so nothing below them need be sorted.
        floor = np.partition(best[::16], -k)[-k] if len(best) > 16 * k else above
        found = np.flatnonzero(best >= floor if floor > above else best > above)
        if len(found) > k:
            found = np.sort(found[np.argpartition(-best[found], k)[:k]])
        found = found[np.argsort(-best[found], kind="stable")]
        spans = zip(found.tolist(), self._bounds[found].tolist(), self._bounds[found + 1].tolist(), strict=True)
        return [
            Candidate(self._ids[n], int(scores[start:end].argmax()) if end - start > 1 else 0, score)
            for (n, start, end), score in zip(spans, best[found].tolist(), strict=True)
        ]
