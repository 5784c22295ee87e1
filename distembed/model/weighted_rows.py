"""The weighted rows `X`, derived tile by tile from the stored counts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from distembed.kernels.tile_sums import scale_into, scale_rows
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Band, Strips, Tile, TiledMatrix

_STEPS = {
    "log": lambda data: np.log(data, out=data),
    "log1p": lambda data: np.log1p(data, out=data),
    "positive": lambda data: np.maximum(data, 0, out=data),
    "sqrt": lambda data: np.sqrt(data, out=data),
}


def count_matrix(cooccurrence: AnyStage) -> TiledMatrix:
    rows, columns = (
        Strips(tuple(cooccurrence.record[f"{axis}_edges"])) for axis in ("row", "column")
    )
    return TiledMatrix(cooccurrence.location / "tiles", rows, columns)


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

    def of_band(self, counts: Band, first_row: int) -> Band:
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
        return Band(counts.rows, counts.columns, tiles)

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
        for data, indices, indptr in (self.counts.read(strip, at) for at in range(len(columns))):
            first, last = bounds = indptr[inside.start : inside.stop + 1]
            tiles.append(Tile(data[first:last], indices[first:last], bounds - first))
        weighted = Weighting.read(self.weights).of_band(
            Band(Strips((0, 1)), columns, [tiles]), word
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
                [tiles] = weighting.of_band(self.counts.read_band(span), span.start).tiles
                parts = [self.counts.as_scipy(tile, at, inside) for at, tile in enumerate(tiles)]
                strips.append(scipy.sparse.hstack(parts, format="csr"))
        return scipy.sparse.vstack(strips, format="csr")
