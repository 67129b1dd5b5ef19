"""One index in one store: the door through which everything searches it."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.home import DEFAULT_INDEX
from pawlwork.knowledge.documents import Document, FacetFilter, Hit, facet
from pawlwork.knowledge.ingest.chunking import CHUNKING
from pawlwork.knowledge.search.fusion import FUSION, FUSION_DEPTH, FusedCandidate, fuse
from pawlwork.knowledge.search.languages import LANGUAGES, detect_language, english_share
from pawlwork.knowledge.search.snippets import make_snippet
from pawlwork.knowledge.search.terms import extract_terms
from pawlwork.knowledge.stores.factory import open_store
from pawlwork.knowledge.stores.selection import IndexPurpose, SelectedIndex, copy_of, project_indexes, select_index
from pawlwork.knowledge.stores.store import Manifest, StoredDocument
from pawlwork.knowledge.stores.swap_guard import SwapGuard
from pawlwork.models.embedding.embedder import (
    DEFAULT_EMBEDDER,
    Embedder,
    Vectors,
    canonical_embedder_name,
    open_embedder,
)
from pawlwork.text import replace_surrogates

if TYPE_CHECKING:
    from pawlwork.models.embedding.local import Reranker

SearchMode = Literal["hybrid", "keyword", "semantic"]
_Result = TypeVar("_Result")

MAX_HITS = 1000
MAX_QUERY_CHARACTERS = 20_000
LANGUAGE_FACET = "detected_language"
_MOST_TERMS = 300
_RERANKED = 20

_embedder = cache(open_embedder)


@cache
def _reranker(name: str) -> "Reranker":
    from pawlwork.models.embedding.local import Reranker

    return Reranker(name)


class IndexNotFound(PawlError):
    pass


class KnowledgeBase:
    def __init__(
        self,
        settings: Settings,
        folder: Path | None = None,
        purpose: IndexPurpose = "reading",
        bare_index: str | None = None,
    ) -> None:
        """Where the settings name no index, it is that of the project around `folder`, by default the current one.

        `bare_index` is for `reembed`: that index of the store, with every project's documents, and no waiting.
        """
        self.settings = settings
        self._guard: SwapGuard | None = None
        if bare_index:
            self.selection = SelectedIndex(bare_index, bare_index, open_store(settings.kb_store, bare_index))
        else:
            self.selection = select_index(settings, folder or Path.cwd(), purpose)
            copy = open_store(settings.kb_store, copy_of(self.selection.stored_in))
            self._guard = SwapGuard(self.selection.store, copy)
        self.name = self.selection.name
        self.store = self.selection.store

    def close(self) -> None:
        self.store.close()
        if self._guard:
            self._guard.close()

    def open_unfiltered(self) -> "KnowledgeBase":
        return KnowledgeBase(self.settings, bare_index=self.selection.stored_in)

    def open_working_copy(self) -> "KnowledgeBase":
        return KnowledgeBase(self.settings, bare_index=copy_of(self.selection.stored_in))

    def guarded(self, act: Callable[[], _Result]) -> _Result:
        """For each write, and each read that a write rests on. It is done again if `reembed` overtakes it."""
        return self._guard.steadily(act) if self._guard else act()

    def delete(self, ids: Collection[str]) -> None:
        self.guarded(lambda: self.store.delete(ids))

    def compact(self) -> None:
        self.guarded(self.store.compact)

    @property
    def index_flag(self) -> str:
        """For advice that names a command."""
        return f" --index {self.name}" if self.settings.kb_index else ""

    def manifest(self) -> Manifest:
        manifest = self.store.manifest()
        if manifest and manifest.embedder:
            return manifest
        flag = self.index_flag
        advice = f"Make it with `pawl kb add PATH{flag}`, or with `pawl kb init{flag}` for sample articles."
        is_outside = self.name == DEFAULT_INDEX and not self.settings.kb_index and not self.settings.kb_store
        if is_outside and (names := project_indexes()):
            advice += f" For a project's index, start in its folder, or give --index: {', '.join(names[:10])}."
        name = self.settings.kb_index or DEFAULT_INDEX
        raise IndexNotFound(f"There is no index '{name}' at {self.store.location}. {advice}")

    def embedder(self, manifest: Manifest) -> Embedder:
        """The index's own, unless it has none yet."""
        named = self.settings.kb_embedder and canonical_embedder_name(self.settings.kb_embedder)
        if named and manifest.embedder not in (None, named):
            raise PawlError(
                f"The index '{self.name}' was embedded with {manifest.embedder}, and vectors from {named} do not fit "
                f"those. Leave the embedder out, or run `pawl kb reembed --embedder {named}{self.index_flag}`."
            )
        if manifest.is_served and not self.settings.kb_embedder_url:
            raise PawlError(f"The index '{self.name}' has {manifest.embedder} from a server. Give its --embedder-url.")
        url = self.settings.kb_embedder_url if manifest.is_served or not manifest.embedder else None
        return _embedder(manifest.embedder or named or DEFAULT_EMBEDDER, url)

    def embed(self, manifest: Manifest, texts: Sequence[str], are_queries: bool = False) -> Vectors:
        vectors = self.embedder(manifest).embed(texts, are_queries)
        if manifest.dimension not in (None, vectors.shape[1]):
            raise PawlError(
                f"{manifest.embedder} now gives {vectors.shape[1]} dimensions, and the index has {manifest.dimension}. "
                f"Run `pawl kb reembed{self.index_flag}`."
            )
        return vectors

    def record_embedder(self, manifest: Manifest) -> Manifest:
        """Fetches the model and proves it first."""
        name, dimension = self.embedder(manifest).name, self.embed(manifest, ["A first text."]).shape[1]
        is_served = manifest.is_served if manifest.embedder else bool(self.settings.kb_embedder_url)
        self.store.save_manifest(
            manifest := manifest.model_copy(update={"embedder": name, "dimension": dimension, "is_served": is_served})
        )
        return manifest

    def record_pipeline(self, manifest: Manifest) -> Manifest:
        self.store.save_manifest(manifest := manifest.model_copy(update={"chunking": CHUNKING, "fusion": FUSION}))
        return manifest

    def ensure_index(self) -> Manifest:
        """Makes the index if there is none."""
        manifest = self._guard.settled_manifest() if self._guard else self.store.manifest()
        if not manifest or not manifest.embedder:
            self.store.create()
            manifest = self.record_embedder(self.store.manifest() or Manifest())
        self.embedder(manifest)
        return manifest if manifest.chunking else self.record_pipeline(manifest)

    def get(self, name: str) -> Document | None:
        self.manifest()
        found = self.store.documents([name := replace_surrogates(name)]).get(name)
        return found.document if found else None

    def search(
        self, query: str, k: int = 10, where: FacetFilter | None = None, mode: SearchMode = "hybrid"
    ) -> list[Hit]:
        """One hit for each document, best first."""
        if len(query) > MAX_QUERY_CHARACTERS or not 0 < k <= MAX_HITS:
            raise PawlError(f"A query has at most {MAX_QUERY_CHARACTERS:,} characters, and k is 1 to {MAX_HITS:,}.")
        manifest, query = self.manifest(), replace_surrogates(query).strip()
        embedder = self.embedder(manifest)
        if not query:
            return []
        vector = None if mode == "keyword" else self.embed(manifest, [query], are_queries=True)[0]
        trust = english_share(query) if embedder.is_english_only else 1
        if not (reranker := self.settings.kb_reranker):
            return self.search_with_vector(query, vector, k, where or [], mode, trust)
        hits = self.search_with_vector(query, vector, max(k, _RERANKED), where or [], mode, trust)
        scores = _reranker(reranker).score(query, ["\n".join([hit.document.title, *hit.passages]) for hit in hits])
        return sorted(
            (replace(hit, score=score) for hit, score in zip(hits, scores, strict=True)), key=lambda hit: -hit.score
        )[:k]

    def search_with_vector(
        self, query: str, vector: Vectors | None, k: int, where: FacetFilter, mode: SearchMode, trust: float
    ) -> list[Hit]:
        """All of a search but embedding the query."""
        terms = list(dict.fromkeys(extract_terms(query, is_query=True)))[:_MOST_TERMS]
        depth = max(k, FUSION_DEPTH) if mode == "hybrid" else k
        # Chinese words of like meaning share characters. Keyword mode finds only what holds the word itself.
        loose = list(dict.fromkeys([*terms, *extract_terms(query)]))[:_MOST_TERMS] if mode == "hybrid" else terms
        keyword = self.store.keyword_search(loose, where, depth) if terms and mode != "semantic" else []
        semantic = [] if vector is None else self.store.vector_search(vector, where, depth)
        if mode == "hybrid":
            ranked = fuse(keyword, semantic, trust, k)
        else:
            ranked = [FusedCandidate(each.id, each.score, [each.chunk]) for each in keyword or semantic]
        stored = self.store.documents([each.id for each in ranked])
        return [_hit(stored[each.id], each, set(terms)) for each in ranked if each.id in stored]

    def languages(self) -> list[str]:
        """Those of a tenth of the documents or more, the commonest first."""
        counts = Counter({name: self.store.count([[facet(LANGUAGE_FACET, name)]]) for name in LANGUAGES})
        return [name for name, count in counts.most_common() if count and count * 10 >= counts.total()]

    def language_notice(self, query: str) -> str | None:
        """What a person should know if their question is in a language that few of the documents are in."""
        language, embedder = detect_language(query), self.embedder(self.manifest())
        if not language or not embedder.is_english_only:
            return None
        alike, total = self.store.count([[facet(LANGUAGE_FACET, language)]]), self.store.count([])
        if alike * 10 >= total - self.store.count([[facet(LANGUAGE_FACET, None)]]):
            return None
        return (
            f"The question is in {language}, as are {alike:,} of {total:,} documents, and {embedder.name} cannot match "
            f"across languages. Ask in theirs, or run `pawl kb reembed --embedder multilingual{self.index_flag}`."
        )

    def health(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"status": "red", "store": self.store.location, "index": self.name, "documents": 0}
        try:
            facts |= self.store.health()
            manifest = self.manifest()
            return (
                facts
                | manifest.model_dump(exclude={"is_whole_copy", "is_served", "edition"})
                | {"documents": self.store.count([])}
            )
        except IndexNotFound as error:
            return facts | {"status": "red" if facts["status"] == "red" else "yellow", "problem": str(error)}
        except PawlError as error:
            return facts | {"status": "red", "problem": str(error)}


def _hit(stored: StoredDocument, fused: FusedCandidate, terms: set[str]) -> Hit:
    # The document may have been replaced since it was ranked.
    chunks = [stored.chunks[min(position, len(stored.chunks) - 1)] for position in fused.chunks]
    passages = list(dict.fromkeys(stored.document.text[chunk.start : chunk.end].strip() for chunk in chunks))
    return Hit(stored.document, fused.score, chunks[0].headings, passages, make_snippet(passages[0], terms))
