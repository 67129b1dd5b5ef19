"""What every embedder offers, and how one is opened by its name."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

DEFAULT_EMBEDDER = "all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "paraphrase-multilingual-MiniLM-L12-v2"
_ALIASES = {"default": DEFAULT_EMBEDDER, "multilingual": MULTILINGUAL_EMBEDDER}


class Embedder(Protocol):
    name: str
    is_english_only: bool

    @property
    def window(self) -> int:
        """Tokens of text that it reads, without its own marks."""

    def count(self, text: str) -> int:
        """Its tokens, or an estimate that is on the high side."""

    def embed(self, texts: Sequence[str], are_queries: bool = False) -> Vectors:
        """A row of length 1 for each."""


def canonical_embedder_name(name: str) -> str:
    """One model has one name, whichever copy of it is meant."""
    name = name.removeprefix("sentence-transformers/")
    return DEFAULT_EMBEDDER if name == f"Xenova/{DEFAULT_EMBEDDER}" else _ALIASES.get(name, name)


def open_embedder(name: str, url: str | None) -> Embedder:
    """It loads nothing yet, so a search by keyword costs no model."""
    if url or name.startswith(("openai:", "ollama:")):
        from pawlwork.models.embedding.endpoint import EndpointEmbedder

        return EndpointEmbedder(name, url)
    from pawlwork.models.embedding.local import LocalEmbedder

    return LocalEmbedder(name)


def normalise_vectors(vectors: NDArray[np.floating]) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)
