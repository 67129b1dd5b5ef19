"""Makes the scan of many vectors quicker: it is bound by memory, so most of it reads a quarter of each."""

import numpy as np
from numpy.typing import NDArray

from pawlwork.models.embedding.embedder import Vectors

FEWEST_ROWS = 30_000  # Below it a whole scan takes a few milliseconds.
_SAMPLE, _STRIDE = 10_000, 7
_RESCORED = 20  # For each that is wanted.


class Sketch:
    """The vectors along their principal axes. It only chooses the rows that are then scored exactly."""

    def __init__(self, matrix: Vectors) -> None:
        sample = matrix[:: max(1, len(matrix) // _SAMPLE)]
        axes = np.linalg.eigh(np.cov(sample, rowvar=False).reshape(sample.shape[1], -1))[1]
        self._axes = np.ascontiguousarray(axes[:, -max(1, len(axes) // 4) :], np.float32)
        self._matrix, self._columns = matrix, self._axes.T @ matrix.T

    def scores(self, vector: Vectors, passing: NDArray[np.bool_] | None, k: int) -> Vectors:
        """Exact for the rows that may be among the best `k` of those passing, and minus infinity for the others."""
        rough = (vector @ self._axes) @ self._columns
        if passing is not None:
            rough[~passing] = -np.inf
        some = rough[::_STRIDE]  # They tell the threshold nearly as well as all.
        count = min(len(some), max(k * _RESCORED, len(rough) // 100) // _STRIDE + 1)
        chosen = np.flatnonzero(rough > np.partition(some, -count)[-count])
        scores = np.full(len(rough), -np.inf, np.float32)
        scores[chosen] = self._matrix[chosen] @ vector
        return scores
