"""The LanceDB store, in an S3 bucket or a folder. Each index is one table, and each write is one commit."""

import json
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from pawlwork.errors import PawlError
from pawlwork.knowledge.documents import FacetFilter
from pawlwork.knowledge.stores import lance_schema
from pawlwork.knowledge.stores.lance_connection import (
    LANCE_ERRORS,
    LANCE_VERSION,
    MatchQuery,
    connect,
    explain_error,
    is_commit_conflict,
    is_concurrent_change,
    is_missing_table,
)
from pawlwork.knowledge.stores.lance_schema import LanceTable
from pawlwork.knowledge.stores.store import Candidate, DocumentStamp, IndexEntry, Manifest, StoredDocument
from pawlwork.models.embedding.embedder import Vectors

_Result = TypeVar("_Result")

_MIN_PROBES = 40
_MAX_ATTEMPTS = 6
_IS_FIRST_CHUNK = "position = 0"


class _TooManyConflicts(PawlError):
    pass


class LanceStore:
    def __init__(self, uri: str, index: str) -> None:
        self.location = f"{uri.rstrip('/')}/{index}.lance"
        self.is_remote = uri.startswith("s3://")
        self._uri = uri
        self._table_name = index
        self._database: Any = None
        self._table_id: str | None = None
        self._write_lock = threading.Lock()  # Threads that take turns do not conflict with one another.

    def close(self) -> None:
        self._database = None
        self._table_id = None

    def create(self) -> None:
        self._with_retries(self._create_table)
        manifest = self.manifest() or Manifest()  # It raises for a newer format, before anything is changed.
        self._write(lance_schema.ensure_term_index)
        self._write(lambda table: lance_schema.ensure_vector_column(table, manifest.dimension))

    def _create_table(self) -> None:
        if self._find_table() is not None:
            return
        if not self.is_remote:
            Path(self._uri).mkdir(parents=True, exist_ok=True, mode=0o700)
        self._connection().create_table(self._table_name, schema=lance_schema.new_schema())

    def manifest(self) -> Manifest | None:
        def read_manifest() -> Any:
            table = self._find_table()
            if table is None:
                return None
            return json.loads(lance_schema.read_metadata(table, lance_schema.MANIFEST_KEY))

        values = self._with_retries(read_manifest)
        if values is None:
            return None
        return Manifest.parse(values, self.location)

    def save_manifest(self, manifest: Manifest) -> None:
        def save(table: LanceTable) -> None:
            lance_schema.ensure_vector_column(table, manifest.dimension)
            metadata = {lance_schema.MANIFEST_KEY: manifest.model_dump_json()}
            table.update_field_metadata({"path": "id", "metadata": metadata})

        self._write(save)

    def replace(self, entries: Sequence[IndexEntry]) -> None:
        latest_by_id = {entry.stored.document.id: entry for entry in entries}

        def merge(table: LanceTable) -> None:
            if any(entry.vectors.shape[1] != lance_schema.vector_dimension(table) for entry in entries):
                raise PawlError(f"The index at {self.location} was made again for other vectors. Add documents again.")
            upsert = table.merge_insert("key").when_matched_update_all().when_not_matched_insert_all()
            # A document that has become shorter leaves rows behind, which go in the same commit.
            upsert = upsert.when_not_matched_by_source_delete(lance_schema.id_condition(latest_by_id))
            upsert.execute(lance_schema.to_rows(latest_by_id.values(), table.schema))

        if entries:
            self._write(merge)

    def delete(self, ids: Collection[str]) -> None:
        if ids:
            self._write(lambda table: table.delete(lance_schema.id_condition(ids)))

    def clear(self) -> None:
        """It is one commit, with which an earlier write conflicts.

        After a drop, that write would succeed, and leave a version that names the deleted files.
        """
        if self.manifest():
            schema = lance_schema.new_schema()
            self._with_retries(
                lambda: self._connection().create_table(self._table_name, schema=schema, mode="overwrite")
            )
        self.create()

    def drop(self) -> None:
        if self.manifest():
            self._with_retries(lambda: self._connection().drop_table(self._table_name, ignore_missing=True))

    def compact(self) -> None:
        with suppress(_TooManyConflicts):  # The writer that finishes last compacts for all of them.
            self._write(lance_schema.compact_and_index)
            self._write(lance_schema.remove_old_versions)

    def stamps(self) -> dict[str, DocumentStamp]:
        rows = self._select(_IS_FIRST_CHUNK, ["id", "origin", "fingerprint"]).to_pylist()
        return {row["id"]: DocumentStamp(row["origin"], row["fingerprint"]) for row in rows}

    def documents(self, ids: Collection[str]) -> dict[str, StoredDocument]:
        if not ids:
            return {}
        rows = self._select(f"{lance_schema.id_condition(ids)} AND {_IS_FIRST_CHUNK}", ["id", "body"]).to_pylist()
        return {row["id"]: StoredDocument.from_json(json.loads(row["body"])) for row in rows}

    def vectors(self, ids: Collection[str]) -> dict[str, Vectors]:
        if not ids:
            return {}
        columns = self._select(lance_schema.id_condition(ids), ["digest", "vector"])
        return dict(zip(columns["digest"].to_pylist(), columns["vector"].to_numpy(), strict=True))

    def keyword_search(self, terms: Collection[str], where: FacetFilter, k: int) -> list[Candidate]:
        query = MatchQuery(" ".join(terms), "terms")  # type: ignore[call-arg]  # mypy misses its defaults.
        return self._read(lambda table: _best_documents(table.search(query, query_type="fts"), "_score", where, k))

    def vector_search(self, vector: Vectors, where: FacetFilter, k: int) -> list[Candidate]:
        def find_nearest(table: LanceTable) -> list[Candidate]:
            search = table.search(vector, vector_column_name="vector").distance_type("cosine")
            # With an index, keep probing until enough rows pass the filter, and score those by their full vectors.
            search = search.refine_factor(1).maximum_nprobes(0).minimum_nprobes(_MIN_PROBES)
            return _best_documents(search, "_distance", where, k)

        by_distance = self._read(find_nearest)
        return [candidate._replace(score=1 - candidate.score) for candidate in by_distance]

    def count(self, where: FacetFilter) -> int:
        condition = " AND ".join([_IS_FIRST_CHUNK, *lance_schema.facet_conditions(where)])
        return int(self._read(lambda table: table.count_rows(condition)))

    def health(self) -> dict[str, Any]:
        return {"status": "green", "kind": "lance", "version": LANCE_VERSION} | self._with_retries(self._table_health)

    def _table_health(self) -> dict[str, Any]:
        table = self._find_table()
        if table is None:
            return {}
        has_vector_index = "vector" in lance_schema.indexed_columns(table)
        return {"chunks": table.count_rows(), "vector_search": "approximate" if has_vector_index else "exact"}

    def _select(self, condition: str, columns: list[str]) -> Any:
        return self._read(lambda table: table.search().where(condition).select(columns).limit(None).to_arrow())

    def _write(self, action: Callable[[LanceTable], object]) -> None:
        with self._write_lock:
            self._with_retries(lambda: action(self._require_table()))

    def _read(self, action: Callable[[LanceTable], _Result]) -> _Result:
        return self._with_retries(lambda: action(self._require_table()))

    def _with_retries(self, action: Callable[[], _Result]) -> _Result:
        """Start over if another process committed first, changed the schema, or removed files that were in use."""
        retrying = Retrying(
            retry=retry_if_exception(is_concurrent_change),
            stop=stop_after_attempt(_MAX_ATTEMPTS),
            wait=wait_random_exponential(multiplier=0.1),
            reraise=True,
        )
        try:
            return retrying(action)
        except LANCE_ERRORS as error:
            if is_commit_conflict(error):
                raise _TooManyConflicts(f"Other writers kept changing {self.location} first. Try again.") from None
            raise explain_error(error, self.location) from None

    def _require_table(self) -> LanceTable:
        table = self._find_table()
        if table is None:
            raise PawlError(f"The index at {self.location} is gone. Run `pawl kb init`.")
        return table

    def _find_table(self) -> LanceTable | None:
        """A table stays at the version that was the latest when it was opened, so open it anew for each use."""
        if not self.is_remote and not Path(self._uri).exists():
            return None  # Connecting would create the folder.
        try:
            table = self._connection().open_table(self._table_name)
        except ValueError as error:
            if is_missing_table(error):
                return None
            raise

        table_id = lance_schema.read_metadata(table, lance_schema.TABLE_ID_KEY)
        if not table_id:
            raise PawlError(f"The table at {self.location} is not Pawlwork's, and is left alone. Give another --index.")
        was_recreated = self._table_id not in (None, table_id)
        self._table_id = table_id
        if was_recreated:
            # LanceDB's caches are keyed by version numbers, which the new table uses again.
            self._database = None
            return self._find_table()
        return table

    def _connection(self) -> Any:
        database = self._database  # Another thread may reset the attribute at any time.
        if database is None:
            database = connect(self._uri)
            self._database = database
        return database


def _best_documents(search: Any, score_column: str, where: FacetFilter, k: int) -> list[Candidate]:
    """Lance ranks chunks, so ask for more and more of them until they cover `k` documents."""
    search = search.select(["id", "position", score_column])
    if where:
        search = search.where(" AND ".join(lance_schema.facet_conditions(where)), prefilter=True)
    is_higher_better = score_column == "_score"
    limit = 4 * k
    while True:
        rows = search.limit(limit).to_list()
        best_by_id: dict[str, Candidate] = {}
        for row in sorted(rows, key=lambda row: row[score_column], reverse=is_higher_better):
            best_by_id.setdefault(row["id"], Candidate(row["id"], row["position"], row[score_column]))
        if len(best_by_id) >= k or len(rows) < limit:
            return list(best_by_id.values())[:k]
        limit *= 8
