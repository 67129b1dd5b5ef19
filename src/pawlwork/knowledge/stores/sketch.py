"""A prefilter that speeds up the search of many vectors.

A full scan is limited by memory bandwidth. At 100,000 chunks it alone takes as long as a whole query in LanceDB. So the
sketch scans a PCA projection with a quarter of the dimensions, and scores only the most promising rows in full.
"""

import numpy as np
from numpy.typing import NDArray

from pawlwork.models.embedding.embedder import Vectors

MIN_SKETCH_ROWS = 30_000  # With fewer, a full scan takes only a few milliseconds.
_PCA_SAMPLE_ROWS = 10_000
_THRESHOLD_SAMPLE_STRIDE = 7  # A sample of the rough scores gives nearly as good a threshold as all of them.
_RESCORED_ROWS_PER_RESULT = 20


class Sketch:
    def __init__(self, matrix: Vectors) -> None:
        dimension = matrix.shape[1]
        sample = matrix[:: max(1, len(matrix) // _PCA_SAMPLE_ROWS)]
        covariance = np.cov(sample, rowvar=False).reshape(dimension, -1)
        _, axes = np.linalg.eigh(covariance)  # They are in ascending order of variance.
        kept_axes = max(1, dimension // 4)
        self._axes = np.ascontiguousarray(axes[:, -kept_axes:], np.float32)
        self._projection = self._axes.T @ matrix.T
        self._matrix = matrix

    def scores(self, vector: Vectors, mask: NDArray[np.bool_] | None, k: int) -> Vectors:
        """Return exact scores for the rows that may be among the best `k` in `mask`, and -inf for all others."""
        rough_scores = (vector @ self._axes) @ self._projection
        if mask is not None:
            rough_scores[~mask] = -np.inf

        rows_to_rescore = max(k * _RESCORED_ROWS_PER_RESULT, len(rough_scores) // 100)
        sample = rough_scores[::_THRESHOLD_SAMPLE_STRIDE]
        rank_in_sample = min(len(sample), rows_to_rescore // _THRESHOLD_SAMPLE_STRIDE + 1)
        threshold = np.partition(sample, -rank_in_sample)[-rank_in_sample]
        chosen_rows = np.flatnonzero(rough_scores > threshold)

        scores = np.full(len(rough_scores), -np.inf, np.float32)
        scores[chosen_rows] = self._matrix[chosen_rows] @ vector
        return scores
