"""`KnowledgeBase`: one index in one store. Every search goes through it."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.home import DEFAULT_INDEX
from pawlwork.knowledge.documents import Document, FacetFilter, Hit, facet
from pawlwork.knowledge.provenance import CHUNKING_VERSION
from pawlwork.knowledge.search.fusion import FUSION_DEPTH, FUSION_VERSION, FusedCandidate, fuse
from pawlwork.knowledge.search.languages import LANGUAGES, detect_language, english_share
from pawlwork.knowledge.search.reranking import RERANKED_HITS, rerank
from pawlwork.knowledge.search.snippets import make_snippet
from pawlwork.knowledge.search.terms import extract_terms
from pawlwork.knowledge.stores.factory import open_store
from pawlwork.knowledge.stores.selection import (
    IndexPurpose,
    SelectedIndex,
    list_project_indexes,
    select_index,
    working_copy_name,
)
from pawlwork.knowledge.stores.store import Candidate, Manifest, StoredDocument
from pawlwork.knowledge.stores.swap_guard import SwapGuard
from pawlwork.models.embedding.embedder import (
    DEFAULT_EMBEDDER,
    OPENSEARCH_PREFIX,
    Embedder,
    Vectors,
    canonical_embedder_name,
)
from pawlwork.models.embedding.factory import open_embedder
from pawlwork.text import replace_surrogates

if TYPE_CHECKING:
    from pawlwork.knowledge.stores.opensearch import OpenSearchStore

SearchMode = Literal["hybrid", "keyword", "semantic"]
_Result = TypeVar("_Result")

MAX_HITS = 1000
MAX_QUERY_CHARACTERS = 20_000
LANGUAGE_FACET = "detected_language"
_MAX_QUERY_TERMS = 300
_MIN_TRUST_FOR_EQUAL_WEIGHTS = 0.5
_DEPLOYMENT_WAIT_SECONDS = 600

_cached_embedder = cache(open_embedder)


class IndexNotFound(PawlError):
    pass


class KnowledgeBase:
    def __init__(
        self,
        settings: Settings,
        folder: Path | None = None,
        purpose: IndexPurpose = "reading",
        raw_index: str | None = None,
    ) -> None:
        """Open the index that the settings name, or else that of the project in `folder` (by default the current one).

        `raw_index` is for `pawl kb reembed`. It opens that index of the store with the documents of every project,
        and never waits for a swap.
        """
        self.settings = settings
        self._guard: SwapGuard | None = None
        if raw_index:
            self.selection = SelectedIndex(raw_index, raw_index, open_store(settings.kb_store, raw_index))
        else:
            self.selection = select_index(settings, folder or Path.cwd(), purpose)
            working_copy = open_store(settings.kb_store, working_copy_name(self.selection.stored_in))
            self._guard = SwapGuard(self.selection.store, working_copy)
        self.name = self.selection.name
        self.store = self.selection.store
        self._size = 0
        self._size_expires = 0.0

    def close(self) -> None:
        self.store.close()
        if self._guard:
            self._guard.close()

    @property
    def index_flag(self) -> str:
        """The `--index` flag, for a message that suggests a command. It is empty if the user named no index."""
        if not self.settings.kb_index:
            return ""
        return f" --index {self.name}"

    # Searching

    def search(
        self, query: str, k: int = 10, where: FacetFilter | None = None, mode: SearchMode = "hybrid"
    ) -> list[Hit]:
        """Return the best `k` documents, best first, with one hit for each."""
        if len(query) > MAX_QUERY_CHARACTERS or not 0 < k <= MAX_HITS:
            raise PawlError(f"A query has at most {MAX_QUERY_CHARACTERS:,} characters, and k is 1 to {MAX_HITS:,}.")
        manifest = self.manifest()
        embedder = self.embedder(manifest)
        query = replace_surrogates(query).strip()
        if not query:
            return []

        vector = None
        if mode != "keyword":
            vector = self.embed(manifest, [query], are_queries=True)[0]
        vector_trust = english_share(query) if embedder.is_english_only else 1

        reranker = self.settings.kb_reranker
        if not reranker:
            return self.search_with_vector(query, vector, k, where or [], mode, vector_trust)
        hits = self.search_with_vector(query, vector, max(k, RERANKED_HITS), where or [], mode, vector_trust)
        return rerank(reranker, query, hits)[:k]

    def search_with_vector(
        self, query: str, vector: Vectors | None, k: int, where: FacetFilter, mode: SearchMode, vector_trust: float
    ) -> list[Hit]:
        """Search for a query that has already been embedded. See `fuse` for `vector_trust`."""
        query_terms = _distinct_terms(extract_terms(query, is_query=True))
        keyword_terms = query_terms
        depth = k
        if mode == "hybrid":
            # Chinese words with a similar meaning share characters, so a hybrid search also matches single
            # characters. A keyword search finds only documents that contain the word itself.
            keyword_terms = _distinct_terms([*query_terms, *extract_terms(query)])
            depth = max(k, FUSION_DEPTH)

        if mode == "hybrid" and vector is not None and self._is_fused_by_store(vector_trust):
            rows = self.opensearch().hybrid_search(keyword_terms, vector, where, depth, k)
            return self._hits_for([FusedCandidate(*row) for row in rows], query_terms)

        by_keyword: list[Candidate] = []
        if query_terms and mode != "semantic":
            by_keyword = self.store.keyword_search(keyword_terms, where, depth)
        by_vector: list[Candidate] = []
        if vector is not None:
            by_vector = self.store.vector_search(vector, where, depth)

        if mode == "hybrid":
            ranked = fuse(by_keyword, by_vector, vector_trust, self._rough_size(), k)
        else:
            ranked = [FusedCandidate(match.id, match.score, [match.chunk]) for match in by_keyword or by_vector]
        return self._hits_for(ranked, query_terms)

    def _rough_size(self) -> int:
        """It is counted once a minute, since that can take as long as a search."""
        if time.monotonic() >= self._size_expires:
            self._size = self.store.count([])
            self._size_expires = time.monotonic() + 60
        return self._size

    def _is_fused_by_store(self, vector_trust: float) -> bool:
        """The cluster's pipeline weighs both rankings alike, which is wrong if the embedder cannot read the query."""
        if not self.store.is_remote or vector_trust < _MIN_TRUST_FOR_EQUAL_WEIGHTS:
            return False
        return self.manifest().is_embedded_by_store

    def _hits_for(self, ranked: list[FusedCandidate], query_terms: list[str]) -> list[Hit]:
        documents = self.store.documents([candidate.id for candidate in ranked])
        hits = []
        for candidate in ranked:
            if candidate.id in documents:
                hits.append(_make_hit(documents[candidate.id], candidate, set(query_terms)))
        return hits

    def get(self, document_id: str) -> Document | None:
        self.manifest()  # It raises if there is no index.
        document_id = replace_surrogates(document_id)
        stored = self.store.documents([document_id]).get(document_id)
        return stored.document if stored else None

    # Languages

    def languages(self) -> list[str]:
        """Return the languages that at least a tenth of the documents are in, the most common first."""
        counts = Counter({language: self._count_in_language(language) for language in LANGUAGES})
        return [language for language, count in counts.most_common() if count and count * 10 >= counts.total()]

    def language_notice(self, query: str) -> str | None:
        """Return a warning if few documents are in the query's language and the embedder cannot bridge the gap."""
        language = detect_language(query)
        manifest = self.manifest()
        embedder = self.embedder(manifest)
        if not language or not embedder.is_english_only:
            return None
        in_language = self._count_in_language(language)
        total = self.store.count([])
        in_any_known_language = total - self._count_in_language(None)
        if in_language * 10 >= in_any_known_language:
            return None
        multilingual = f"{OPENSEARCH_PREFIX}multilingual" if manifest.is_embedded_by_store else "multilingual"
        return (
            f"The question is in {language}, as are {in_language:,} of {total:,} documents, "
            f"and {embedder.name} cannot match across languages. "
            f"Ask in theirs, or run `pawl kb reembed --embedder {multilingual}{self.index_flag}`."
        )

    def _count_in_language(self, language: str | None) -> int:
        return self.store.count([[facet(LANGUAGE_FACET, language)]])

    # The manifest and the embedder

    def manifest(self) -> Manifest:
        """Return the index's manifest, or raise `IndexNotFound`."""
        manifest = self.store.manifest()
        if manifest and manifest.embedder:
            return manifest
        name = self.settings.kb_index or DEFAULT_INDEX
        raise IndexNotFound(f"There is no index '{name}' at {self.store.location}. {self._advice_for_missing_index()}")

    def _advice_for_missing_index(self) -> str:
        flag = self.index_flag
        advice = f"Make it with `pawl kb add PATH{flag}`, or with `pawl kb init{flag}` for sample articles."
        is_outside_a_project = self.name == DEFAULT_INDEX and not self.settings.kb_index and not self.settings.kb_store
        if not is_outside_a_project:
            return advice
        names = list_project_indexes()
        if names:
            advice += f" For a project's index, start in its folder, or give --index: {', '.join(names[:10])}."
        return advice

    def embedder(self, manifest: Manifest) -> Embedder:
        """Return the embedder that the index was built with. For a new index, the settings choose it."""
        requested = self.settings.kb_embedder and canonical_embedder_name(self.settings.kb_embedder)
        if requested and manifest.embedder not in (None, requested):
            raise PawlError(
                f"The index '{self.name}' was embedded with {manifest.embedder}, "
                f"and vectors from {requested} do not fit those. "
                f"Leave the embedder out, or run `pawl kb reembed --embedder {requested}{self.index_flag}`."
            )
        name = manifest.embedder or requested or DEFAULT_EMBEDDER
        if name.startswith(OPENSEARCH_PREFIX):
            return self.opensearch().embedder(name)
        if manifest.is_served and not self.settings.kb_embedder_url:
            raise PawlError(f"The index '{self.name}' has {manifest.embedder} from a server. Give its --embedder-url.")
        url = None
        if manifest.is_served or not manifest.embedder:
            url = self.settings.kb_embedder_url
        return _cached_embedder(name, url)

    def opensearch(self) -> "OpenSearchStore":
        """Return the store, for a model that runs in it."""
        from pawlwork.knowledge.stores.opensearch import OpenSearchStore

        if not isinstance(self.store, OpenSearchStore):
            raise PawlError(
                f"Only OpenSearch embeds and answers by itself, and the index is at {self.store.location}. "
                "Give a cluster's address as --store."
            )
        return self.store

    def embed(self, manifest: Manifest, texts: Sequence[str], are_queries: bool = False) -> Vectors:
        vectors = self.embedder(manifest).embed(texts, are_queries)
        dimension = vectors.shape[1]
        if manifest.dimension not in (None, dimension):
            raise PawlError(
                f"{manifest.embedder} now gives {dimension} dimensions, and the index has {manifest.dimension}. "
                f"Run `pawl kb reembed{self.index_flag}`."
            )
        return vectors

    def health(self) -> dict[str, Any]:
        """Return what `pawl kb health` prints."""
        facts: dict[str, Any] = {"status": "red", "store": self.store.location, "index": self.name, "documents": 0}
        try:
            facts |= self.store.health()
            manifest = self.manifest()
            if manifest.is_embedded_by_store:
                self.embed(manifest, ["Is the model deployed?"])
            manifest_facts = manifest.model_dump(exclude={"is_whole_copy", "is_served", "edition"})
            return facts | manifest_facts | {"documents": self.store.count([])}
        except IndexNotFound as error:
            status = "red" if facts["status"] == "red" else "yellow"
            return facts | {"status": status, "problem": str(error)}
        except PawlError as error:
            return facts | {"status": "red", "problem": str(error)}

    # Writing

    def ensure_index(self) -> Manifest:
        """Create the index if it is missing, and check that its embedder can be used."""
        manifest = self._guard.settled_manifest() if self._guard else self.store.manifest()
        if not manifest or not manifest.embedder:
            self.store.create()
            manifest = self.record_embedder(self.store.manifest() or Manifest())
        self.embedder(manifest)
        if not manifest.chunking:
            manifest = self.record_pipeline(manifest)
        return manifest

    def record_embedder(self, manifest: Manifest, wait_seconds: float = _DEPLOYMENT_WAIT_SECONDS) -> Manifest:
        """Load the embedder, try it on one text, and save its name and dimension in the manifest."""
        name = self.embedder(manifest).name
        is_served = manifest.is_served if manifest.embedder else bool(self.settings.kb_embedder_url)
        if name.startswith(OPENSEARCH_PREFIX):
            self.opensearch().embedder(name).deploy(wait_seconds)
            is_served = False
        dimension = self.embed(manifest, ["A first text."]).shape[1]
        updated = manifest.model_copy(update={"embedder": name, "dimension": dimension, "is_served": is_served})
        self.store.save_manifest(updated)
        return updated

    def record_pipeline(self, manifest: Manifest) -> Manifest:
        fusion = FUSION_VERSION
        if manifest.is_embedded_by_store:
            embedder = self.opensearch().embedder(str(manifest.embedder))
            embedder.save_pipelines()
            fusion = embedder.fusion
        updated = manifest.model_copy(update={"chunking": CHUNKING_VERSION, "fusion": fusion})
        self.store.save_manifest(updated)
        return updated

    def guarded(self, action: Callable[[], _Result]) -> _Result:
        """Run `action`, and run it again if `pawl kb reembed` replaced the index in the meantime.

        Use it for every write, and for every read that a write depends on.
        """
        if not self._guard:
            return action()
        return self._guard.run(action)

    def delete(self, ids: Collection[str]) -> None:
        self.guarded(lambda: self.store.delete(ids))

    def compact(self) -> None:
        self.guarded(self.store.compact)

    def open_unfiltered(self) -> "KnowledgeBase":
        """Open the stored index with the documents of every project that shares it."""
        return KnowledgeBase(self.settings, raw_index=self.selection.stored_in)

    def open_working_copy(self) -> "KnowledgeBase":
        """Open the index that `pawl kb reembed` fills."""
        return KnowledgeBase(self.settings, raw_index=working_copy_name(self.selection.stored_in))


def _distinct_terms(terms: list[str]) -> list[str]:
    return list(dict.fromkeys(terms))[:_MAX_QUERY_TERMS]


def _make_hit(stored: StoredDocument, candidate: FusedCandidate, query_terms: set[str]) -> Hit:
    # The document may have been replaced by a shorter one since it was ranked.
    last_position = len(stored.chunks) - 1
    chunks = [stored.chunks[min(position, last_position)] for position in candidate.chunks]
    texts = [chunk.passage_in(stored.document.text) for chunk in chunks]
    passages = list(dict.fromkeys(texts))
    snippet = make_snippet(passages[0], query_terms)
    return Hit(stored.document, candidate.score, chunks[0].headings, passages, snippet, chunks[0].anchor, stored.chunks)
