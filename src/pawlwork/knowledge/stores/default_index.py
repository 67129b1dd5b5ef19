"""The local index `default`, as one project sees it.

Every project once shared it, so it may hold the documents of several. A project that has documents here goes on using
it. What that project writes is stored under an id that starts with its name, which no other reader sees.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pawlwork.knowledge.documents import FacetFilter
from pawlwork.knowledge.stores.ownership import PROJECT_INDEX, IndexOwner, Ownership
from pawlwork.knowledge.stores.sqlite import SqliteStore
from pawlwork.knowledge.stores.store import Candidate, DocumentStamp, IndexEntry, StoredDocument
from pawlwork.models.embedding.embedder import Vectors

_OWNED = re.compile(rf"({PROJECT_INDEX.pattern}):")


def owner_of(stored_id: str) -> str | None:
    match = _OWNED.match(stored_id)
    return match[1] if match else None


class DefaultIndex(SqliteStore):
    def __init__(self, file: Path, project: IndexOwner | None, standings: Collection[Ownership] = ()) -> None:
        """Of the documents that have no owner, a project sees those of these standings. Without one, all are seen."""
        super().__init__(file)
        self._project = project
        self._standings = standings
        self._prefix = f"{project.index}:" if project else ""
        self._seen_at: str | None = None
        self._stored_ids: dict[str, str] = {}
        self._copies: dict[str, DocumentStamp] = {}

    def _visible(self) -> dict[str, str]:
        """For each id that this reader sees, the id under which it is stored."""
        with self._lock:
            generation = self.generation()
            if generation != self._seen_at:
                self._stored_ids = self._look()
                self._seen_at = generation
            return self._stored_ids

    def _look(self) -> dict[str, str]:
        visible = {}
        self._copies = {}
        for name, stamp in super().stamps().items():
            if owner_of(name):
                if self._project and name.startswith(self._prefix):
                    visible[name.removeprefix(self._prefix)] = name
            elif self._is_seen(name, stamp):
                visible.setdefault(name, name)
        return visible

    def _is_seen(self, name: str, stamp: DocumentStamp) -> bool:
        if not self._project:
            return True
        standing = self._project.standing_of(stamp, lambda: SqliteStore.documents(self, [name]).get(name))
        if standing == "copied":
            self._copies[name] = self._project.as_copied(stamp)
        return standing in self._standings

    def _stored(self, ids: Collection[str]) -> list[str]:
        visible = self._visible()
        return [visible[name] for name in ids if name in visible]

    def replace(self, entries: Sequence[IndexEntry]) -> None:
        if not self._project:
            super().replace(entries)
            return
        earlier = self._stored([entry.stored.document.id for entry in entries])
        # The project that this one was copied from keeps its documents.
        superseded = [name for name in earlier if not owner_of(name) and name not in self._copies]
        super().replace([entry._replace(stored=self._with_owner(entry.stored)) for entry in entries])
        if superseded:
            super().delete(superseded)

    def _with_owner(self, stored: StoredDocument) -> StoredDocument:
        return stored._replace(document=replace(stored.document, id=self._prefix + stored.document.id))

    def delete(self, ids: Collection[str]) -> None:
        super().delete(self._stored(ids))

    def drop(self) -> None:
        if self.manifest():
            self.delete(self._visible())

    def stamps(self) -> dict[str, DocumentStamp]:
        visible = self._visible()
        stamps = super().stamps() | self._copies
        return {name: stamps[stored_id] for name, stored_id in visible.items() if stored_id in stamps}

    def documents(self, ids: Collection[str]) -> dict[str, StoredDocument]:
        found = {}
        for stored_id, stored in super().documents(self._stored(ids)).items():
            name = stored_id.removeprefix(self._prefix)
            found[name] = stored._replace(document=replace(stored.document, id=name))
        return found

    def vectors(self, ids: Collection[str]) -> dict[str, Vectors]:
        return super().vectors(self._stored(ids))

    def keyword_search(self, terms: Collection[str], where: FacetFilter, k: int) -> list[Candidate]:
        return self._best(lambda depth: SqliteStore.keyword_search(self, terms, where, depth), k)

    def vector_search(self, vector: Vectors, where: FacetFilter, k: int) -> list[Candidate]:
        return self._best(lambda depth: SqliteStore.vector_search(self, vector, where, depth), k)

    def _best(self, search: Callable[[int], list[Candidate]], k: int) -> list[Candidate]:
        """Asks for more until `k` of them are this reader's."""
        visible = self._visible()
        depth = k
        while True:
            candidates = search(depth)
            found = []
            for candidate in candidates:
                name = candidate.id.removeprefix(self._prefix)
                if visible.get(name) == candidate.id:
                    found.append(candidate._replace(id=name))
            if len(found) >= k or len(candidates) < depth:
                return found[:k]
            depth *= 8

    def count(self, where: FacetFilter) -> int:
        visible = len(self._visible())
        if not where or not visible:
            return visible
        total = super().count([])
        manifest = self.manifest()
        if visible == total or not manifest:
            return super().count(where)
        return len(self.vector_search(np.zeros(manifest.dimension or 1, np.float32), where, total))
