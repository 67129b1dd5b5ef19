"""An embedder and a reranker that run in this process."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pawlwork.errors import PawlError
from pawlwork.models.embedding.checkpoint import ModelCheckpoint
from pawlwork.models.embedding.embedder import DEFAULT_EMBEDDER, Vectors, normalise_vectors

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_USUAL_WINDOW = 256
_MARKS = 2
_CHARACTERS_A_TOKEN = 30  # No more than this much text can fit, so no more is tokenised.
_ENGLISH = re.compile(r"(?i)(^|/)(all-|multi-qa-|msmarco-|e5-)|-en(-|$)")


def _side_by_side(run: Callable[[str], Vectors], texts: Sequence[str]) -> Vectors:
    if len(texts) == 1:
        return np.stack([run(texts[0])])
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(cores) as pool:
        return np.stack(list(pool.map(run, texts)))


def _fitted(encoding: Any, most: int) -> tuple[list[int], list[int]]:
    """The closing mark is kept."""
    ids, types = (
        each if len(each) <= most else each[: most - 1] + each[-1:] for each in (encoding.ids, encoding.type_ids)
    )
    return ids, types


class LocalEmbedder:
    def __init__(self, name: str) -> None:
        self.name, self.is_english_only = name, bool(_ENGLISH.search(name))
        owner = "Xenova" if name == DEFAULT_EMBEDDER else "sentence-transformers"
        self._checkpoint = ModelCheckpoint(name if "/" in name or Path(name).is_dir() else f"{owner}/{name}")
        self._prefixes = ("passage: ", "query: ") if re.search(r"(^|[/-])e5-", name) else ("", "")

    @cached_property
    def window(self) -> int:
        most: int = self._checkpoint.settings("sentence_bert_config.json").get("max_seq_length", _USUAL_WINDOW)
        return most - _MARKS - self.count(self._prefixes[0])

    def count(self, text: str) -> int:
        return len(self._checkpoint.tokenizer.encode(text, add_special_tokens=False))

    def embed(self, texts: Sequence[str], are_queries: bool = False) -> Vectors:
        tokenizer, network, prefix = self._checkpoint.tokenizer, self._checkpoint.network, self._prefixes[are_queries]
        most = self.window + _MARKS + self.count(prefix)

        def pooled(text: str) -> Vectors:
            states = network(*_fitted(tokenizer.encode(prefix + text[: most * _CHARACTERS_A_TOKEN]), most))
            if states.ndim == 1:
                raise PawlError(f"{self.name} scores pairs, and embeds nothing. Give it as --reranker.")
            return np.asarray(states[0] if self._pools_by_first_token else states.mean(axis=0))

        return normalise_vectors(_side_by_side(pooled, texts))

    @cached_property
    def _pools_by_first_token(self) -> bool:
        return bool(self._checkpoint.settings("1_Pooling/config.json").get("pooling_mode_cls_token"))


class Reranker:
    """A cross-encoder, which reads a question and a passage together."""

    def __init__(self, name: str) -> None:
        self._name = DEFAULT_RERANKER if name == "default" else name
        self._checkpoint = ModelCheckpoint(self._name)

    def score(self, question: str, passages: Sequence[str]) -> list[float]:
        tokenizer, network = self._checkpoint.tokenizer, self._checkpoint.network
        most = min(512, self._checkpoint.settings("config.json").get("max_position_embeddings", 512))

        def scored(passage: str) -> Vectors:
            output = network(*_fitted(tokenizer.encode((question[:500], passage[: most * _CHARACTERS_A_TOKEN])), most))
            if output.ndim != 1:
                raise PawlError(f"{self._name} is no cross-encoder. Name one such as {DEFAULT_RERANKER}.")
            return output

        return [float(row[-1]) for row in _side_by_side(scored, passages)] if passages else []
