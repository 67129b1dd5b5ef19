"""Reorders the best hits with a cross-encoder. Alone it ranks real docs worse than the search, so both scores count."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from pawlwork.knowledge.documents import Hit
from pawlwork.knowledge.search.terms import without_link_targets

if TYPE_CHECKING:
    from pawlwork.models.embedding.local import Reranker

RERANKED_HITS = 10
_MAX_PASSAGE_CHARACTERS = 1200
_WEIGHT = 1 / 3  # Of the cross-encoder's z-score, beside that of the search.


@cache
def _load(name: str) -> "Reranker":
    from pawlwork.models.embedding.local import Reranker

    return Reranker(name)


def rerank(reranker: str, query: str, hits: list[Hit]) -> list[Hit]:
    best, rest = hits[:RERANKED_HITS], hits[RERANKED_HITS:]
    if len(best) < 2:
        return hits
    scores = np.array(_load(reranker).score(query, [_text_of(hit) for hit in best]))
    # The gains are never negative, so that the rest stay behind.
    spread = np.std([hit.score for hit in best]) or 1
    gains = (scores - scores.min()) / (scores.std() or 1) * spread * _WEIGHT / (1 - _WEIGHT)
    rescored = [replace(hit, score=hit.score + float(gain)) for hit, gain in zip(best, gains, strict=True)]
    return [*sorted(rescored, key=lambda hit: -hit.score), *rest]


def _text_of(hit: Hit) -> str:
    passage = " ".join(without_link_targets(hit.passages[0]).split())
    return f"{hit.document.title} > {hit.headings}\n{passage[:_MAX_PASSAGE_CHARACTERS]}"
