"""How a document lies in OpenSearch, and the queries that find it there."""

import base64
import json
from collections.abc import Collection
from typing import Any

import numpy as np

from pawlwork.knowledge.documents import MAX_DOCUMENT_CHARACTERS, FacetFilter
from pawlwork.knowledge.stores.store import IndexEntry, StoredDocument
from pawlwork.models.embedding.embedder import Vectors

Json = dict[str, Any]

LIMITS: Json = {"mapping.nested_objects.limit": MAX_DOCUMENT_CHARACTERS}  # The default is 10,000 chunks.
# These are kept apart from the source too, so that reading a document does not parse its vectors.
STORED_FIELDS = "title,text,details"
_LEAST_NEIGHBOURS = 100  # The graph is searched as widely as the neighbours asked for.
# Doc values sort a list of numbers, so without the plugin a vector is kept as bytes. Scores may not be negative.
_COSINE_SCRIPT = """
    BytesRef packed = doc['chunks.vector'].value; byte[] bytes = packed.bytes; int at = packed.offset;
    List query = params.vector; double sum = 0;
    for (int n = 0; n < query.size(); n++) {
        int bits = (bytes[at++] & 255) | (bytes[at++] & 255) << 8 | (bytes[at++] & 255) << 16 | bytes[at++] << 24;
        sum += Float.intBitsToFloat(bits) * (double) query.get(n);
    }
    return Math.max(0, (1 + sum) / 2);
"""


def mapping(manifest: Json, has_knn: bool, dimension: int | None) -> Json:
    chunk: Json = {"terms": {"type": "text", "analyzer": "whitespace", "index_options": "freqs"}}
    if not has_knn:
        chunk["vector"] = {"type": "binary", "doc_values": True}
    elif dimension:
        method = {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}
        chunk["vector"] = {"type": "knn_vector", "dimension": dimension, "method": method}
    properties = {
        **{name: {"type": "keyword"} for name in ("id", "origin", "fingerprint", "facets")},
        **{name: {"type": "text", "store": True} for name in ("title", "text")},
        "details": {"type": "text", "store": True, "index": False},  # JSON as text: metadata may have any shape.
        "chunks": {"type": "nested", "properties": chunk},
    }
    return {"dynamic": "strict", "_meta": {"pawlwork": manifest}, "properties": properties}


def source_of(entry: IndexEntry, has_knn: bool) -> Json:
    document, details = entry.stored.document, entry.stored.as_json()
    shown = {name: details["document"].pop(name) for name in ("title", "text")}
    packed = (base64.b64encode(row.tobytes()).decode() for row in entry.vectors.astype("<f4"))
    vectors = _short(entry.vectors) if has_knn else packed
    return {
        "id": document.id,
        "origin": document.origin,
        "fingerprint": document.fingerprint,
        "facets": entry.facets,
        **shown,
        "details": json.dumps(details, ensure_ascii=False),
        "chunks": [{"terms": " ".join(terms), "vector": row} for terms, row in zip(entry.terms, vectors, strict=True)],
    }


def stored_from(title: str, text: str, details: str) -> StoredDocument:
    value = json.loads(details)
    value["document"] |= {"title": title, "text": text}
    return StoredDocument.from_json(value)


def vectors_from(source: Json) -> dict[str, Vectors]:
    chunks = stored_from("", "", source["details"]).chunks
    rows = (each["vector"] for each in source["chunks"])
    return {
        chunk.digest: np.frombuffer(base64.b64decode(row), "<f4") if isinstance(row, str) else np.array(row, "<f4")
        for chunk, row in zip(chunks, rows, strict=True)
    }


def passing(where: FacetFilter) -> Json:
    return {"bool": {"filter": [{"terms": {"facets": group}} for group in where]}}


def keyword_query(terms: Collection[str], where: FacetFilter) -> Json:
    return _by_best_chunk({"match": {"chunks.terms": " ".join(terms)}}, where)


def vector_query(vector: Vectors, where: FacetFilter, k: int, has_knn: bool) -> Json:
    """Either way, a score is (1 + cosine) / 2."""
    if not has_knn:
        script = {"source": _COSINE_SCRIPT, "params": {"vector": _short(vector)}}
        return _by_best_chunk({"script_score": {"query": {"match_all": {}}, "script": script}}, where)
    nearest = {"vector": _short(vector), "k": max(k, _LEAST_NEIGHBOURS)} | ({"filter": passing(where)} if where else {})
    return _by_best_chunk({"knn": {"chunks.vector": nearest}}, [])


def _by_best_chunk(query: Json, where: FacetFilter) -> Json:
    nested = {"path": "chunks", "query": query, "score_mode": "max", "inner_hits": {"size": 1, "_source": False}}
    return {"bool": {"must": {"nested": nested}, **passing(where)["bool"]}}


def _short(vectors: Vectors) -> Any:
    """All 17 digits would double the size of a request."""
    return vectors.astype(float).round(7).tolist()
