"""What runs have learned: a failure, its cause and its fix, in an index that belongs to one repository.

The index is always a local file that no `--index` name can reach. It is searched by keyword only, because similar
failures share their words, and because a run then does not have to download an embedder.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pawlwork.knowledge.documents import Chunk, Document, FacetFilter, facet
from pawlwork.knowledge.search.terms import extract_terms
from pawlwork.knowledge.stores.sqlite import SqliteStore
from pawlwork.knowledge.stores.store import IndexEntry, StoredDocument

MAX_CORRECTIONS = 1000
_MIN_SIMILARITY = 0.5
_CANDIDATES_COMPARED = 20


class Correction(NamedTuple):
    id: str
    failure: str  # The lines of the output that identify the failure.
    cause: str
    fix: str
    run: str
    at: str
    scope: str = ""  # For an SDK run, the product and the language.


class CorrectionStore:
    def __init__(self, file: Path, scope: str = "") -> None:
        """If a scope is given, only corrections with that scope are returned."""
        self._store = SqliteStore(file)
        self._scope = scope

    def close(self) -> None:
        self._store.close()

    def add(self, correction: Correction) -> None:
        """Store a correction, and delete the oldest ones beyond `MAX_CORRECTIONS`."""
        self._store.create()
        document = Document(correction.id, "", "", correction._asdict(), fingerprint=correction.at)
        entry = IndexEntry(
            stored=StoredDocument(document, [Chunk(0, 0, "", "")]),
            facets=[facet("scope", correction.scope)],
            terms=[extract_terms(f"{correction.failure}\n{correction.cause}\n{correction.fix}")],
            vectors=np.ones((1, 1), np.float32),
        )
        self._store.replace([entry])

        stamps = self._store.stamps()
        oldest_first = sorted(stamps, key=lambda correction_id: stamps[correction_id].fingerprint)
        self._store.delete(oldest_first[:-MAX_CORRECTIONS])

    def remove(self, ids: list[str]) -> None:
        self._store.delete(ids)

    def all(self) -> list[Correction]:
        """Return the corrections, newest first."""
        if not self._store.manifest():
            return []
        corrections = self._load(list(self._store.stamps()))
        if self._scope:
            corrections = [correction for correction in corrections if correction.scope == self._scope]
        return sorted(corrections, key=lambda correction: correction.at, reverse=True)

    def search(self, query: str, k: int) -> list[Correction]:
        if not self._store.manifest():
            return []
        where: FacetFilter = []
        if self._scope:
            where.append([facet("scope", self._scope)])
        candidates = self._store.keyword_search(extract_terms(query, is_query=True), where, k)
        return self._load([candidate.id for candidate in candidates])

    def similar_to(self, failure: str, k: int) -> list[Correction]:
        """Return corrections whose failure shares at least half its words with this one.

        A keyword match alone is not enough, because the fix for a different failure would mislead the model.
        """
        words = _failure_words(failure)
        similarities = {}
        for correction in self.search(failure, _CANDIDATES_COMPARED):
            other_words = _failure_words(correction.failure)
            similarity = len(words & other_words) / max(1, len(words | other_words))
            if similarity >= _MIN_SIMILARITY:
                similarities[correction] = similarity
        return sorted(similarities, key=lambda correction: -similarities[correction])[:k]

    def _load(self, ids: list[str]) -> list[Correction]:
        if not ids:
            return []
        stored = self._store.documents(ids)
        return [Correction(**stored[name].document.metadata) for name in ids if name in stored]


def _failure_words(failure: str) -> set[str]:
    """Numbers are left out, since they differ from one occurrence of a failure to the next."""
    return {term for term in extract_terms(failure) if not term.replace(".", "").isdecimal()}
