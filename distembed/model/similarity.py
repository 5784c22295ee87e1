"""Dense blocks of the similarity matrix: computed from the rows, or read where it is stored."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.base import tokenize

from distembed.kernels.panels import PANEL, aligned_zeros
from distembed.kernels.sparse import add_product
from distembed.model.matrices import WeightedRows
from distembed.runtime.collections import stored_array
from distembed.runtime.graphs import Call
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips, TiledMatrix, count_matrix

BLOCK_WORDS = 2048
_OF_DISTANCE: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "euclidean": lambda distance: 1 / (1 + distance),
    "hellinger-distance": lambda distance: 1 - distance / np.sqrt(2),
}


def similarity_block(rows: WeightedRows, first: slice, second: slice, centred: bool) -> np.ndarray:
    """Compare two ranges of words. Only inner products can be centred here."""
    left, right = rows.take(first), rows.take(second)
    block = compare_rows(rows.measure, left, right, first == second)
    if not centred:
        return block
    mean = rows.mean()
    return centre_block(block, left @ mean, right @ mean, float(mean @ mean))


def compare_rows(measure: str, left: Any, right: Any, same: bool) -> np.ndarray:
    if measure in _OF_DISTANCE:
        return _OF_DISTANCE[measure](_distances(left, right, same)).astype(np.float32)
    return _inner_products(left, right)


def similarity_entries(
    stages: Mapping[str, AnyStage], first: np.ndarray, second: np.ndarray, centred: bool
) -> np.ndarray:
    """Return the entries `[first[k], second[k]]` without reading any other."""
    chosen = _ChosenRows.read(stages, np.concatenate([first, second]))
    left, right = np.arange(2 * len(first)).reshape(2, -1)
    entries = chosen.compared((chosen.rows[left] * chosen.rows[right]).sum(axis=1), left, right)
    return chosen.centred(entries, left, right) if centred else entries


def similarity_among(stages: Mapping[str, AnyStage], words: np.ndarray) -> list[np.ndarray]:
    """Return some words' block of the matrix, before and after centring."""
    chosen, (left, right) = _ChosenRows.read(stages, words), np.ogrid[: len(words), : len(words)]
    block = chosen.compared((chosen.rows @ chosen.rows.T).toarray(), left, right)
    return [block, chosen.centred(block, left, right)]


@dataclass(frozen=True)
class _ChosenRows:
    """Some rows of `X` in float64, with their means in the similarity matrix."""

    rows: Any
    measure: str
    means: np.ndarray
    grand_mean: float

    @classmethod
    def read(cls, stages: Mapping[str, AnyStage], words: np.ndarray) -> _ChosenRows:
        every = WeightedRows.open(stages["cooccurrence"], stages["weights"])
        distinct, places = np.unique(words, return_inverse=True)
        rows, measure = every.take(distinct).astype(np.float64)[places], every.measure
        if centring := stages.get("centring"):
            return cls(
                rows, measure, centring.read("row_means")[words], centring.record["grand_mean"]
            )
        mean = every.mean()
        return cls(rows, measure, rows @ mean, float(mean @ mean))

    def compared(self, products: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if self.measure not in _OF_DISTANCE:
            return products
        squares = (self.rows * self.rows).sum(axis=1)
        distances = np.sqrt(np.maximum(squares[left] + squares[right] - 2 * products, 0))
        return _OF_DISTANCE[self.measure](distances)

    def centred(self, entries: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return entries - self.means[left] - self.means[right] + self.grand_mean


def centre_block(
    block: np.ndarray, row_means: np.ndarray, column_means: np.ndarray, grand_mean: float
) -> np.ndarray:
    centred = block - row_means[:, None].astype(np.float32)
    centred -= (column_means - grand_mean).astype(np.float32)
    return centred


def _inner_products(left: Any, right: Any) -> np.ndarray:
    """Return `left @ right.T`, making one panel of `right` dense at a time."""
    block = np.empty((left.shape[0], right.shape[0]), np.float32)
    dense = aligned_zeros(right.shape[1], PANEL)
    indices, indptr = left.indices.astype(np.uint32), left.indptr.astype(np.int32)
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
    left, right = left.astype(np.float64), right.astype(np.float64)
    squares = (left * left).sum(axis=1)[:, None] + (right * right).sum(axis=1)
    squares -= 2 * (left @ right.T).toarray()
    if same:
        np.fill_diagonal(squares, 0)
    return np.sqrt(np.maximum(squares, 0))


def cooccurrence_array(cooccurrence: AnyStage) -> dask.array.Array:
    counts = count_matrix(cooccurrence)
    rows, columns = counts.rows.refined(BLOCK_WORDS), counts.columns.refined(2 * BLOCK_WORDS)
    name = f"cooccurrence-{tokenize(cooccurrence.location.url)}"
    return _blocks(name, partial(_count_block, counts), rows, columns, np.int64)


def similarity_array(stages: Mapping[str, AnyStage], centred: bool) -> dask.array.Array:
    if "centring" in stages:
        matrix = stored_array("read-similarity", stages["similarity"].array("matrix"))
        return _centred(matrix, stages["centring"]) if centred else matrix
    strips = Strips.regular(stages["vocabulary"].record["targets"], BLOCK_WORDS)
    name = f"similarity-{tokenize(stages['weights'].location.url, centred)}"
    rows = WeightedRows.open(stages["cooccurrence"], stages["weights"])
    return _blocks(
        name, partial(similarity_block, rows, centred=centred), strips, strips, np.float32
    )


def _centred(matrix: dask.array.Array, centring: AnyStage) -> dask.array.Array:
    means = dask.array.from_array(centring.read("row_means"), matrix.chunks[:1], inline_array=True)
    arguments = matrix, "ij", means, "i", means, "j", centring.record["grand_mean"], None
    return dask.array.blockwise(
        Call("centre", centre_block), "ij", *arguments, meta=matrix._meta, align_arrays=False
    )


def _blocks(
    name: str,
    block: Callable[[slice, slice], np.ndarray],
    rows: Strips,
    columns: Strips,
    dtype: Any,
) -> dask.array.Array:
    """Chunks are made on demand, so a million words need no graph of a quarter-million tasks."""
    chunks = tuple(tuple(np.diff(strips.edges).tolist()) for strips in (rows, columns))
    row_numbers, column_numbers = (
        dask.array.arange(strips.size, chunks=(sizes,))
        for strips, sizes in zip((rows, columns), chunks, strict=True)
    )
    array: dask.array.Array = dask.array.blockwise(
        partial(_block_of, block),
        "ij",
        row_numbers,
        "i",
        column_numbers,
        "j",
        name=name,
        meta=np.empty((0, 0), dtype),
        align_arrays=False,  # Aligning would warn that two rows of chunks make a large grid.
    )
    return array


def _block_of(
    block: Callable[[slice, slice], np.ndarray], rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    return block(*(slice(int(numbers[0]), int(numbers[-1]) + 1) for numbers in (rows, columns)))


def _count_block(counts: TiledMatrix, rows: slice, columns: slice) -> np.ndarray:
    [(row, inside)], [(column, across)] = (
        counts.rows.covering(rows),
        counts.columns.covering(columns),
    )
    tile = counts.as_scipy(counts.read_strip(row)[column], column, np.r_[inside])
    return tile[:, across].astype(np.int64).toarray()
