"""An embedder and a reranker that run in this process."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np

from pawlwork.errors import PawlError
from pawlwork.models.embedding.checkpoint import ModelCheckpoint
from pawlwork.models.embedding.embedder import DEFAULT_EMBEDDER, ENGLISH_ONLY_NAME, Vectors, normalise_vectors

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_DEFAULT_WINDOW = 256
_MAX_RERANKER_TOKENS = 512
_MAX_QUESTION_CHARACTERS = 500
_SPECIAL_TOKENS = 2  # One at the start of a text, and one at its end.
_MAX_CHARACTERS_PER_TOKEN = 30  # Text beyond this cannot fit the window, so it is not even tokenised.
_E5_NAME = re.compile(r"(^|[/-])e5-")  # These models are trained with a prefix before each text.


class LocalEmbedder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.is_english_only = bool(ENGLISH_ONLY_NAME.search(name))
        self._checkpoint = ModelCheckpoint(_checkpoint_name(name))
        self._passage_prefix = ""
        self._query_prefix = ""
        if _E5_NAME.search(name):
            self._passage_prefix = "passage: "
            self._query_prefix = "query: "

    @cached_property
    def window(self) -> int:
        config = self._checkpoint.read_config("sentence_bert_config.json")
        max_tokens: int = config.get("max_seq_length", _DEFAULT_WINDOW)
        return max_tokens - _SPECIAL_TOKENS - self.count(self._passage_prefix)

    def count(self, text: str) -> int:
        return len(self._checkpoint.tokenizer.encode(text, add_special_tokens=False))

    def embed(self, texts: Sequence[str], are_queries: bool = False) -> Vectors:
        # Load these here, so that the threads do not each load them.
        tokenizer = self._checkpoint.tokenizer
        network = self._checkpoint.network
        prefix = self._query_prefix if are_queries else self._passage_prefix
        max_tokens = self.window + _SPECIAL_TOKENS + self.count(prefix)

        def embed_text(text: str) -> Vectors:
            encoding = tokenizer.encode(prefix + text[: max_tokens * _MAX_CHARACTERS_PER_TOKEN])
            states = network(_truncate(encoding.ids, max_tokens), _truncate(encoding.type_ids, max_tokens))
            if states.ndim == 1:
                raise PawlError(f"{self.name} scores pairs, and embeds nothing. Give it as --reranker.")
            if self._pools_by_first_token:
                return np.asarray(states[0])
            return np.asarray(states.mean(axis=0))

        return normalise_vectors(_map_in_threads(embed_text, texts))

    @cached_property
    def _pools_by_first_token(self) -> bool:
        return bool(self._checkpoint.read_config("1_Pooling/config.json").get("pooling_mode_cls_token"))


class Reranker:
    """A cross-encoder, which reads a question and a passage together."""

    def __init__(self, name: str) -> None:
        self._name = DEFAULT_RERANKER if name == "default" else name
        self._checkpoint = ModelCheckpoint(self._name)

    def score(self, question: str, passages: Sequence[str]) -> list[float]:
        tokenizer = self._checkpoint.tokenizer
        network = self._checkpoint.network
        config = self._checkpoint.read_config("config.json")
        max_tokens = min(_MAX_RERANKER_TOKENS, config.get("max_position_embeddings", _MAX_RERANKER_TOKENS))
        if not passages:
            return []

        def score_passage(passage: str) -> Vectors:
            pair = (question[:_MAX_QUESTION_CHARACTERS], passage[: max_tokens * _MAX_CHARACTERS_PER_TOKEN])
            encoding = tokenizer.encode(pair)
            scores = network(_truncate(encoding.ids, max_tokens), _truncate(encoding.type_ids, max_tokens))
            if scores.ndim != 1:
                raise PawlError(f"{self._name} is not a cross-encoder. Name one such as {DEFAULT_RERANKER}.")
            return scores

        return [float(scores[-1]) for scores in _map_in_threads(score_passage, passages)]


def _checkpoint_name(name: str) -> str:
    """A folder, or the model's full name on the hub."""
    if "/" in name or Path(name).is_dir():
        return name
    if name == DEFAULT_EMBEDDER:
        return f"Xenova/{name}"
    return f"sentence-transformers/{name}"


def _truncate(tokens: list[int], max_tokens: int) -> list[int]:
    """The special token at the end is kept."""
    if len(tokens) <= max_tokens:
        return tokens
    return tokens[: max_tokens - 1] + tokens[-1:]


def _map_in_threads(function: Callable[[str], Vectors], texts: Sequence[str]) -> Vectors:
    if len(texts) == 1:
        return np.stack([function(texts[0])])
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(cores) as pool:
        return np.stack(list(pool.map(function, texts)))
