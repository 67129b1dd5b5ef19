"""Merges the keyword ranking and the vector ranking into one, by z-score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pawlwork.knowledge.stores.store import Candidate

FUSION_VERSION = "z-score/2"
FUSION_DEPTH = 100  # How many documents each ranking contributes.
# Among few documents an embedder rarely confuses two, and word counts say little. Among many it is the other way round.
_INDEX_SIZES = (500, 1500)
_VECTOR_WEIGHTS = (2 / 3, 1 / 2)
_MIN_VECTOR_TRUST = 0.05  # This is enough to order the documents that no keyword matches.


class FusedCandidate(NamedTuple):
    id: str
    score: float
    chunks: list[int]  # The best chunk in each ranking. That of the ranking which added more to the score is first.


class _Ranking(NamedTuple):
    candidates: Sequence[Candidate]
    z_scores: list[float]
    weight: float


class _Contribution(NamedTuple):
    gain: float
    chunk: int


def fuse(
    by_keyword: Sequence[Candidate],
    by_vector: Sequence[Candidate],
    vector_trust: float,
    index_size: int,
    k: int | None = None,
) -> list[FusedCandidate]:
    """Return the best `k` documents by the weighted mean of their z-scores.

    `vector_trust` is the share of the query that the embedder understands. `index_size` counts documents.
    A document that is missing from one ranking gets that ranking's lowest score.
    """
    # If few documents contain a keyword, the others are known to score 0, and are counted as such. Otherwise the only
    # match for a rare word would get an average z-score.
    keyword_scores = [candidate.score for candidate in by_keyword]
    keyword_scores += [0.0] * (len(by_vector) - len(by_keyword))
    vector_scores = [candidate.score for candidate in by_vector]
    vector_weight = max(vector_trust**2, _MIN_VECTOR_TRUST) * float(
        np.interp(index_size, _INDEX_SIZES, _VECTOR_WEIGHTS)
    )
    rankings = [
        _Ranking(by_keyword, _z_scores(keyword_scores), 1 - vector_weight),
        _Ranking(by_vector, _z_scores(vector_scores), vector_weight),
    ]

    base_score = 0.0
    total_gains: dict[str, float] = {}
    contributions: dict[str, list[_Contribution]] = {}
    for ranking in rankings:
        lowest = min(ranking.z_scores)
        base_score += ranking.weight * lowest
        for candidate, z_score in zip(ranking.candidates, ranking.z_scores, strict=False):
            gain = ranking.weight * (z_score - lowest)
            total_gains[candidate.id] = total_gains.get(candidate.id, 0) + gain
            contributions.setdefault(candidate.id, []).append(_Contribution(gain, candidate.chunk))

    fused = []
    for document_id in sorted(total_gains, key=total_gains.__getitem__, reverse=True)[:k]:
        largest_first = sorted(contributions[document_id], reverse=True)
        chunks = [contribution.chunk for contribution in largest_first]
        fused.append(FusedCandidate(document_id, base_score + total_gains[document_id], chunks))
    return fused


def _z_scores(scores: Sequence[float]) -> list[float]:
    values = np.array(scores or [0.0])
    deviation = values.std() or 1
    return list(((values - values.mean()) / deviation).tolist())
