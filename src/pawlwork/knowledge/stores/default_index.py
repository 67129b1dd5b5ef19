"""The local index `default`, as one project sees it.

All projects used to share this index, so it may hold the documents of several. A project that has documents in it keeps
using it. Whatever that project writes is stored under an id with the project's name in front, which no other one sees.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pawlwork.knowledge.documents import FacetFilter
from pawlwork.knowledge.stores.ownership import PROJECT_INDEX, IndexOwner, Ownership
from pawlwork.knowledge.stores.sqlite import SqliteStore
from pawlwork.knowledge.stores.store import Candidate, DocumentStamp, IndexEntry, StoredDocument
from pawlwork.models.embedding.embedder import Vectors

_OWNER_PREFIX = re.compile(rf"({PROJECT_INDEX.pattern}):")


def owner_in_id(stored_id: str) -> str | None:
    match = _OWNER_PREFIX.match(stored_id)
    return match[1] if match else None


class DefaultIndex(SqliteStore):
    def __init__(self, file: Path, project: IndexOwner | None, visible_ownerships: Collection[Ownership] = ()) -> None:
        """Of the documents without an owner in their id, a project sees those with one of `visible_ownerships`.

        Without a project, all of those documents are visible.
        """
        super().__init__(file)
        self._project = project
        self._visible_ownerships = visible_ownerships
        self._id_prefix = f"{project.index}:" if project else ""
        self._scanned_generation: str | None = None
        self._stored_ids: dict[str, str] = {}
        self._copied_stamps: dict[str, DocumentStamp] = {}

    def replace(self, entries: Sequence[IndexEntry]) -> None:
        if not self._project:
            super().replace(entries)
            return
        # The prefixed id takes over from the unowned one, unless that belongs to the project this one was copied from.
        superseded = []
        for stored_id in self._to_stored_ids([entry.stored.document.id for entry in entries]):
            if not owner_in_id(stored_id) and stored_id not in self._copied_stamps:
                superseded.append(stored_id)
        super().replace([self._with_id_prefix(entry) for entry in entries])
        if superseded:
            super().delete(superseded)

    def delete(self, ids: Collection[str]) -> None:
        super().delete(self._to_stored_ids(ids))

    def drop(self) -> None:
        if self.manifest():
            self.delete(self._visible_ids())

    def stamps(self) -> dict[str, DocumentStamp]:
        visible = self._visible_ids()
        stamps = super().stamps() | self._copied_stamps
        return {name: stamps[stored_id] for name, stored_id in visible.items() if stored_id in stamps}

    def documents(self, ids: Collection[str]) -> dict[str, StoredDocument]:
        documents = {}
        for stored_id, stored in super().documents(self._to_stored_ids(ids)).items():
            document_id = stored_id.removeprefix(self._id_prefix)
            documents[document_id] = _with_id(stored, document_id)
        return documents

    def vectors(self, ids: Collection[str]) -> dict[str, Vectors]:
        return super().vectors(self._to_stored_ids(ids))

    def keyword_search(self, terms: Collection[str], where: FacetFilter, k: int) -> list[Candidate]:
        return self._best_visible(partial(super().keyword_search, terms, where), k)

    def vector_search(self, vector: Vectors, where: FacetFilter, k: int) -> list[Candidate]:
        return self._best_visible(partial(super().vector_search, vector, where), k)

    def count(self, where: FacetFilter) -> int:
        visible = len(self._visible_ids())
        if not where or not visible:
            return visible
        total = super().count([])
        manifest = self.manifest()
        if visible == total or not manifest:
            return super().count(where)
        # Any vector ranks every document that passes the filter.
        any_vector = np.zeros(manifest.dimension or 1, np.float32)
        return len(self.vector_search(any_vector, where, total))

    def _best_visible(self, search: Callable[[int], list[Candidate]], k: int) -> list[Candidate]:
        """Search deeper and deeper until `k` of the results are visible, or there are no more."""
        visible = self._visible_ids()
        depth = k
        while True:
            candidates = search(depth)
            best = []
            for candidate in candidates:
                document_id = candidate.id.removeprefix(self._id_prefix)
                if visible.get(document_id) == candidate.id:
                    best.append(candidate._replace(id=document_id))
            if len(best) >= k or len(candidates) < depth:
                return best[:k]
            depth *= 8

    def _with_id_prefix(self, entry: IndexEntry) -> IndexEntry:
        return entry._replace(stored=_with_id(entry.stored, self._id_prefix + entry.stored.document.id))

    def _to_stored_ids(self, ids: Collection[str]) -> list[str]:
        visible = self._visible_ids()
        return [visible[document_id] for document_id in ids if document_id in visible]

    def _visible_ids(self) -> dict[str, str]:
        """Map each id that this reader sees to the id under which the document is stored."""
        with self._lock:
            generation = self.generation()
            if generation != self._scanned_generation:
                self._stored_ids = self._scan()
                self._scanned_generation = generation
            return self._stored_ids

    def _scan(self) -> dict[str, str]:
        visible = {}
        self._copied_stamps = {}
        for stored_id, stamp in super().stamps().items():
            if owner_in_id(stored_id):
                if self._project and stored_id.startswith(self._id_prefix):
                    visible[stored_id.removeprefix(self._id_prefix)] = stored_id
            elif self._is_unowned_document_visible(stored_id, stamp):
                visible.setdefault(stored_id, stored_id)
        return visible

    def _is_unowned_document_visible(self, stored_id: str, stamp: DocumentStamp) -> bool:
        if not self._project:
            return True
        ownership = self._project.ownership_of(stamp, lambda: SqliteStore.documents(self, [stored_id]).get(stored_id))
        if ownership == "copied":
            self._copied_stamps[stored_id] = self._project.stamp_of_local_copy(stamp)
        return ownership in self._visible_ownerships


def _with_id(stored: StoredDocument, document_id: str) -> StoredDocument:
    return stored._replace(document=replace(stored.document, id=document_id))
