"""Products of a CSR tile with a dense block whose width is a multiple of `PANEL`."""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.panels import PANEL
from distembed.kernels.simd import load, multiply_add, store
from distembed.kernels.spans import GOLDEN, mix

_ZEROS = np.zeros(PANEL, np.float32)


@kernel
def add_product(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, block: np.ndarray, out: np.ndarray
) -> None:
    """`out += tile @ block`. Two running sums keep each from waiting for its last addition."""
    width, one = block.shape[1], np.uint64(1)
    for panel in range(0, width, PANEL):
        for row in range(len(indptr) - 1):
            at, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
            if at == stop:
                continue
            even, odd = load(out, row * width + panel, PANEL), load(_ZEROS, 0, PANEL)
            while at + one < stop:
                source = load(block, np.int64(indices[at]) * width + panel, PANEL)
                even = multiply_add(data[at], source, even)
                source = load(block, np.int64(indices[at + one]) * width + panel, PANEL)
                odd = multiply_add(data[at + one], source, odd)
                at += one + one
            if at < stop:
                source = load(block, np.int64(indices[at]) * width + panel, PANEL)
                even = multiply_add(data[at], source, even)
            store(out, row * width + panel, multiply_add(np.float32(1), odd, even))


@kernel
def add_transposed_product(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    row_scales: np.ndarray,
    block: np.ndarray,
    out: np.ndarray,
) -> None:
    """`out += tile.T @ (row_scales[:, None] * block)`, with no transposed copy of the tile."""
    width = block.shape[1]
    zeros = load(_ZEROS, 0, PANEL)
    for panel in range(0, width, PANEL):
        for row in range(len(indptr) - 1):
            if indptr[row] == indptr[row + 1]:
                continue
            source = multiply_add(row_scales[row], load(block, row * width + panel, PANEL), zeros)
            for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                target = np.int64(indices[at]) * width + panel
                store(out, target, multiply_add(data[at], source, load(out, target, PANEL)))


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
