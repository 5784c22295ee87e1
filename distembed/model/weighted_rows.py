"""The weighted rows `X`, derived tile by tile from the stored counts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from distembed.kernels.tile_sums import scale_in_place
from distembed.store.arrays import read_array
from distembed.store.location import Location
from distembed.store.manifest import Stage
from distembed.store.memory import Memory
from distembed.store.tiles import Strips, Tile, TiledMatrix


def count_matrix(cooccurrence: Stage) -> TiledMatrix:
    rows, columns = (
        Strips(tuple(cooccurrence.record[f"{axis}_edges"])) for axis in ("row", "column")
    )
    return TiledMatrix(cooccurrence.location / "tiles", rows, columns)


@dataclass(frozen=True)
class WeightedRows:
    """Entry `(t, c)` is `row_scales[t] * f(count * row_factors[t] * column_factors[c])`.

    Only those vectors are stored. Weighting a tile again costs less than reading a second copy.
    """

    counts: TiledMatrix
    location: Location
    formula: Mapping[str, Any]
    memory: Memory = field(default_factory=Memory)

    @classmethod
    def open(cls, cooccurrence: Stage, weights: Stage, memory: Memory) -> WeightedRows:
        return cls(count_matrix(cooccurrence), weights.location, weights.record["formula"], memory)

    def vector(self, name: str) -> np.ndarray:
        """Return one of the weights stage's arrays."""
        place = self.location / name
        return self.memory.recent.fetch(place.url, lambda: read_array(place))

    def tile(self, row: int, column: int) -> Tile:
        """Return a weighted tile, without the row scales."""
        key = f"{self.location.url}/{row}.{column}"
        return self.memory.kept.fetch(key, lambda: self._weighted(row, column))

    def take(self, words: slice | np.ndarray) -> Any:
        """Return a range of the rows of `X`, or some in rising order, as a SciPy CSR array."""
        import scipy.sparse

        numbers = np.arange(self.counts.rows.size)[words]
        strips = []
        for row, span in enumerate(self.counts.rows):
            inside = numbers[(span.start <= numbers) & (numbers < span.stop)] - span.start
            if len(inside):
                tiles = [
                    self.counts.as_scipy(self.tile(row, column), column, inside)
                    for column in range(len(self.counts.columns))
                ]
                strips.append(scipy.sparse.hstack(tiles, format="csr"))
        rows = scipy.sparse.vstack(strips, format="csr")
        rows.data = rows.data * np.repeat(self.vector("row_scales")[words], np.diff(rows.indptr))
        return rows

    def _weighted(self, row: int, column: int) -> Tile:
        counts = self.counts.read(row, column)
        data = counts.data.astype(np.float32)
        window = self.formula["window_of_strip"][column]
        row_factors = self.vector("row_factors")[self.counts.rows[row], window].copy()
        column_factors = self.vector("column_factors")[self.counts.columns[column]]
        scale_in_place(data, counts.indices, counts.indptr, row_factors, column_factors)
        for step in self.formula["steps"]:
            _STEPS[step](data)
        return counts._replace(data=data)


_STEPS = {
    "log": lambda data: np.log(data, out=data),
    "log1p": lambda data: np.log1p(data, out=data),
    "positive": lambda data: np.maximum(data, 0, out=data),
    "sqrt": lambda data: np.sqrt(data, out=data),
}
