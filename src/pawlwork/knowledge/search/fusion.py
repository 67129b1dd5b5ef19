"""Fuses the keyword and the vector ranking by z-score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pawlwork.knowledge.stores.store import Candidate

FUSION = "z-score/1"
FUSION_DEPTH = 100  # The documents that each side hands in.
_LEAST_TRUST = 0.05  # Enough to order what no keyword finds.


class FusedCandidate(NamedTuple):
    id: str
    score: float
    chunks: list[int]  # Each side's best, that of the surer side first.


def _z_scores(scores: Sequence[float]) -> list[float]:
    values = np.array(scores or [0.0])
    return list(((values - values.mean()) / (values.std() or 1)).tolist())


def fuse(
    keyword: Sequence[Candidate], semantic: Sequence[Candidate], trust: float, k: int | None = None
) -> list[FusedCandidate]:
    """`trust` is how much of the query the embedder understands. With all of it, both sides weigh the same.

    A document that one side lacks gets that side's lowest score. Where few documents have a keyword, the others are
    known to score 0, and count so: otherwise the only match for a rare word would be merely average.
    """
    unmatched = [0.0] * (len(semantic) - len(keyword))
    share = max(trust**2, _LEAST_TRUST) / 2
    sides = [
        (keyword, _z_scores([*(each.score for each in keyword), *unmatched]), 1 - share),
        (semantic, _z_scores([each.score for each in semantic]), share),
    ]
    floor, totals, gains = 0.0, dict[str, float](), dict[str, list[tuple[float, int]]]()
    for candidates, scores, weight in sides:
        floor += weight * (lowest := min(scores))
        for (name, chunk, _), score in zip(candidates, scores, strict=False):
            totals[name] = totals.get(name, 0) + (gain := weight * (score - lowest))
            gains.setdefault(name, []).append((gain, chunk))
    best = sorted(totals, key=totals.__getitem__, reverse=True)[:k]
    return [
        FusedCandidate(name, floor + totals[name], [chunk for _, chunk in sorted(gains[name], reverse=True)])
        for name in best
    ]
