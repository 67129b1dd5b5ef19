"""The store on LanceDB, in a bucket or a folder: one table for each index. Every write is one commit."""

import json
import random
import re
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pawlwork.errors import PawlError
from pawlwork.knowledge.documents import FacetFilter
from pawlwork.knowledge.stores import lance_schema as layout
from pawlwork.knowledge.stores.lance_connection import VERSION, MatchQuery, connect, explained
from pawlwork.knowledge.stores.lance_schema import Table
from pawlwork.knowledge.stores.store import Candidate, DocumentStamp, IndexEntry, Manifest, StoredDocument
from pawlwork.models.embedding.embedder import Vectors

_Result = TypeVar("_Result")

_LEAST_PROBES = 40
_ATTEMPTS = 6
_CONFLICT = re.compile(r"(?i)commit conflict|concurrent (writer|transaction)|incompatible transaction")
_OVERTAKEN = re.compile(rf"{_CONFLICT.pattern}|already exists|not found")


class _Contended(PawlError):
    pass


class LanceStore:
    def __init__(self, uri: str, index: str) -> None:
        self._uri, self._name, self.location = uri, index, f"{uri.rstrip('/')}/{index}.lance"
        self._database: Any = None
        self._birthmark: str | None = None
        self._writing = threading.Lock()  # Threads that queue are spared their conflicts.

    def _connected(self) -> Any:
        if (database := self._database) is None:
            database = self._database = connect(self._uri)
        return database

    def _find(self) -> Table | None:
        """Opened for each use, a table is at the latest version and stays there."""
        if not self._uri.startswith("s3://") and not Path(self._uri).exists():
            return None  # Connecting would make the folder.
        try:
            table = self._connected().open_table(self._name)
        except ValueError as error:
            if "was not found" in str(error):
                return None
            raise
        if not (birthmark := layout.note(table, layout.BIRTHMARK)):
            raise PawlError(f"The table at {self.location} is not Pawlwork's, and is left alone. Give another --index.")
        if (known := self._birthmark) not in (None, birthmark):
            self.close()  # The table was made again, and the library's caches go by numbers that are used again.
        self._birthmark = birthmark
        return table if known in (None, birthmark) else self._find()

    def _trying(self, act: Callable[[], _Result]) -> _Result:
        """Starts over where another process changed the schema, or removed files, under it."""
        attempt = 0
        while True:
            try:
                return act()
            except (RuntimeError, ValueError, OSError) as error:
                attempt += 1
                if attempt == _ATTEMPTS and _CONFLICT.search(str(error)):
                    raise _Contended(f"Other writers kept changing {self.location} first. Try again.") from None
                if attempt == _ATTEMPTS or not _OVERTAKEN.search(str(error)) or "NoSuchBucket" in str(error):
                    raise explained(error, self.location) from None
                time.sleep(random.uniform(0, 0.05 * 2**attempt))

    def _using(self, act: Callable[[Table], _Result]) -> _Result:
        def on_latest() -> _Result:
            if (table := self._find()) is None:
                raise PawlError(f"The index at {self.location} is gone. Run `pawl kb init`.")
            return act(table)

        return self._trying(on_latest)

    def _change(self, act: Callable[[Table], object]) -> None:
        with self._writing:
            self._using(act)

    def create(self) -> None:
        def make() -> None:
            if self._find() is None:
                if not self._uri.startswith("s3://"):
                    Path(self._uri).mkdir(parents=True, exist_ok=True, mode=0o700)
                self._connected().create_table(self._name, schema=layout.schema())

        self._trying(make)
        dimension = (self.manifest() or Manifest()).dimension  # A newer format is refused untouched.
        self._change(layout.add_term_index)
        self._change(lambda table: layout.add_vectors(table, dimension))

    def manifest(self) -> Manifest | None:
        def read() -> Any:
            return None if (table := self._find()) is None else json.loads(layout.note(table, layout.MANIFEST))

        return None if (values := self._trying(read)) is None else Manifest.read(values, self.location)

    def save_manifest(self, manifest: Manifest) -> None:
        def write(table: Table) -> None:
            layout.add_vectors(table, manifest.dimension)
            table.update_field_metadata({"path": "id", "metadata": {layout.MANIFEST: manifest.model_dump_json()}})

        self._change(write)

    def replace(self, entries: Sequence[IndexEntry]) -> None:
        latest = {entry.stored.document.id: entry for entry in entries}

        def merge(table: Table) -> None:
            if any(entry.vectors.shape[1] != layout.dimension(table) for entry in entries):
                raise PawlError(f"The index at {self.location} was made again for other vectors. Add documents again.")
            merging = table.merge_insert("key").when_matched_update_all().when_not_matched_insert_all()
            merging.when_not_matched_by_source_delete(layout.among(latest)).execute(
                layout.rows(latest.values(), table.schema)
            )

        if latest:
            self._change(merge)

    def delete(self, ids: Collection[str]) -> None:
        if ids:
            self._change(lambda table: table.delete(layout.among(ids)))

    def drop(self) -> None:
        if self.manifest():
            self._trying(lambda: self._connected().drop_table(self._name, ignore_missing=True))

    def compact(self) -> None:
        with suppress(_Contended):  # The writer that finishes last tidies for all.
            self._change(layout.compact_and_index)
            self._change(layout.remove_old_versions)

    def _select(self, condition: str, *columns: str) -> Any:
        return self._using(lambda table: table.search().where(condition).select(list(columns)).limit(None).to_arrow())

    def stamps(self) -> dict[str, DocumentStamp]:
        rows = self._select("position = 0", "id", "origin", "fingerprint").to_pylist()
        return {row["id"]: DocumentStamp(row["origin"], row["fingerprint"]) for row in rows}

    def documents(self, ids: Collection[str]) -> dict[str, StoredDocument]:
        rows = self._select(f"{layout.among(ids)} AND position = 0", "id", "body").to_pylist() if ids else []
        return {row["id"]: StoredDocument.from_json(json.loads(row["body"])) for row in rows}

    def vectors(self, ids: Collection[str]) -> dict[str, Vectors]:
        if not ids:
            return {}
        rows = self._select(layout.among(ids), "digest", "vector")
        return dict(zip(rows["digest"].to_pylist(), rows["vector"].to_numpy(), strict=True))

    def keyword_search(self, terms: Collection[str], where: FacetFilter, k: int) -> list[Candidate]:
        query = MatchQuery(" ".join(terms), "terms")  # type: ignore[call-arg]  # mypy misses its defaults.
        return self._using(lambda table: _best(table.search(query, query_type="fts"), "_score", where, k))

    def vector_search(self, vector: Vectors, where: FacetFilter, k: int) -> list[Candidate]:
        def nearest(table: Table) -> list[Candidate]:
            # With an index: go on probing until enough rows pass the filter, and score those by their whole vectors.
            search = table.search(vector, vector_column_name="vector").distance_type("cosine").refine_factor(1)
            return _best(search.maximum_nprobes(0).minimum_nprobes(_LEAST_PROBES), "_distance", where, k)

        return [each._replace(score=1 - each.score) for each in self._using(nearest)]

    def count(self, where: FacetFilter) -> int:
        return int(
            self._using(lambda table: table.count_rows(" AND ".join(["position = 0", *layout.conditions(where)])))
        )

    def health(self) -> dict[str, Any]:
        def look() -> dict[str, Any]:
            if (table := self._find()) is None:
                return {}
            is_indexed = "vector" in layout.indexed_columns(table)
            return {"chunks": table.count_rows(), "vector_search": "approximate" if is_indexed else "exact"}

        return {"status": "green", "kind": "lance", "version": VERSION} | self._trying(look)

    def close(self) -> None:
        self._database = self._birthmark = None


def _best(search: Any, score: str, where: FacetFilter, k: int) -> list[Candidate]:
    """Lance ranks chunks, so more are asked for until they are of `k` documents."""
    search, limit = search.select(["id", "position", score]), 4 * k
    if where:
        search = search.where(" AND ".join(layout.conditions(where)), prefilter=True)
    while True:
        rows, found = search.limit(limit).to_list(), dict[str, Candidate]()
        for row in sorted(rows, key=lambda row: row[score], reverse=score == "_score"):
            found.setdefault(row["id"], Candidate(row["id"], row["position"], row[score]))
        if len(found) >= k or len(rows) < limit:
            return list(found.values())[:k]
        limit *= 8
