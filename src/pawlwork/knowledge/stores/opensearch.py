"""The OpenSearch store. A document's chunks are nested inside it, so they are all replaced in one write."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from pawlwork.errors import PawlError
from pawlwork.knowledge.documents import FacetFilter
from pawlwork.knowledge.stores import opensearch_schema
from pawlwork.knowledge.stores.opensearch_answers import OpenSearchModel
from pawlwork.knowledge.stores.opensearch_embedder import HYBRID_PIPELINE, OpenSearchEmbedder, ingest_pipeline_name
from pawlwork.knowledge.stores.opensearch_schema import JsonObject
from pawlwork.knowledge.stores.opensearch_transport import OpenSearchError, OpenSearchTransport, encode_json
from pawlwork.knowledge.stores.store import Candidate, DocumentStamp, IndexEntry, Manifest, StoredDocument
from pawlwork.models.embedding.embedder import Vectors

_STAMPS_PER_PAGE = 5000
_DOCUMENTS_PER_REQUEST = 200
_MAX_ID_BYTES = 512


class _IndexInfo(NamedTuple):
    manifest: JsonObject
    has_knn: bool  # This is fixed when the index is created.


class OpenSearchStore:
    is_remote = True

    def __init__(self, url: str, index: str) -> None:
        self._transport = OpenSearchTransport(url)
        self._name = index
        # The alias is deleted along with the index. No `--index` name has a dot, so it cannot clash with one.
        self._write_alias = f"{index}.write"
        self.location = f"{self._transport.location}/{index}"

    def close(self) -> None:
        self._transport.close()

    def create(self) -> None:
        # Trying the k-NN plugin's setting takes fewer permissions than listing the plugins.
        if not self._find_index() and (self._try_create(has_knn=True) or self._try_create(has_knn=False)):
            return
        # The index exists, so restore whatever it has lost.
        index = self._require_index()
        dimension = Manifest.parse(index.manifest, self.location).dimension
        mapping = opensearch_schema.build_mapping(index.manifest, index.has_knn, dimension)
        del mapping["_meta"]  # Another process may be saving its part of the manifest.
        self._request("PUT", "/_mapping", mapping)
        self._request("PUT", "/_settings", opensearch_schema.INDEX_LIMITS)
        self._request("PUT", f"/_alias/{self._write_alias}")

    def _try_create(self, has_knn: bool) -> bool:
        """Return False if the index already exists, or if the cluster lacks the k-NN plugin."""
        settings = opensearch_schema.INDEX_LIMITS | {"auto_expand_replicas": "0-1"}
        if has_knn:
            settings["knn"] = True
        mapping = opensearch_schema.build_mapping(Manifest().model_dump(), has_knn, None)
        try:
            self._request("PUT", "", {"settings": settings, "mappings": mapping, "aliases": {self._write_alias: {}}})
        except OpenSearchError as error:
            if error.kind == "resource_already_exists_exception" or error.lacks_knn_plugin:
                return False
            raise
        return True

    def manifest(self) -> Manifest | None:
        index = self._find_index()
        if not index:
            return None
        return Manifest.parse(index.manifest, self.location)

    def save_manifest(self, manifest: Manifest) -> None:
        has_knn = self._require_index().has_knn
        mapping = opensearch_schema.build_mapping(manifest.model_dump(), has_knn, manifest.dimension)
        self._request("PUT", "/_mapping", mapping)

    def replace(self, entries: Sequence[IndexEntry]) -> None:
        index = self._require_index()
        if any(entry.vectors.shape[1] != index.manifest.get("dimension") for entry in entries):
            raise PawlError(f"The index at {self.location} was made again for other vectors. Add the documents again.")
        # A retry may change the order of the actions, so send only the last entry for each id.
        latest_by_id = {entry.stored.document.id: entry for entry in entries}
        actions = (_index_action(entry, index) for entry in latest_by_id.values())
        self._transport.bulk(self._write_alias, actions)

    def delete(self, ids: Collection[str]) -> None:
        actions = [encode_json({"delete": {"_id": document_id}}) + b"\n" for document_id in _valid_ids(ids)]
        self._transport.bulk(self._write_alias, actions)

    def clear(self) -> None:
        self.drop()
        self.create()

    def drop(self) -> None:
        if self.manifest():
            self._request("DELETE", ignore_unavailable="true")

    def compact(self) -> None:
        """Lucene merges its segments by itself."""

    def stamps(self) -> dict[str, DocumentStamp]:
        stamps = {}
        query: JsonObject = {"size": _STAMPS_PER_PAGE, "sort": "id", "docvalue_fields": ["id", "origin", "fingerprint"]}
        while True:
            hits = self._search(query)["hits"]
            for hit in hits:
                fields = hit["fields"]
                stamps[fields["id"][0]] = DocumentStamp(fields["origin"][0], fields["fingerprint"][0])
            if len(hits) < _STAMPS_PER_PAGE:
                return stamps
            query["search_after"] = hits[-1]["sort"]

    def documents(self, ids: Collection[str]) -> dict[str, StoredDocument]:
        documents = {}
        for result in self._get_many(ids, stored_fields=opensearch_schema.STORED_FIELDS, _source="false"):
            documents[result["_id"]] = opensearch_schema.document_from_fields(result["fields"])
        return documents

    def vectors(self, ids: Collection[str]) -> dict[str, Vectors]:
        vectors = {}
        for result in self._get_many(ids):
            vectors.update(opensearch_schema.vectors_from_source(result["_source"]))
        return vectors

    def keyword_search(self, terms: Collection[str], where: FacetFilter, k: int) -> list[Candidate]:
        return self._best_documents(opensearch_schema.keyword_query(terms, where), k)

    def vector_search(self, vector: Vectors, where: FacetFilter, k: int) -> list[Candidate]:
        query = opensearch_schema.vector_query(vector, where, k, self._require_index().has_knn)
        # The cluster's score is (1 + cosine) / 2.
        return [candidate._replace(score=2 * candidate.score - 1) for candidate in self._best_documents(query, k)]

    def count(self, where: FacetFilter) -> int:
        result = self._search({"size": 0, "query": opensearch_schema.filter_query(where)}, counts_all=True)
        return int(result["total"]["value"])

    def health(self) -> dict[str, Any]:
        cluster = self._transport.request("GET", "/_cluster/health")
        facts = {
            "status": cluster["status"],
            "kind": "opensearch",
            "version": self._transport.version,
            "cluster": cluster["cluster_name"],
            "nodes": cluster["number_of_nodes"],
        }
        index = self._find_index()
        if index:
            facts["vector_search"] = "k-NN" if index.has_knn else "exact"
        if cluster["status"] == "red":
            facts["problem"] = "The cluster is red: some shards are missing. Ask its _cluster/allocation/explain why."
        return facts

    # What needs the cluster's plugins for models

    def embedder(self, name: str) -> OpenSearchEmbedder:
        return OpenSearchEmbedder(self._transport, name)

    def language_model(self, context_window: int | None) -> OpenSearchModel:
        return OpenSearchModel(self._transport, self._name, context_window)

    def hybrid_search(
        self, terms: Collection[str], vector: Vectors, where: FacetFilter, depth: int, k: int
    ) -> list[tuple[str, float, list[int]]]:
        """Have the cluster fuse two rankings of `depth` documents. Return the ids, scores and best chunks of `k`."""
        queries = [
            opensearch_schema.keyword_query(terms, where),
            opensearch_schema.vector_query(vector, where, depth, has_knn=True),
        ]
        hybrid = {"size": depth, "query": opensearch_schema.hybrid_query(*queries), "search_pipeline": HYBRID_PIPELINE}
        scores = {hit["_id"]: hit["_score"] for hit in self._search(hybrid)["hits"][:k]}

        chunks: dict[str, list[int]] = {}
        for query in queries:
            among_the_best = {"bool": {"must": query, "filter": {"ids": {"values": list(scores)}}}}
            for candidate in self._best_documents(among_the_best, k):
                chunks.setdefault(candidate.id, []).append(candidate.chunk)
        return [(document_id, score, chunks.get(document_id, [0])) for document_id, score in scores.items()]

    # Requests

    def _request(self, method: str, path: str = "", body: JsonObject | None = None, **parameters: str) -> Any:
        return self._transport.request(method, f"/{self._name}{path}", body, **parameters)

    def _find_index(self) -> _IndexInfo | None:
        try:
            indexes = self._request("GET", flat_settings="true")
        except OpenSearchError as error:
            if error.kind == "index_not_found_exception":
                return None
            raise
        description = indexes.get(self._name, {})  # If the name is an alias, the reply has other names.
        manifest = description.get("mappings", {}).get("_meta", {}).get("pawlwork")
        if not isinstance(manifest, dict):
            raise PawlError(f"The index at {self.location} is not Pawlwork's, and is left alone. Give another --index.")
        return _IndexInfo(manifest, has_knn=description["settings"].get("index.knn") == "true")

    def _require_index(self) -> _IndexInfo:
        index = self._find_index()
        if not index:
            raise PawlError(f"The index at {self.location} is gone. Run `pawl kb init`.")
        return index

    def _search(self, query: JsonObject, counts_all: bool = False) -> Any:
        body = query | {"_source": False, "track_total_hits": counts_all}
        return self._request("POST", "/_search", body, allow_partial_search_results="false")["hits"]

    def _best_documents(self, query: JsonObject, k: int) -> list[Candidate]:
        candidates = []
        for hit in self._search({"size": k, "query": query})["hits"]:
            chunk_hits = hit["inner_hits"]["chunks"]["hits"]["hits"]
            best_chunk = int(chunk_hits[0]["_nested"]["offset"]) if chunk_hits else 0
            candidates.append(Candidate(hit["_id"], best_chunk, hit["_score"]))
        return candidates

    def _get_many(self, ids: Collection[str], **parameters: str) -> Iterator[JsonObject]:
        valid_ids = _valid_ids(ids)
        for start in range(0, len(valid_ids), _DOCUMENTS_PER_REQUEST):
            batch = valid_ids[start : start + _DOCUMENTS_PER_REQUEST]
            for result in self._request("POST", "/_mget", {"ids": batch}, **parameters)["docs"]:
                if "error" in result:
                    raise OpenSearchError(self._transport.location, 503, result["error"])
                if result["found"]:
                    yield result


def _valid_ids(ids: Collection[str]) -> list[str]:
    """OpenSearch rejects a whole request if it has one id that no document can have."""
    return [document_id for document_id in ids if 0 < len(document_id.encode(errors="replace")) <= _MAX_ID_BYTES]


def _index_action(entry: IndexEntry, index: _IndexInfo) -> bytes:
    header = {"_id": entry.stored.document.id}
    if entry.texts_to_embed:
        header["pipeline"] = ingest_pipeline_name(index.manifest["embedder"])
        source = opensearch_schema.to_pipeline_source(entry)
    else:
        source = opensearch_schema.to_source(entry, index.has_knn)
    return b"%b\n%b\n" % (encode_json({"index": header}), encode_json(source))
