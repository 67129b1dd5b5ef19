"""What every store offers. Each is bound to one index, may be used from several threads, and sees other writers."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple, Protocol

from pydantic import ValidationError

from pawlwork.engine.state import FrozenModel
from pawlwork.errors import PawlError
from pawlwork.knowledge.documents import Chunk, Document, FacetFilter
from pawlwork.models.embedding.embedder import Vectors

INDEX_FORMAT = 1


class Manifest(FrozenModel):
    """What an index records about itself. Each step of `pawl kb init` fills in its part."""

    format: int = INDEX_FORMAT
    embedder: str | None = None
    dimension: int | None = None
    is_served: bool = False  # The embedder is behind an address, which is not recorded: a key would follow it.
    connector: str | None = None
    chunking: str | None = None
    fusion: str | None = None
    is_whole_copy: bool = False  # Of an index that is being embedded again.
    edition: int = 0  # How often that was done.

    @classmethod
    def read(cls, values: Any, location: str) -> "Manifest":
        try:
            if (manifest := cls.model_validate(values)).format <= INDEX_FORMAT:
                return manifest
        except ValidationError:
            pass
        raise PawlError(f"The index at {location} is from a newer Pawlwork, or is not Pawlwork's. Upgrade to open it.")


class StoredDocument(NamedTuple):
    document: Document
    chunks: list[Chunk]

    def as_json(self) -> dict[str, Any]:
        return {"document": asdict(self.document), "chunks": self.chunks}

    @classmethod
    def from_json(cls, value: Any) -> "StoredDocument":
        return cls(Document(**value["document"]), [Chunk(*each) for each in value["chunks"]])


class IndexEntry(NamedTuple):
    stored: StoredDocument
    facets: list[str]
    terms: list[list[str]]  # For each chunk. A term has no space, and is matched exactly.
    vectors: Vectors  # A row of length 1 for each chunk.


class DocumentStamp(NamedTuple):
    origin: str
    fingerprint: str


class Candidate(NamedTuple):
    """A document, by its best chunk."""

    id: str
    chunk: int
    score: float


class Store(Protocol):
    location: str  # For people, so without credentials.

    def create(self) -> None:
        """Make what is missing of the index, and leave the rest."""

    def manifest(self) -> Manifest | None:
        """None if there is no index. The methods below need one."""

    def save_manifest(self, manifest: Manifest) -> None:
        """If it names a dimension, the index can take documents from then on."""

    def replace(self, entries: Sequence[IndexEntry]) -> None:
        """Whatever happens, each document is wholly old or wholly new. Once this returns, searches find them."""

    def delete(self, ids: Collection[str]) -> None: ...

    def drop(self) -> None:
        """Remove the index, if there is one."""

    def compact(self) -> None:
        """After many writes: whatever makes searching quick again."""

    def stamps(self) -> dict[str, DocumentStamp]:
        """Of all documents, by id."""

    def documents(self, ids: Collection[str]) -> dict[str, StoredDocument]:
        """Those that are there."""

    def vectors(self, ids: Collection[str]) -> dict[str, Vectors]:
        """Of those documents' chunks, by each chunk's digest."""

    def keyword_search(self, terms: Collection[str], where: FacetFilter, k: int) -> list[Candidate]:
        """The best `k` that pass the filter and have any of the terms, best first, by BM25."""

    def vector_search(self, vector: Vectors, where: FacetFilter, k: int) -> list[Candidate]:
        """The best `k` that pass the filter, best first, by cosine."""

    def count(self, where: FacetFilter) -> int: ...

    def health(self) -> dict[str, Any]:
        """`status` (green, yellow or red), `kind`, and what else is worth knowing. It needs no index."""

    def close(self) -> None: ...
