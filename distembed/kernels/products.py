"""Products of a CSR tile with a dense block whose width is a multiple of `PANEL`."""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.panels import PANEL
from distembed.kernels.simd import load, multiply_add, store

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
