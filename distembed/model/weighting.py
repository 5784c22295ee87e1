"""Turning counts into the weighted rows `X`.

Dask is not imported here, so that a query about a few words starts quickly.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from distembed.kernels.sparse import scale_into, scale_rows
from distembed.linalg.sparse_block import SparseBlock
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips, Tile, TiledMatrix, count_matrix

# The functions that a weighting's formula may name. Each works in place.
_STEPS = {
    "log": lambda data: np.log(data, out=data),
    # NumPy's own `log1p` has no vector code for most processors, and took 7% of a build.
    "log1p": lambda data: np.log(np.add(data, 1, out=data), out=data),
    "positive": lambda data: np.maximum(data, 0, out=data),
    "sqrt": lambda data: np.sqrt(data, out=data),
}


@dataclass(frozen=True)
class Weighting:
    """`X[t, c] = row_scales[t] * f(C[t, c] * row_factors[t] * column_factors[c])` where `C > 0`.

    Attributes
    ----------
    formula
        The `steps` that make up `f`, the `measure`, and each strip of columns' `window_of_strip`.
    row_factors
        A factor for each word in each window; shape (words, windows).
    column_factors, row_scales
        Shapes (columns,) and (words,). Without scales, the rows keep their lengths.
    """

    formula: Mapping[str, Any]
    row_factors: np.ndarray
    column_factors: np.ndarray
    row_scales: np.ndarray | None = None

    @classmethod
    def read(cls, weights: AnyStage) -> Weighting:
        return cls(
            weights.record["formula"],
            weights.read("row_factors"),
            weights.read("column_factors"),
            weights.read("row_scales"),
        )

    def apply(self, counts: SparseBlock, first_row: int) -> SparseBlock:
        """Weight some rows of the counts, which have the tiles of the stored matrix."""
        # One array for all the tiles is large enough to get huge pages, which fill much faster.
        values = np.empty(counts.nnz, np.float32)
        filled = 0
        weighted = []
        for rows, tiles in counts.strips():
            words = slice(first_row + rows.start, first_row + rows.stop)
            strip = []
            for column, tile in enumerate(tiles):
                data = values[filled : filled + len(tile.data)]
                filled += len(data)
                window = self.formula["window_of_strip"][column]
                self._fill(data, tile, words, window, counts.columns[column])
                strip.append(tile._replace(data=data))
            weighted.append(strip)
        return SparseBlock(counts.rows, counts.columns, weighted, np.float32)

    def _fill(
        self, data: np.ndarray, counts: Tile, words: slice, window: int, contexts: slice
    ) -> None:
        # The copies are contiguous and writable, so each kernel is compiled for one type of array.
        row_factors = self.row_factors[words, window].copy()
        column_factors = self.column_factors[contexts].copy()
        scale_into(*counts, row_factors, column_factors, data)
        for step in self.formula["steps"]:
            _STEPS[step](data)
        if self.row_scales is not None:
            scale_rows(data, counts.indptr, self.row_scales[words].copy())


@dataclass(frozen=True)
class WeightedRows:
    """Reads a few rows of `X` at once, without a graph."""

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
        tiles = [tile.rows(inside) for tile in self.counts.read_strip(strip)]
        counts = SparseBlock(Strips((0, 1)), self.counts.columns, [tiles], np.int64)
        weighted = Weighting.read(self.weights).apply(counts, word)
        return np.concatenate([counts.toarray(), weighted.toarray()], dtype=np.float64)

    def take(self, words: slice | np.ndarray) -> scipy.sparse.csr_array:
        """Return a range of the rows of `X`, or some in rising order."""
        numbers = np.arange(self.counts.rows.size)[words]
        weighting = Weighting.read(self.weights)
        strips = []
        for span in self.counts.rows:
            inside = numbers[(span.start <= numbers) & (numbers < span.stop)] - span.start
            if len(inside):
                weighted = weighting.apply(SparseBlock.read(self.counts, span), span.start)
                strips.append(weighted[inside[0] : inside[-1] + 1].tocsr()[inside - inside[0]])
        return scipy.sparse.vstack(strips, format="csr")
