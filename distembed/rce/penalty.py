"""The level penalty of Eq. 6: `λ Σₖ |xᵏ - xᵏ⁻¹|²`, which is `λ |D W|²` for word vectors `W`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse

from distembed.rce.pooling import token_weights


def difference_matrix(
    words: np.ndarray, lengths: np.ndarray, depths: np.ndarray, vocabulary: int
) -> Any:
    """Return `D`, with a row for each sentence and each level after its first."""
    offsets, shape = np.append(0, np.cumsum(lengths)), (len(lengths), vocabulary)
    levels = [scipy.sparse.csr_array((0, vocabulary), dtype=np.float32)]
    for level in range(1, int(depths.max(initial=0))):
        weights = token_weights(lengths, depths, level).astype(np.float32)
        levels.append(
            scipy.sparse.csr_array((weights, words, offsets), shape=shape)[depths > level]
        )
    matrix = scipy.sparse.vstack(levels, format="csr")
    matrix.sum_duplicates()
    return matrix


def value_and_gradient(
    parts: Iterable[Any], vectors: np.ndarray, strength: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the penalty, its gradient, and the row sums of its Hessian."""
    value, gradient, curvature = 0.0, np.zeros_like(vectors), np.zeros(len(vectors))
    for part in parts:  # Each row of D is non-negative and sums to 1.
        differences = part @ vectors
        value += float(np.square(differences).sum(dtype=np.float64))
        gradient += part.T @ differences
        curvature += np.bincount(part.indices, part.data, len(vectors))
    return strength * value, 2 * strength * gradient, 2 * strength * curvature


def descend(parts: Iterable[Any], vectors: np.ndarray, strength: float, rate: float) -> float:
    """Take one diagonally damped gradient step in place, and return the penalty before it.

    Damping by the Hessian's row sums lowers the penalty at any rate and size of corpus.
    """
    value, gradient, curvature = value_and_gradient(parts, vectors, strength)
    vectors -= gradient * (rate / (1 + rate * curvature)).astype(vectors.dtype)[:, None]
    return value
