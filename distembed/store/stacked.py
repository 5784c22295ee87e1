"""Two stored arrays that are read as one, such as a model's vectors and those added to them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from distembed.kernels.panels import aligned_bytes
from distembed.store.arrays import ChunkedArray
from distembed.store.location import Location


@dataclass(frozen=True)
class StackedArray:
    """The rows of `upper` and then those of `lower`, with the reading methods of either.

    Each of their chunks has whole rows.
    """

    upper: ChunkedArray
    lower: ChunkedArray

    @property
    def location(self) -> Location:
        return self.lower.location

    @property
    def shape(self) -> tuple[int, ...]:
        return self.upper.shape[0] + self.lower.shape[0], *self.upper.shape[1:]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(self.upper.dtype, self.lower.dtype)

    def indices(self) -> Iterator[tuple[int, ...]]:
        return np.ndindex(self.upper.grid[0] + self.lower.grid[0], 1)

    def extent(self, chunk: int, _: int) -> tuple[slice, ...]:
        if chunk < self.upper.grid[0]:
            return self.upper.extent(chunk, 0)
        rows, columns = self.lower.extent(chunk - self.upper.grid[0], 0)
        height = self.upper.shape[0]
        return slice(height + rows.start, height + rows.stop), columns

    def read_chunk(self, chunk: int, _: int) -> np.ndarray:
        if chunk < self.upper.grid[0]:
            return self.upper.read_chunk(chunk, 0)
        return self.lower.read_chunk(chunk - self.upper.grid[0], 0)

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        start, stop, _ = slice(start, stop).indices(self.shape[0])
        shape = (stop - start, self.shape[1])
        values = aligned_bytes(shape[0] * shape[1] * self.dtype.itemsize).view(self.dtype)
        values = values.reshape(shape)
        for index in self.indices():  # Joining the two arrays would take twice the memory.
            rows, _ = self.extent(*index)
            first = max(start, rows.start)
            last = min(stop, rows.stop)
            if first < last:
                inside = slice(first - rows.start, last - rows.start)
                values[first - start : last - start] = self.read_chunk(*index)[inside]
        return values

    def take(self, rows: np.ndarray) -> np.ndarray:
        height = self.upper.shape[0]
        is_upper = rows < height
        values = np.empty((len(rows), self.shape[1]), self.dtype)
        values[is_upper] = self.upper.take(rows[is_upper])
        values[~is_upper] = self.lower.take(rows[~is_upper] - height)
        return values


StoredVectors = ChunkedArray | StackedArray
