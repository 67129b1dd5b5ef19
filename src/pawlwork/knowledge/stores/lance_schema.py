"""How documents lie in a Lance table: a row for each chunk, of which the first also holds the document.

Any two writes of one document both touch that row, so Lance sees their conflict and runs one of them again.
"""

import json
import secrets
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from pawlwork.errors import PawlError
from pawlwork.knowledge.documents import FacetFilter
from pawlwork.knowledge.stores.lance_connection import FTS, BTree, IvfSq, LabelList
from pawlwork.knowledge.stores.store import IndexEntry, Manifest
from pawlwork.text import replace_surrogates

Table = Any

# Notes on the column `id`. The birthmark tells a table from an earlier one of the same name.
MANIFEST, BIRTHMARK = "pawlwork:manifest", "pawlwork:birthmark"
_VECTOR_INDEX_FROM_ROWS = 100_000
_LONGEST_READ = timedelta(hours=1)
_CLOCK_SLACK = timedelta(minutes=1)


def schema() -> pa.Schema:
    notes = {MANIFEST: Manifest().model_dump_json(), BIRTHMARK: secrets.token_hex(8)}
    return pa.schema(
        [
            # Without a primary key, two writers that insert the same row both succeed.
            pa.field("key", pa.string(), nullable=False, metadata={"lance-schema:unenforced-primary-key": "true"}),
            pa.field("id", pa.string(), metadata=notes),
            pa.field("position", pa.int32()),
            pa.field("facets", pa.list_(pa.string())),
            *(pa.field(name, pa.string()) for name in ("terms", "digest", "origin", "fingerprint")),
            pa.field("body", pa.large_string()),
        ]
    )


def note(table: Table, name: str) -> str:
    notes = table.schema.field("id").metadata if "id" in table.schema.names else None
    return str((notes or {}).get(name.encode(), b"").decode())


def dimension(table: Table) -> int | None:
    return table.schema.field("vector").type.list_size if "vector" in table.schema.names else None


def add_vectors(table: Table, size: int | None) -> None:
    if size and not dimension(table):
        table.add_columns(pa.field("vector", pa.list_(pa.float32(), size)))
    elif size and size != dimension(table):
        raise PawlError(f"The index has vectors of {dimension(table)} dimensions, not {size}. Run `pawl kb reembed`.")


def rows(entries: Collection[IndexEntry], schema: pa.Schema) -> pa.Table:
    found = []
    for entry in entries:
        document, body = entry.stored.document, json.dumps(entry.stored.as_json(), ensure_ascii=False)
        first = {"origin": document.origin, "fingerprint": document.fingerprint, "body": body}
        for position, (chunk, terms) in enumerate(zip(entry.stored.chunks, entry.terms, strict=True)):
            row = {"key": f"{position} {document.id}", "id": document.id, "position": position, "facets": entry.facets}
            found.append(row | {"terms": " ".join(terms), "digest": chunk.digest} | ({} if position else first))
    vectors, place = np.concatenate([entry.vectors for entry in entries], dtype="<f4"), schema.get_field_index("vector")
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    return pa.Table.from_pylist(found, schema.remove(place)).add_column(place, schema.field(place), column)


def among(ids: Iterable[str]) -> str:
    return f"id IN ({_literals(ids)})"


def conditions(where: FacetFilter) -> list[str]:
    return [f"array_has_any(facets, [{_literals(group)}])" if group else "false" for group in where]


def _literals(texts: Iterable[str]) -> str:
    return ", ".join("'" + replace_surrogates(text).replace("'", "''") + "'" for text in texts)


def indexed_columns(table: Table) -> set[str]:
    return {column for index in table.list_indices() for column in index.columns}


def add_term_index(table: Table) -> None:
    if "terms" not in indexed_columns(table):
        unchanged: dict[str, Any] = dict.fromkeys(("lower_case", "stem", "remove_stop_words", "ascii_folding"), False)
        table.create_index("terms", config=FTS(base_tokenizer="whitespace", max_token_length=None, **unchanged))


def compact_and_index(table: Table) -> None:
    add_term_index(table)
    table.optimize(cleanup_older_than=timedelta(days=36_500))
    wanted: dict[str, Any] = {"id": BTree(), "facets": LabelList()}
    if table.count_rows() >= _VECTOR_INDEX_FROM_ROWS:
        wanted["vector"] = IvfSq(distance_type="cosine")
    for column in wanted.keys() - indexed_columns(table):
        table.create_index(column, config=wanted[column])


def remove_old_versions(table: Table) -> None:
    """Lance goes by when a version was made, but a reader may have opened it for as long as it was the latest."""
    now = datetime.now(UTC)
    ages = [now - version["timestamp"].astimezone(UTC) for version in table.list_versions()]
    if len(old := [age for age in ages if age > _LONGEST_READ]) > 1:
        table.optimize(cleanup_older_than=min(old) + _CLOCK_SLACK)
