"""How documents are laid out in a Lance table: one row for each chunk, and the document itself in its first row.

Any two writes of one document both change that first row, so Lance sees the conflict and one of them is repeated.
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

LanceTable = Any  # LanceDB has no type information.

# Both are kept in the metadata of the column `id`.
MANIFEST_KEY = "pawlwork:manifest"
TABLE_ID_KEY = "pawlwork:birthmark"  # A random value that tells a table from an earlier one of the same name.

_MIN_ROWS_FOR_VECTOR_INDEX = 100_000
_MAX_READ_DURATION = timedelta(hours=1)
_CLOCK_SLACK = timedelta(minutes=1)
_KEEP_ALL_VERSIONS = timedelta(days=36_500)


def new_schema() -> pa.Schema:
    """The vector column is added later, once the embedder's dimension is known."""
    metadata = {MANIFEST_KEY: Manifest().model_dump_json(), TABLE_ID_KEY: secrets.token_hex(8)}
    return pa.schema(
        [
            # Without a primary key, two writers that insert the same row would both succeed.
            pa.field("key", pa.string(), nullable=False, metadata={"lance-schema:unenforced-primary-key": "true"}),
            pa.field("id", pa.string(), metadata=metadata),
            pa.field("position", pa.int32()),
            pa.field("facets", pa.list_(pa.string())),
            pa.field("terms", pa.string()),
            pa.field("digest", pa.string()),
            pa.field("origin", pa.string()),
            pa.field("fingerprint", pa.string()),
            pa.field("body", pa.large_string()),
        ]
    )


def read_metadata(table: LanceTable, key: str) -> str:
    """Return "" if the table has no such metadata."""
    if "id" not in table.schema.names:
        return ""
    metadata = table.schema.field("id").metadata or {}
    return str(metadata.get(key.encode(), b"").decode())


def vector_dimension(table: LanceTable) -> int | None:
    if "vector" not in table.schema.names:
        return None
    return int(table.schema.field("vector").type.list_size)


def ensure_vector_column(table: LanceTable, dimension: int | None) -> None:
    if not dimension:
        return
    current = vector_dimension(table)
    if not current:
        table.add_columns(pa.field("vector", pa.list_(pa.float32(), dimension)))
    elif current != dimension:
        raise PawlError(f"The index has vectors of {current} dimensions, not {dimension}. Run `pawl kb reembed`.")


def to_rows(entries: Collection[IndexEntry], schema: pa.Schema) -> pa.Table:
    rows = []
    for entry in entries:
        document = entry.stored.document
        for position, (chunk, terms) in enumerate(zip(entry.stored.chunks, entry.terms, strict=True)):
            row = {
                "key": f"{position} {document.id}",
                "id": document.id,
                "position": position,
                "facets": entry.facets,
                "terms": " ".join(terms),
                "digest": chunk.digest,
            }
            if position == 0:
                row["origin"] = document.origin
                row["fingerprint"] = document.fingerprint
                row["body"] = json.dumps(entry.stored.as_json(), ensure_ascii=False)
            rows.append(row)

    vectors = np.concatenate([entry.vectors for entry in entries], dtype="<f4")
    vector_column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    vector_position = schema.get_field_index("vector")
    without_vectors = pa.Table.from_pylist(rows, schema.remove(vector_position))
    return without_vectors.add_column(vector_position, schema.field(vector_position), vector_column)


def id_condition(ids: Iterable[str]) -> str:
    return f"id IN ({_sql_literals(ids)})"


def facet_conditions(where: FacetFilter) -> list[str]:
    conditions = []
    for group in where:
        conditions.append(f"array_has_any(facets, [{_sql_literals(group)}])" if group else "false")
    return conditions


def _sql_literals(texts: Iterable[str]) -> str:
    literals = []
    for text in texts:
        escaped = replace_surrogates(text).replace("'", "''")
        literals.append(f"'{escaped}'")
    return ", ".join(literals)


def indexed_columns(table: LanceTable) -> set[str]:
    columns = set()
    for index in table.list_indices():
        columns.update(index.columns)
    return columns


def ensure_term_index(table: LanceTable) -> None:
    """The terms are already normalized, so Lance must take them exactly as they are."""
    if "terms" in indexed_columns(table):
        return
    config = FTS(
        base_tokenizer="whitespace",
        max_token_length=None,
        lower_case=False,
        stem=False,
        remove_stop_words=False,
        ascii_folding=False,
    )
    table.create_index("terms", config=config)


def compact_and_index(table: LanceTable) -> None:
    ensure_term_index(table)
    table.optimize(cleanup_older_than=_KEEP_ALL_VERSIONS)
    configs: dict[str, Any] = {"id": BTree(), "facets": LabelList()}
    if table.count_rows() >= _MIN_ROWS_FOR_VECTOR_INDEX:
        configs["vector"] = IvfSq(distance_type="cosine")
    for column in configs.keys() - indexed_columns(table):
        table.create_index(column, config=configs[column])


def remove_old_versions(table: LanceTable) -> None:
    """Keep the newest of the old versions too.

    Lance goes by when a version was created, but a reader may have opened it at any time while it was the latest.
    """
    now = datetime.now(UTC)
    ages = [now - version["timestamp"].astimezone(UTC) for version in table.list_versions()]
    old_ages = [age for age in ages if age > _MAX_READ_DURATION]
    if len(old_ages) > 1:
        table.optimize(cleanup_older_than=min(old_ages) + _CLOCK_SLACK)
