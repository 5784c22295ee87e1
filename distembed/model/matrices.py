"""The weighted rows `X`, derived tile by tile from the stored counts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array
import numpy as np
from dask.delayed import Delayed

from distembed.corpus.counting.cooccurrence import Counts
from distembed.kernels.sparse import append_rows, scale_into, scale_rows
from distembed.runtime.collections import array_of, delayed_chunks
from distembed.store.manifest import AnyStage
from distembed.store.tiles import SparseBlock, Strips, Tile, TiledMatrix, count_matrix

_STEPS = {
    "log": lambda data: np.log(data, out=data),
    "log1p": lambda data: np.log1p(data, out=data),
    "positive": lambda data: np.maximum(data, 0, out=data),
    "sqrt": lambda data: np.sqrt(data, out=data),
}


@dataclass(frozen=True)
class Weighting:
    """Entry `(t, c)` is `row_scales[t] * f(count * row_factors[t] * column_factors[c])`.

    Only those vectors are stored. Weighting a tile again costs less than reading a second copy.
    """

    formula: Mapping[str, Any]
    row_factors: np.ndarray
    column_factors: np.ndarray
    row_scales: np.ndarray | None = None

    @classmethod
    def read(cls, weights: AnyStage) -> Weighting:
        arrays = map(weights.read, ("row_factors", "column_factors", "row_scales"))
        return cls(weights.record["formula"], *arrays)

    def of_band(self, counts: SparseBlock, first_row: int) -> SparseBlock:
        # One array for all the tiles is large enough to get huge pages, which fill much faster.
        sizes = [len(tile.data) for strip in counts.tiles for tile in strip]
        rooms = iter(np.split(np.empty(sum(sizes), np.float32), np.cumsum(sizes)[:-1]))
        tiles = []
        for rows, own in counts:
            words = slice(first_row + rows.start, first_row + rows.stop)
            tiles.append(
                [
                    self._of_tile(tile, words, counts.columns, at, next(rooms))
                    for at, tile in enumerate(own)
                ]
            )
        return SparseBlock(counts.rows, counts.columns, tiles)

    def _of_tile(
        self, counts: Tile, rows: slice, columns: Strips, column: int, data: np.ndarray
    ) -> Tile:
        by_row = self.row_factors[rows, self.formula["window_of_strip"][column]].copy()
        scale_into(*counts, by_row, self.column_factors[columns[column]].copy(), data)
        for step in self.formula["steps"]:
            _STEPS[step](data)
        if self.row_scales is not None:
            scale_rows(data, counts.indptr, self.row_scales[rows].copy())
        return counts._replace(data=data)


@dataclass(frozen=True)
class WeightedRows:
    """A model's rows, for taking some of them."""

    counts: TiledMatrix
    weights: AnyStage

    @classmethod
    def open(cls, cooccurrence: AnyStage, weights: AnyStage) -> WeightedRows:
        return cls(count_matrix(cooccurrence), weights)

    @property
    def measure(self) -> str:
        return self.weights.record["formula"]["measure"]

    def mean(self) -> np.ndarray:
        return self.weights.read("mean_row").astype(np.float64)

    def dense_row(self, word: int) -> np.ndarray:
        """Return a word's counts and its row of `X`; shape (2, columns)."""
        [(strip, inside)] = self.counts.rows.covering(slice(word, word + 1))
        tiles, columns = [], self.counts.columns
        for data, indices, indptr in self.counts.read_strip(strip):
            first, last = bounds = indptr[inside.start : inside.stop + 1]
            tiles.append(Tile(data[first:last], indices[first:last], bounds - first))
        weighted = Weighting.read(self.weights).of_band(
            SparseBlock(Strips((0, 1)), columns, [tiles]), word
        )
        dense = np.zeros((2, columns.size))
        for span, counted, weighed in zip(columns, tiles, weighted.tiles[0], strict=True):
            dense[:, span][:, counted.indices] = counted.data, weighed.data
        return dense

    def take(self, words: slice | np.ndarray) -> Any:
        """Return a range of the rows of `X`, or some in rising order, as a SciPy CSR array."""
        import scipy.sparse

        numbers, weighting = np.arange(self.counts.rows.size)[words], Weighting.read(self.weights)
        strips = []
        for span in self.counts.rows:
            inside = numbers[(span.start <= numbers) & (numbers < span.stop)] - span.start
            if len(inside):
                [tiles] = weighting.of_band(self.counts.read_rows(span), span.start).tiles
                parts = [self.counts.as_scipy(tile, at, inside) for at, tile in enumerate(tiles)]
                strips.append(scipy.sparse.hstack(parts, format="csr"))
        return scipy.sparse.vstack(strips, format="csr")


WIDEST_BAND = 1 << 15
_SHORT_ROW = 24


def bands_of(counts: Counts) -> Strips:
    """Join the light strips of rare words, since each band returns a whole block to the solver."""
    loads = counts.record["strip_nonzeros"]
    return count_matrix(counts).rows.merged(loads, max(loads), WIDEST_BAND)


def band_bytes(counts: Counts, bands: Strips) -> list[int]:
    """Return the size of each band, once it is weighted."""
    matrix, loads = count_matrix(counts), counts.record["strip_nonzeros"]
    return [
        6 * sum(loads[strip] for strip, _ in matrix.rows.covering(band))
        + 4 * (band.stop - band.start) * len(matrix.columns)
        for band in bands
    ]


def counts_array(counts: Counts) -> dask.array.Array:
    matrix, bands = count_matrix(counts), bands_of(counts)
    chunks = bands.widths, [matrix.columns.size]
    return array_of("read-counts", matrix.read_rows, lambda at, _: [bands[at]], chunks, np.uint64)


def weighted_array(counts: dask.array.Array, weighting: Delayed) -> dask.array.Array:
    parts, firsts = delayed_chunks(counts), np.cumsum([0, *counts.chunks[0]]).tolist()
    return array_of(
        "weigh", Weighting.of_band, lambda at, _: [weighting, parts[at], firsts[at]], counts.chunks
    )


def coarsened(band: SparseBlock, columns: Strips) -> SparseBlock:
    """Join the tiles of rare words, whose rows are so short that starting one costs the most."""
    nonzeros = sum(len(tile.data) for strip in band.tiles for tile in strip)
    if nonzeros > _SHORT_ROW * band.rows.size * len(band.columns):
        return band
    tiles = [[_joined(own, band.columns, span) for span in columns] for own in band.tiles]
    return SparseBlock(band.rows, columns, tiles)


def _joined(tiles: Sequence[Tile], columns: Strips, span: slice) -> Tile:
    inside = [at for at, _ in columns.covering(span)]
    indptr = np.add.reduce([tiles[at].indptr for at in inside], dtype=np.int32)
    wide = Tile(np.empty(indptr[-1], np.float32), np.empty(indptr[-1], np.uint16), indptr)
    ends = indptr.copy()
    for at in inside:
        append_rows(*tiles[at], columns.edges[at] - span.start, ends, wide.data, wide.indices)
    return wide
