"""The interface of an embedder, and the names of the built-in ones."""

import re
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

DEFAULT_EMBEDDER = "all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH_ONLY_NAME = re.compile(r"(?i)(^|[/:])(all-|multi-qa-|msmarco-|e5-)|all-minilm|-en(-|$)")
ENDPOINT_PREFIXES = ("openai:", "ollama:")
OPENSEARCH_PREFIX = "opensearch:"  # The store's own cluster runs such a model.
_OPENSEARCH_PRETRAINED = f"{OPENSEARCH_PREFIX}huggingface/sentence-transformers"
_ALIASES = {
    "default": DEFAULT_EMBEDDER,
    f"Xenova/{DEFAULT_EMBEDDER}": DEFAULT_EMBEDDER,
    "multilingual": MULTILINGUAL_EMBEDDER,
    OPENSEARCH_PREFIX: f"{_OPENSEARCH_PRETRAINED}/{DEFAULT_EMBEDDER}",
    f"{OPENSEARCH_PREFIX}default": f"{_OPENSEARCH_PRETRAINED}/{DEFAULT_EMBEDDER}",
    f"{OPENSEARCH_PREFIX}multilingual": f"{_OPENSEARCH_PRETRAINED}/{MULTILINGUAL_EMBEDDER}",
}


class Embedder(Protocol):
    name: str
    is_english_only: bool

    @property
    def window(self) -> int:
        """How many tokens of a text it reads, not counting its own special tokens."""

    def count(self, text: str) -> int:
        """The number of tokens in the text, or an estimate that is on the high side."""

    def embed(self, texts: Sequence[str], are_queries: bool = False) -> Vectors:
        """One unit vector for each text."""


def canonical_embedder_name(name: str) -> str:
    """The same name for every alias and copy of a model."""
    name = name.removeprefix("sentence-transformers/")
    return _ALIASES.get(name, name)


def normalise_vectors(vectors: NDArray[np.floating]) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)
