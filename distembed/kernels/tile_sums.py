"""Scaling, summing and copying the non-zeros of a CSR tile."""

import numpy as np

from distembed.kernels.jit import kernel


@kernel
def scale_into(
    counts: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    row_factors: np.ndarray,
    column_factors: np.ndarray,
    data: np.ndarray,
) -> None:
    for row in range(len(indptr) - 1):
        factor = row_factors[row]
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            data[at] = np.float32(counts[at]) * (factor * column_factors[indices[at]])


@kernel
def scale_rows(data: np.ndarray, indptr: np.ndarray, factors: np.ndarray) -> None:
    for row in range(len(indptr) - 1):
        factor = factors[row]
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            data[at] *= factor


@kernel
def add_row_squares(data: np.ndarray, indptr: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(indptr) - 1):
        total = 0.0
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += np.float64(data[at]) * data[at]
        totals[row] += total


@kernel
def add_column_sums(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    row_factors: np.ndarray,
    totals: np.ndarray,
) -> None:
    for row in range(len(indptr) - 1):
        factor = row_factors[row]
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            totals[indices[at]] += factor * data[at]


@kernel
def append_rows(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    first_column: int,
    ends: np.ndarray,
    wide_data: np.ndarray,
    wide_indices: np.ndarray,
) -> None:
    """Copy each row to where that row of a wider tile `ends` so far."""
    for row in range(len(indptr) - 1):
        end = np.uint64(ends[row])
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            wide_data[end], wide_indices[end] = data[at], indices[at] + first_column
            end += np.uint64(1)
        ends[row] = end
