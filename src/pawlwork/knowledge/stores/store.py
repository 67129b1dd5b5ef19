"""The protocol that every store implements, and the values that pass through it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any, NamedTuple, Protocol

from pydantic import ValidationError

from pawlwork.engine.state import FrozenModel
from pawlwork.errors import PawlError
from pawlwork.knowledge.documents import Chunk, Document, FacetFilter
from pawlwork.models.embedding.embedder import OPENSEARCH_PREFIX, Vectors

INDEX_FORMAT = 1


class Manifest(FrozenModel):
    """What an index records about itself. Each step of `pawl kb init` fills in a part."""

    format: int = INDEX_FORMAT
    embedder: str | None = None
    dimension: int | None = None
    # The embedder is behind a URL. That URL is not recorded, because the reader's API key would be sent to it.
    is_served: bool = False
    connector: str | None = None
    chunking: str | None = None
    fusion: str | None = None
    is_whole_copy: bool = False  # This is the working copy of `pawl kb reembed`, and it is complete.
    edition: int = 0  # How many times `pawl kb reembed` has replaced the index.

    @property
    def is_embedded_by_store(self) -> bool:
        return (self.embedder or "").startswith(OPENSEARCH_PREFIX)

    @classmethod
    def parse(cls, values: Any, location: str) -> "Manifest":
        with suppress(ValidationError):
            manifest = cls.model_validate(values)
            if manifest.format <= INDEX_FORMAT:
                return manifest
        raise PawlError(f"The index at {location} is from a newer Pawlwork, or is not Pawlwork's. Upgrade to open it.")


class StoredDocument(NamedTuple):
    document: Document
    chunks: list[Chunk]

    def as_json(self) -> dict[str, Any]:
        return {"document": asdict(self.document), "chunks": self.chunks}

    @classmethod
    def from_json(cls, value: Any) -> "StoredDocument":
        return cls(Document(**value["document"]), [Chunk(*fields) for fields in value["chunks"]])


class IndexEntry(NamedTuple):
    """A document with all that a store needs to index it."""

    stored: StoredDocument
    facets: list[str]
    terms: list[list[str]]  # One list for each chunk. A term contains no space, and is matched exactly.
    vectors: Vectors  # One unit vector for each chunk.
    # The texts of the chunks that the store is to embed, by position. Their rows in `vectors` are ignored.
    texts_to_embed: Mapping[int, str] = {}


class DocumentStamp(NamedTuple):
    """Enough of a document to tell whether it has changed."""

    origin: str
    fingerprint: str


class Candidate(NamedTuple):
    """A document in a keyword or vector ranking, with the position and the score of its best chunk."""

    id: str
    chunk: int
    score: float


class Store(Protocol):
    """One index. It may be used from several threads, and it sees what other processes write."""

    location: str  # For messages, so it has no credentials.
    is_remote: bool  # It is on a server, which may not have started yet.

    def create(self) -> None:
        """Create whatever is missing of the index, and leave the rest alone."""

    def manifest(self) -> Manifest | None:
        """Return None if there is no index. The methods below need one, unless they say otherwise."""

    def save_manifest(self, manifest: Manifest) -> None:
        """Once a manifest with a dimension is saved, the index can take documents."""

    def replace(self, entries: Sequence[IndexEntry]) -> None:
        """Add or replace documents, each of them atomically. Once this returns, searches find them."""

    def delete(self, ids: Collection[str]) -> None: ...

    def clear(self) -> None:
        """Leave the index as `create` first makes it. A write that is under way may fail, and does no damage."""

    def drop(self) -> None:
        """Remove the index, if there is one."""

    def compact(self) -> None:
        """Do whatever makes searching fast again after many writes."""

    def stamps(self) -> dict[str, DocumentStamp]:
        """Return the stamps of all documents, by id."""

    def documents(self, ids: Collection[str]) -> dict[str, StoredDocument]:
        """Return those of the documents that exist, by id."""

    def vectors(self, ids: Collection[str]) -> dict[str, Vectors]:
        """Return the vectors of these documents' chunks, by each chunk's digest."""

    def keyword_search(self, terms: Collection[str], where: FacetFilter, k: int) -> list[Candidate]:
        """Return the best `k` documents by BM25 that pass the filter and have any of the terms, best first."""

    def vector_search(self, vector: Vectors, where: FacetFilter, k: int) -> list[Candidate]:
        """Return the best `k` documents by cosine similarity that pass the filter, best first."""

    def count(self, where: FacetFilter) -> int: ...

    def health(self) -> dict[str, Any]:
        """Return `status` (green, yellow or red), `kind`, and whatever else is useful. This needs no index."""

    def close(self) -> None: ...
