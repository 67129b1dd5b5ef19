"""The store on OpenSearch. A document's chunks are nested in it, so they are all replaced at once."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from pawlwork.errors import PawlError
from pawlwork.knowledge.documents import FacetFilter
from pawlwork.knowledge.stores import opensearch_schema as layout
from pawlwork.knowledge.stores.opensearch_schema import Json
from pawlwork.knowledge.stores.opensearch_transport import OpenSearchError, OpenSearchTransport, encoded
from pawlwork.knowledge.stores.store import Candidate, DocumentStamp, IndexEntry, Manifest, StoredDocument
from pawlwork.models.embedding.embedder import Vectors

_STAMPS_A_PAGE = 5000
_DOCUMENTS_A_REQUEST = 200
_LONGEST_ID_BYTES = 512
_STAMP_FIELDS = ["id", "origin", "fingerprint"]


class _Index(NamedTuple):
    manifest: Json
    has_knn: bool  # It is settled when the index is made.


class OpenSearchStore:
    def __init__(self, url: str, index: str) -> None:
        self._transport, self._name = OpenSearchTransport(url), index
        self._alias = f"{index}.write"  # It goes with the index. No index of Pawlwork's has a dot in its name.
        self.location = f"{self._transport.location}/{index}"

    def _call(self, method: str, path: str = "", body: Any = None, **query: str) -> Any:
        return self._transport.request(method, f"/{self._name}{path}", body, **query)

    def _find(self) -> _Index | None:
        try:
            found = self._call("GET", flat_settings="true").get(self._name, {})  # An alias has other names here.
        except OpenSearchError as refusal:
            if refusal.kind == "index_not_found_exception":
                return None
            raise
        if not isinstance(manifest := found.get("mappings", {}).get("_meta", {}).get("pawlwork"), dict):
            raise PawlError(f"The index at {self.location} is not Pawlwork's, and is left alone. Give another --index.")
        return _Index(manifest, found["settings"].get("index.knn") == "true")

    def _index(self) -> _Index:
        if not (index := self._find()):
            raise PawlError(f"The index at {self.location} is gone. Run `pawl kb init`.")
        return index

    def create(self) -> None:
        if not self._find() and (self._make(has_knn=True) or self._make(has_knn=False)):
            return
        index = self._index()
        dimension = Manifest.read(index.manifest, self.location).dimension
        mapping = layout.mapping(index.manifest, index.has_knn, dimension)
        del mapping["_meta"]  # Another process may be recording its part.
        self._call("PUT", "/_mapping", mapping)
        self._call("PUT", "/_settings", layout.LIMITS)
        self._call("PUT", f"/_alias/{self._alias}")

    def _make(self, has_knn: bool) -> bool:
        """Trying the plugin's setting takes fewer rights than listing the plugins."""
        settings = layout.LIMITS | {"auto_expand_replicas": "0-1"} | ({"knn": True} if has_knn else {})
        mapping = layout.mapping(Manifest().model_dump(), has_knn, None)
        try:
            self._call("PUT", "", {"settings": settings, "mappings": mapping, "aliases": {self._alias: {}}})
        except OpenSearchError as refusal:
            if refusal.kind == "resource_already_exists_exception" or "unknown setting [index.knn]" in refusal.reason:
                return False
            raise
        return True

    def manifest(self) -> Manifest | None:
        return Manifest.read(index.manifest, self.location) if (index := self._find()) else None

    def save_manifest(self, manifest: Manifest) -> None:
        self._call("PUT", "/_mapping", layout.mapping(manifest.model_dump(), self._index().has_knn, manifest.dimension))

    def replace(self, entries: Sequence[IndexEntry]) -> None:
        index = self._index()
        if any(entry.vectors.shape[1] != index.manifest.get("dimension") for entry in entries):
            raise PawlError(f"The index at {self.location} was made again for other vectors. Add the documents again.")
        latest = {entry.stored.document.id: entry for entry in entries}  # Sending again does not keep the order.
        actions = (
            b"%b\n%b\n" % (encoded({"index": {"_id": name}}), encoded(layout.source_of(entry, index.has_knn)))
            for name, entry in latest.items()
        )
        self._transport.bulk(self._alias, actions)

    def delete(self, ids: Collection[str]) -> None:
        self._transport.bulk(self._alias, (encoded({"delete": {"_id": name}}) + b"\n" for name in _possible(ids)))

    def drop(self) -> None:
        if self.manifest():
            self._call("DELETE", ignore_unavailable="true")

    def compact(self) -> None:
        """Lucene merges its segments as it goes."""

    def _search(self, **body: Any) -> Any:
        body |= {"_source": False, "track_total_hits": body.get("size") == 0}
        return self._call("POST", "/_search", body, allow_partial_search_results="false")["hits"]

    def stamps(self) -> dict[str, DocumentStamp]:
        found, after = dict[str, DocumentStamp](), Json()
        while True:
            hits = self._search(size=_STAMPS_A_PAGE, sort="id", docvalue_fields=_STAMP_FIELDS, **after)["hits"]
            for hit in hits:
                name, origin, fingerprint = (hit["fields"][each][0] for each in _STAMP_FIELDS)
                found[name] = DocumentStamp(origin, fingerprint)
            if len(hits) < _STAMPS_A_PAGE:
                return found
            after = {"search_after": hits[-1]["sort"]}

    def _get(self, ids: Collection[str], **query: str) -> Iterator[Json]:
        names = _possible(ids)
        for start in range(0, len(names), _DOCUMENTS_A_REQUEST):
            batch = names[start : start + _DOCUMENTS_A_REQUEST]
            for each in self._call("POST", "/_mget", {"ids": batch}, **query)["docs"]:
                if "error" in each:
                    raise OpenSearchError(self._transport.location, 503, each["error"])
                if each["found"]:
                    yield each

    def documents(self, ids: Collection[str]) -> dict[str, StoredDocument]:
        return {
            each["_id"]: layout.stored_from(**{name: values[0] for name, values in each["fields"].items()})
            for each in self._get(ids, stored_fields=layout.STORED_FIELDS, _source="false")
        }

    def vectors(self, ids: Collection[str]) -> dict[str, Vectors]:
        return {digest: row for each in self._get(ids) for digest, row in layout.vectors_from(each["_source"]).items()}

    def _best(self, query: Json, k: int) -> list[Candidate]:
        return [
            Candidate(hit["_id"], _best_chunk(hit), hit["_score"]) for hit in self._search(size=k, query=query)["hits"]
        ]

    def keyword_search(self, terms: Collection[str], where: FacetFilter, k: int) -> list[Candidate]:
        return self._best(layout.keyword_query(terms, where), k)

    def vector_search(self, vector: Vectors, where: FacetFilter, k: int) -> list[Candidate]:
        found = self._best(layout.vector_query(vector, where, k, self._index().has_knn), k)
        return [each._replace(score=2 * each.score - 1) for each in found]

    def count(self, where: FacetFilter) -> int:
        return int(self._search(size=0, query=layout.passing(where))["total"]["value"])

    def health(self) -> dict[str, Any]:
        cluster = self._transport.request("GET", "/_cluster/health")
        facts = {"status": cluster["status"], "kind": "opensearch", "version": self._transport.version}
        facts |= {"cluster": cluster["cluster_name"], "nodes": cluster["number_of_nodes"]}
        if index := self._find():
            facts["vector_search"] = "k-NN" if index.has_knn else "exact"
        if cluster["status"] == "red":
            facts["problem"] = "The cluster is red: some shards are missing. Ask its _cluster/allocation/explain why."
        return facts

    def close(self) -> None:
        self._transport.close()


def _possible(ids: Collection[str]) -> list[str]:
    """OpenSearch refuses a whole request for one id that no document can have."""
    return [name for name in ids if 0 < len(name.encode(errors="replace")) <= _LONGEST_ID_BYTES]


def _best_chunk(hit: Json) -> int:
    chunks = hit["inner_hits"]["chunks"]["hits"]["hits"]
    return int(chunks[0]["_nested"]["offset"]) if chunks else 0
