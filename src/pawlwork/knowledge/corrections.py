"""What runs have learnt: a failure, its cause and its fix, in an index that belongs to one repository alone.

It is always a local file, which no index's name leads to, and it is searched by keyword: like failures share their
words, and a run need download no model.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pawlwork.knowledge.documents import Chunk, Document, facet
from pawlwork.knowledge.search.terms import extract_terms
from pawlwork.knowledge.stores.sqlite import SqliteStore
from pawlwork.knowledge.stores.store import IndexEntry, StoredDocument

MAX_CORRECTIONS = 1000
_LEAST_LIKENESS = 0.5


class Correction(NamedTuple):
    id: str
    failure: str  # Its telling lines.
    cause: str
    fix: str
    run: str
    at: str
    scope: str = ""  # An SDK's product and language.


def _words(failure: str) -> set[str]:
    return {term for term in extract_terms(failure) if not term.replace(".", "").isdecimal()}


class CorrectionStore:
    def __init__(self, file: Path, scope: str = "") -> None:
        """With a scope, only the corrections of that scope are found."""
        self._store, self._scope = SqliteStore(file), scope

    def close(self) -> None:
        self._store.close()

    def add(self, correction: Correction) -> None:
        """Past the limit, the oldest go."""
        self._store.create()
        document = Document(correction.id, "", "", correction._asdict(), fingerprint=correction.at)
        terms = extract_terms(f"{correction.failure}\n{correction.cause}\n{correction.fix}")
        facets = [facet("scope", correction.scope)]
        self._store.replace(
            [IndexEntry(StoredDocument(document, [Chunk(0, 0, "", "")]), facets, [terms], np.ones((1, 1), np.float32))]
        )
        stamps = self._store.stamps()
        self._store.delete(sorted(stamps, key=lambda name: stamps[name].fingerprint)[:-MAX_CORRECTIONS])

    def all(self) -> list[Correction]:
        names = list(self._store.stamps()) if self._store.manifest() else []
        return sorted(
            (each for each in self._named(names) if self._scope in ("", each.scope)),
            key=lambda each: each.at,
            reverse=True,
        )

    def remove(self, ids: list[str]) -> None:
        self._store.delete(ids)

    def search(self, words: str, k: int) -> list[Correction]:
        where = [[facet("scope", self._scope)]] if self._scope else []
        found = (
            self._store.keyword_search(extract_terms(words, is_query=True), where, k) if self._store.manifest() else []
        )
        return self._named([each.id for each in found])

    def similar_to(self, failure: str, k: int) -> list[Correction]:
        """Sharing a word is not enough: a fix for another failure would mislead."""
        ours = _words(failure)
        likeness = {
            each: len(ours & (theirs := _words(each.failure))) / max(1, len(ours | theirs))
            for each in self.search(failure, 20)
        }
        return sorted(
            (each for each in likeness if likeness[each] >= _LEAST_LIKENESS), key=lambda each: -likeness[each]
        )[:k]

    def _named(self, names: list[str]) -> list[Correction]:
        stored = self._store.documents(names) if names else {}
        return [Correction(**stored[name].document.metadata) for name in names if name in stored]
