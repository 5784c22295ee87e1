"""Loops over a sparse tile, which is given as the CSR arrays `data`, `indices` and `indptr`.

The products take contiguous float32 blocks whose width is a multiple of `PANEL`. They go through
the tile once for each panel of columns, which they keep in registers.
"""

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
    width = block.shape[1]
    one = np.uint64(1)
    for panel in range(0, width, PANEL):
        for row in range(len(indptr) - 1):
            entry = np.uint64(indptr[row])
            stop = np.uint64(indptr[row + 1])
            if entry == stop:
                continue
            even_sum = load(out, row * width + panel, PANEL)
            odd_sum = load(_ZEROS, 0, PANEL)
            while entry + one < stop:
                source = load(block, np.int64(indices[entry]) * width + panel, PANEL)
                even_sum = multiply_add(data[entry], source, even_sum)
                source = load(block, np.int64(indices[entry + one]) * width + panel, PANEL)
                odd_sum = multiply_add(data[entry + one], source, odd_sum)
                entry += one + one
            if entry < stop:
                source = load(block, np.int64(indices[entry]) * width + panel, PANEL)
                even_sum = multiply_add(data[entry], source, even_sum)
            store(out, row * width + panel, multiply_add(np.float32(1), odd_sum, even_sum))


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
            unscaled = load(block, row * width + panel, PANEL)
            source = multiply_add(row_scales[row], unscaled, zeros)
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                target = np.int64(indices[entry]) * width + panel
                store(out, target, multiply_add(data[entry], source, load(out, target, PANEL)))


@kernel
def scale_into(
    counts: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    row_factors: np.ndarray,
    column_factors: np.ndarray,
    data: np.ndarray,
) -> None:
    """Fill `data` with each count times its row's factor and its column's."""
    for row in range(len(indptr) - 1):
        factor = row_factors[row]
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            data[entry] = np.float32(counts[entry]) * (factor * column_factors[indices[entry]])


@kernel
def scale_rows(data: np.ndarray, indptr: np.ndarray, factors: np.ndarray) -> None:
    """Multiply each row by its factor, in place."""
    for row in range(len(indptr) - 1):
        factor = factors[row]
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            data[entry] *= factor


@kernel
def add_row_squares(data: np.ndarray, indptr: np.ndarray, totals: np.ndarray) -> None:
    """Add each row's sum of squares to its total, in float64."""
    for row in range(len(indptr) - 1):
        total = 0.0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += np.float64(data[entry]) * data[entry]
        totals[row] += total


@kernel
def add_column_sums(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    row_factors: np.ndarray,
    totals: np.ndarray,
) -> None:
    """`totals += row_factors @ tile`."""
    for row in range(len(indptr) - 1):
        factor = row_factors[row]
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            totals[indices[entry]] += factor * data[entry]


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
    """Copy each row to where that row of a wider tile `ends` so far, and advance `ends`."""
    for row in range(len(indptr) - 1):
        end = np.uint64(ends[row])
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column = indices[entry] + first_column
            wide_data[end] = data[entry]
            wide_indices[end] = column
            end += np.uint64(1)
        ends[row] = end


@kernel
def random_rows(hashes: np.ndarray, seed: np.uint64, dim: int) -> np.ndarray:
    """Return for each hash `dim` numbers from -1 to 1, which depend on it and the seed alone."""
    rows = np.empty((len(hashes), dim), np.float32)
    for row in range(len(hashes)):
        state = mix(hashes[row] ^ mix(seed))
        for column in range(dim):
            state += GOLDEN  # This step and `mix` make the generator SplitMix64.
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
