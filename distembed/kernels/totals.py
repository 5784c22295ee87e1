"""Exact totals of a CSR tile of counts."""

import numpy as np

from distembed.kernels.jit import kernel


@kernel
def add_totals(
    counts: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    row_totals: np.ndarray,
    column_totals: np.ndarray,
) -> None:
    """Add each count to the uint64 totals of its row and its column."""
    for row in range(len(indptr) - 1):
        total = np.uint64(0)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            count = np.uint64(counts[entry])
            total += count
            column_totals[indices[entry]] += count
        row_totals[row] += total
