"""Random vectors for words, and weighted sums of vectors."""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.spans import GOLDEN, mix


@kernel
def random_rows(hashes: np.ndarray, seed: np.uint64, dim: int) -> np.ndarray:
    """Return for each hash `dim` numbers from -1 to 1, which depend on it and the seed alone."""
    rows = np.empty((len(hashes), dim), np.float32)
    for row in range(len(hashes)):
        state = mix(hashes[row] ^ mix(seed))
        for column in range(dim):
            state += GOLDEN
            bits = mix(state) >> np.uint64(32)
            rows[row, column] = np.int64(bits) * 2.0**-31 - 1
    return rows


@kernel
def add_weighted_vectors(
    rows: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    vectors: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`sums += matrix @ vectors`, for a sparse matrix that is given entry by entry."""
    for entry in range(len(rows)):
        total = sums[rows[entry]]
        vector = vectors[columns[entry]]
        weight = weights[entry]
        for axis in range(len(vector)):
            total[axis] += weight * vector[axis]
