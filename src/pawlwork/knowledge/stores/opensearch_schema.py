"""How a document is laid out in OpenSearch, and the queries that find it there."""

import base64
import json
from collections.abc import Collection
from copy import deepcopy
from typing import Any

import numpy as np

from pawlwork.knowledge.documents import MAX_DOCUMENT_CHARACTERS, Chunk, FacetFilter
from pawlwork.knowledge.stores.store import IndexEntry, StoredDocument
from pawlwork.models.embedding.embedder import Vectors

JsonObject = dict[str, Any]

# The default limit is 10,000 chunks for a document.
INDEX_LIMITS: JsonObject = {"mapping.nested_objects.limit": MAX_DOCUMENT_CHARACTERS}
# These are also stored apart from the source, so that reading a document does not parse its vectors.
STORED_FIELDS = "title,text,details"
_MIN_NEIGHBOURS = 100  # The HNSW graph is searched only as widely as the number of neighbours that is asked for.
# Doc values sort a list of numbers, so without the k-NN plugin a vector is kept as bytes. A score must not be negative.
_COSINE_SCRIPT = """
    BytesRef packed = doc['chunks.vector'].value; byte[] bytes = packed.bytes; int at = packed.offset;
    List query = params.vector; double sum = 0;
    for (int n = 0; n < query.size(); n++) {
        int bits = (bytes[at++] & 255) | (bytes[at++] & 255) << 8 | (bytes[at++] & 255) << 16 | bytes[at++] << 24;
        sum += Float.intBitsToFloat(bits) * (double) query.get(n);
    }
    return Math.max(0, (1 + sum) / 2);
"""
_ASSEMBLE_CHUNKS_SCRIPT = """
    Iterator embeddings = ctx.embeddings.iterator();
    List chunks = [];
    for (int position = 0; position < ctx.chunks.size(); position++) {
        Map chunk = ctx.chunks[Integer.toString(position)];
        if (chunk.vector == null) { chunk.vector = embeddings.next().knn; }
        chunks.add(chunk);
    }
    ctx.chunks = chunks;
    ctx.remove('texts');
    ctx.remove('embeddings');
"""


def build_mapping(manifest: JsonObject, has_knn: bool, dimension: int | None) -> JsonObject:
    chunk_fields: JsonObject = {"terms": {"type": "text", "analyzer": "whitespace", "index_options": "freqs"}}
    if not has_knn:
        chunk_fields["vector"] = {"type": "binary", "doc_values": True}
    elif dimension:
        method = {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}
        chunk_fields["vector"] = {"type": "knn_vector", "dimension": dimension, "method": method}
    fields = {
        "id": {"type": "keyword"},
        "origin": {"type": "keyword"},
        "fingerprint": {"type": "keyword"},
        "facets": {"type": "keyword"},
        "title": {"type": "text", "store": True},
        "text": {"type": "text", "store": True},
        "details": {"type": "text", "store": True, "index": False},  # JSON as text, since metadata can have any shape.
        "chunks": {"type": "nested", "properties": chunk_fields},
    }
    return {"dynamic": "strict", "_meta": {"pawlwork": manifest}, "properties": fields}


def to_source(entry: IndexEntry, has_knn: bool) -> JsonObject:
    document = entry.stored.document
    details = entry.stored.as_json()
    del details["document"]["title"]
    del details["document"]["text"]

    if has_knn:
        vectors = _rounded(entry.vectors)
    else:
        vectors = [base64.b64encode(row.tobytes()).decode() for row in entry.vectors.astype("<f4")]
    chunks = []
    for terms, vector in zip(entry.terms, vectors, strict=True):
        chunks.append({"terms": " ".join(terms), "vector": vector})

    return {
        "id": document.id,
        "origin": document.origin,
        "fingerprint": document.fingerprint,
        "facets": entry.facets,
        "title": document.title,
        "text": document.text,
        "details": json.dumps(details, ensure_ascii=False),
        "chunks": chunks,
    }


def to_pipeline_source(entry: IndexEntry) -> JsonObject:
    """Return what `ingest_processors` turn into the document's source.

    The chunks are keyed by position, because `text_embedding` in 2.19.1 keeps only one field of each object in a list.
    """
    source = to_source(entry, has_knn=True)
    texts = []
    for position, text in sorted(entry.texts_to_embed.items()):
        del source["chunks"][position]["vector"]
        texts.append(text.strip() or "-")  # It refuses a blank text.
    return source | {"chunks": dict(enumerate(source["chunks"])), "texts": texts}


def ingest_processors(model_id: str) -> list[JsonObject]:
    embedding = {"model_id": model_id, "field_map": {"texts": "embeddings"}}
    return [{"text_embedding": embedding}, {"script": {"source": _ASSEMBLE_CHUNKS_SCRIPT}}]


def document_from_fields(fields: JsonObject) -> StoredDocument:
    """OpenSearch returns each of `STORED_FIELDS` as a list of one value."""
    details = json.loads(fields["details"][0])
    details["document"]["title"] = fields["title"][0]
    details["document"]["text"] = fields["text"][0]
    return StoredDocument.from_json(details)


def vectors_from_source(source: JsonObject) -> dict[str, Vectors]:
    chunks = [Chunk(*fields) for fields in json.loads(source["details"])["chunks"]]
    vectors = {}
    for chunk, nested in zip(chunks, source["chunks"], strict=True):
        vector = nested["vector"]
        if isinstance(vector, str):
            vectors[chunk.digest] = np.frombuffer(base64.b64decode(vector), "<f4")
        else:
            vectors[chunk.digest] = np.array(vector, "<f4")
    return vectors


def filter_query(where: FacetFilter) -> JsonObject:
    return {"bool": {"filter": _filter_clauses(where)}}


def keyword_query(terms: Collection[str], where: FacetFilter) -> JsonObject:
    return _score_by_best_chunk({"match": {"chunks.terms": " ".join(terms)}}, where)


def vector_query(vector: Vectors, where: FacetFilter, k: int, has_knn: bool) -> JsonObject:
    """With the k-NN plugin and without it, a score is (1 + cosine) / 2."""
    if not has_knn:
        script = {"source": _COSINE_SCRIPT, "params": {"vector": _rounded(vector)}}
        return _score_by_best_chunk({"script_score": {"query": {"match_all": {}}, "script": script}}, where)
    nearest = {"vector": _rounded(vector), "k": max(k, _MIN_NEIGHBOURS)}
    if where:
        nearest["filter"] = filter_query(where)  # Here it applies before the neighbours are chosen.
    return _score_by_best_chunk({"knn": {"chunks.vector": nearest}}, [])


def hybrid_query(*queries: JsonObject) -> JsonObject:
    """Combine a keyword and a vector query. In OpenSearch 2, a hybrid query cannot tell which chunks matched."""
    parts = deepcopy(queries)
    for part in parts:
        del part["bool"]["must"]["nested"]["inner_hits"]
    return {"hybrid": {"queries": parts}}


def _score_by_best_chunk(chunk_query: JsonObject, where: FacetFilter) -> JsonObject:
    nested = {"path": "chunks", "query": chunk_query, "score_mode": "max", "inner_hits": {"size": 1, "_source": False}}
    return {"bool": {"must": {"nested": nested}, "filter": _filter_clauses(where)}}


def _filter_clauses(where: FacetFilter) -> list[JsonObject]:
    return [{"terms": {"facets": group}} for group in where]


def _rounded(vectors: Vectors) -> Any:
    """Sending all 17 digits would double the size of a request."""
    return vectors.astype(float).round(7).tolist()
