"""The similarity matrix `S` and its centred form `A`, as Dask arrays or a few entries at a time.

`S[s, t]` compares the weighted rows of two words. With the mean `m[s]` of each row of `S` and their
mean `g`, `A[s, t] = S[s, t] - m[s] - m[t] + g`. Each mean is weighted by the words' masses.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array
import numpy as np

from distembed.kernels.panels import PANEL, aligned_zeros
from distembed.kernels.sparse import add_product
from distembed.model.matrices import counts_array
from distembed.model.weighting import WeightedRows
from distembed.runtime.collections import blockwise, row_numbers, span_of, stored_array
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips

# The side of a dense chunk, which then has 16 MB.
BLOCK_WORDS = 2048
# The measures that are no inner product, as functions of the distance between two rows.
_OF_DISTANCE: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "euclidean": lambda distance: 1 / (1 + distance),
    "hellinger-distance": lambda distance: 1 - distance / np.sqrt(2),
}


def cooccurrence_array(cooccurrence: AnyStage) -> dask.array.Array:
    """Return the counts in chunks that are small enough for a user to make dense."""
    counts = counts_array(cooccurrence)
    rows = Strips.of_widths(counts.chunks[0]).refined(BLOCK_WORDS)
    columns = Strips.of_widths(counts.chunks[1]).refined(2 * BLOCK_WORDS)
    return counts.rechunk((rows.widths, columns.widths), method="tasks", threshold=np.inf)


def similarity_array(stages: Mapping[str, AnyStage], centred: bool) -> dask.array.Array:
    """Return `A`, or `S` if not `centred`; float32, shape (words, words)."""
    if "centring" in stages:
        matrix = stored_array("read-similarity", stages["similarity"].array("matrix"))
        return _centred_array(matrix, stages["centring"]) if centred else matrix
    # Each chunk reads its own rows, so that a few entries of a huge matrix cost only a few tasks.
    rows = WeightedRows.open(stages["cooccurrence"], stages["weights"])
    words = row_numbers(Strips.regular(rows.counts.rows.size, BLOCK_WORDS).widths)
    compare = partial(_similarity_chunk, rows, centred)
    return blockwise("similarity", compare, "ij", (words, "i"), (words, "j"))


def _centred_array(matrix: dask.array.Array, centring: AnyStage) -> dask.array.Array:
    means = dask.array.from_array(centring.read("row_means"), matrix.chunks[:1])
    grand_mean = centring.record["grand_mean"]
    operands = (matrix, "ij"), (means, "i"), (means, "j"), (grand_mean, None)
    return blockwise("centre", _centred_chunk, "ij", *operands)


def _similarity_chunk(
    rows: WeightedRows, centred: bool, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Compare two ranges of words. For inner products, `m = X mean` and `g = mean · mean`."""
    left = rows.take(span_of(first))
    right = rows.take(span_of(second))
    chunk = compare_rows(rows.measure, left, right, same=first[0] == second[0])
    if not centred:
        return chunk
    mean = rows.mean()
    return _centred_chunk(chunk, left @ mean, right @ mean, float(mean @ mean))


def _centred_chunk(
    chunk: np.ndarray, row_means: np.ndarray, column_means: np.ndarray, grand_mean: float
) -> np.ndarray:
    centred = chunk - row_means[:, None].astype(np.float32)
    centred -= (column_means - grand_mean).astype(np.float32)
    return centred


def compare_rows(measure: str, left: Any, right: Any, same: bool) -> np.ndarray:
    """Return the block of `S` for two CSR matrices of weighted rows, which may be the `same`."""
    if measure in _OF_DISTANCE:
        return _OF_DISTANCE[measure](_distances(left, right, same)).astype(np.float32)
    return _inner_products(left, right)


def _inner_products(left: Any, right: Any) -> np.ndarray:
    """Return `left @ right.T`, making one panel of `right` dense at a time."""
    block = np.empty((left.shape[0], right.shape[0]), np.float32)
    dense = aligned_zeros(right.shape[1], PANEL)
    indices = left.indices.astype(np.uint32)
    indptr = left.indptr.astype(np.int32)
    for start in range(0, right.shape[0], PANEL):
        panel = right[start : start + PANEL].tocoo()
        dense[panel.col, panel.row] = panel.data
        products = aligned_zeros(left.shape[0], PANEL)
        add_product(left.data, indices, indptr, dense, products)
        block[:, start : start + PANEL] = products[:, : panel.shape[0]]
        dense[panel.col, panel.row] = 0
    return block


def _distances(left: Any, right: Any, same: bool) -> np.ndarray:
    """Use float64, since the distance of near twins is a small difference of large numbers."""
    left = left.astype(np.float64)
    right = right.astype(np.float64)
    squares = (left * left).sum(axis=1)[:, None] + (right * right).sum(axis=1)
    squares -= 2 * (left @ right.T).toarray()
    if same:
        np.fill_diagonal(squares, 0)
    return np.sqrt(np.maximum(squares, 0))


def similarity_entries(
    stages: Mapping[str, AnyStage], first: np.ndarray, second: np.ndarray, centred: bool
) -> np.ndarray:
    """Return the entries `[first[k], second[k]]` without reading any other."""
    chosen = _ChosenRows.read(stages, np.concatenate([first, second]))
    left = np.arange(len(first))
    right = left + len(first)
    products = (chosen.rows[left] * chosen.rows[right]).sum(axis=1)
    entries = chosen.compared(products, left, right)
    return chosen.centred(entries, left, right) if centred else entries


def similarity_among(stages: Mapping[str, AnyStage], words: np.ndarray) -> list[np.ndarray]:
    """Return some words' block of the matrix, before and after centring."""
    chosen = _ChosenRows.read(stages, words)
    left, right = np.ogrid[: len(words), : len(words)]
    products = (chosen.rows @ chosen.rows.T).toarray()
    block = chosen.compared(products, left, right)
    return [block, chosen.centred(block, left, right)]


@dataclass(frozen=True)
class _ChosenRows:
    """Some weighted rows in float64, with their means in the similarity matrix.

    The methods take the positions among these rows of each entry's `left` and `right` word.
    """

    rows: Any
    measure: str
    means: np.ndarray
    grand_mean: float

    @classmethod
    def read(cls, stages: Mapping[str, AnyStage], words: np.ndarray) -> _ChosenRows:
        matrix = WeightedRows.open(stages["cooccurrence"], stages["weights"])
        distinct, positions = np.unique(words, return_inverse=True)
        rows = matrix.take(distinct).astype(np.float64)[positions]
        if "centring" in stages:
            means = stages["centring"].read("row_means")[words]
            return cls(rows, matrix.measure, means, stages["centring"].record["grand_mean"])
        mean = matrix.mean()
        return cls(rows, matrix.measure, rows @ mean, float(mean @ mean))

    def compared(self, products: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Turn inner products into entries of `S`."""
        if self.measure not in _OF_DISTANCE:
            return products
        squares = (self.rows * self.rows).sum(axis=1)
        distances = np.sqrt(np.maximum(squares[left] + squares[right] - 2 * products, 0))
        return _OF_DISTANCE[self.measure](distances)

    def centred(self, entries: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return entries - self.means[left] - self.means[right] + self.grand_mean
