"""Adding up the segments' partial counts of one strip of rows, and storing its tiles."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distembed.contexts.windows import Window
from distembed.kernels.pairs import add_partials, merge_rows
from distembed.kernels.spans import PADDING, copy_spans
from distembed.store.arrays import narrowed
from distembed.store.tiles import Tile, TiledMatrix

BYTES_PER_MERGED_ENTRY = 10
# For each window, some partial counts.
Partials = list[list[np.ndarray]]


class Totals(NamedTuple):
    """Some strips' totals: of each row by window, of each column, and their non-zeros."""

    rows: np.ndarray
    columns: np.ndarray
    nonzeros: list[int]


@dataclass(frozen=True)
class StripSums:
    """Merges at most `most_entries` at a time."""

    matrix: TiledMatrix
    windows: Sequence[Window]
    most_entries: int

    @property
    def column_bits(self) -> int:
        return self.matrix.columns.size.bit_length()

    def add(self, strip: int, pieces: list[Partials]) -> Partials:
        return [
            [add_partials(*self._joined(strip, own), self.column_bits)]
            for own in zip(*pieces, strict=True)
        ]

    def write(self, strip: int, pieces: list[Partials]) -> Totals:
        windows = zip(self.windows, zip(*pieces, strict=True), strict=True)
        rows, columns, nonzeros = zip(*(self._write(strip, *own) for own in windows), strict=True)
        return Totals(np.column_stack(rows), np.sum(columns, axis=0), [sum(nonzeros)])

    def read(self, strip: int) -> Totals:
        """Return the totals of a strip that is stored already."""
        rows = np.zeros((self.matrix.rows.width(strip), len(self.windows)), np.uint64)
        columns, nonzeros = np.zeros(self.matrix.columns.size, np.uint64), 0
        for number, window in enumerate(self.windows):
            for column in self._columns(window):
                data, indices, indptr = self.matrix.read(strip, column)
                running = np.append(np.uint64(0), np.cumsum(data, dtype=np.uint64))
                rows[:, number] += np.diff(running[indptr])
                np.add.at(columns[self.matrix.columns[column]], indices, data.astype(np.uint64))
                nonzeros += len(data)
        return Totals(rows, columns, [nonzeros])

    def _write(
        self, strip: int, window: Window, partials: Iterable[list[np.ndarray]]
    ) -> tuple[np.ndarray, np.ndarray, int]:
        counts, indices, sizes, by_row, by_column = merge_rows(
            *self._joined(strip, partials), self.column_bits, np.array(self.matrix.columns.edges)
        )
        starts = (np.cumsum(sizes) - sizes.ravel()).reshape(sizes.shape)
        for column in self._columns(window):
            spans = starts[:, column].copy(), sizes[:, column].copy()
            data = narrowed(copy_spans(counts, *spans)[:-PADDING])
            indptr = np.concatenate([[0], np.cumsum(spans[1])], dtype=np.int32)
            tile = Tile(data, copy_spans(indices, *spans)[:-PADDING], indptr)
            self.matrix.write(strip, column, tile)
        return by_row, by_column, len(counts)

    def _columns(self, window: Window) -> list[int]:
        span = slice(window.first_column, window.first_column + window.columns)
        return [column for column, _ in self.matrix.columns.covering(span)]

    def _joined(
        self, strip: int, partials: Iterable[list[np.ndarray]]
    ) -> tuple[np.ndarray, np.ndarray]:
        rows, entries = self.matrix.rows.width(strip), 0
        waiting: list[np.ndarray] = []
        for part in itertools.chain(*partials):
            if entries > self.most_entries:
                waiting, entries = [add_partials(*_drained(waiting, rows), self.column_bits)], 0
            waiting.append(part)
            entries += len(part)
        return _drained(waiting, rows)


def add_totals(totals: Sequence[Totals]) -> Totals:
    rows, columns, nonzeros = zip(*totals, strict=True)
    return Totals(np.concatenate(rows), np.sum(columns, axis=0), [*itertools.chain(*nonzeros)])


def _drained(parts: list[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Empty a list of partial counts into one array; return it, and where their rows start."""
    bases = np.cumsum([0, *map(len, parts[:-1])])
    offsets = np.stack([part[: rows + 1] for part in parts]) + bases[:, None]
    entries = np.concatenate(parts)
    parts.clear()
    return entries, offsets
