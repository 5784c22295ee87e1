"""Products of a CSR tile with a dense block whose width is a multiple of `PANEL`."""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.panels import PANEL
from distembed.kernels.simd import load, multiply_add, prefetch, store

_ZEROS = np.zeros(PANEL, np.float32)
_LOOKAHEAD = np.uint64(12)
_FLOATS_PER_LINE = 16


@kernel
def add_product(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, block: np.ndarray, out: np.ndarray
) -> None:
    """`out += tile @ block`."""
    width = block.shape[1]
    for panel in range(0, width, PANEL):
        for row in range(len(indptr) - 1):
            if indptr[row] == indptr[row + 1]:
                continue
            total = load(out, row * width + panel, PANEL)
            for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                source = load(block, np.int64(indices[at]) * width + panel, PANEL)
                total = multiply_add(data[at], source, total)
            store(out, row * width + panel, total)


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
    zeros, last = load(_ZEROS, 0, PANEL), np.uint64(len(indices) - 1)
    for panel in range(0, width, PANEL):
        for row in range(len(indptr) - 1):
            if indptr[row] == indptr[row + 1]:
                continue
            source = multiply_add(row_scales[row], load(block, row * width + panel, PANEL), zeros)
            for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                coming = np.int64(indices[min(at + _LOOKAHEAD, last)]) * width + panel
                for line in range(0, PANEL, _FLOATS_PER_LINE):
                    prefetch(out, coming + line)
                target = np.int64(indices[at]) * width + panel
                store(out, target, multiply_add(data[at], source, load(out, target, PANEL)))


@kernel
def subtract_outer(out: np.ndarray, by_row: np.ndarray, by_column: np.ndarray) -> None:
    """`out -= outer(by_row, by_column)`, with no copy."""
    for row in range(len(out)):
        factor = by_row[row]
        for column in range(len(by_column)):
            out[row, column] -= factor * by_column[column]
