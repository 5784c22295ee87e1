"""Adding up the segments' partial counts of one strip of rows, and storing its tiles."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distembed.corpus.counting.windows import Window
from distembed.kernels.pairs import add_partials, merge_rows
from distembed.kernels.spans import PADDING, copy_spans
from distembed.store.arrays import narrowed
from distembed.store.tiles import Tile, TiledMatrix

BYTES_PER_MERGED_ENTRY = 10
# Partial counts by their window's first column, and by 1 to add them or -1 to take them off.
Partials = dict[tuple[int, int], list[np.ndarray]]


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
        rows = self.matrix.rows.width(strip)
        return {
            key: [add_partials(*_drained(self._few(strip, pieces, key), rows), self.column_bits)]
            for key in set().union(*pieces)
        }

    def write(self, strip: int, pieces: list[Partials]) -> Totals:
        written = (self._write(strip, window, pieces) for window in self.windows)
        rows, columns, nonzeros = zip(*written, strict=True)
        return Totals(np.column_stack(rows), np.sum(columns, axis=0), [sum(nonzeros)])

    def read(self, strip: int) -> Totals:
        """Return the totals of a strip that is stored already."""
        rows = np.zeros((self.matrix.rows.width(strip), len(self.windows)), np.uint64)
        columns, nonzeros = np.zeros(self.matrix.columns.size, np.uint64), 0
        for number, window in enumerate(self.windows):
            tiles = zip(self._columns(window), self.matrix.read(strip, number), strict=True)
            for column, (data, indices, indptr) in tiles:
                running = np.append(np.uint64(0), np.cumsum(data, dtype=np.uint64))
                rows[:, number] += np.diff(running[indptr])
                np.add.at(columns[self.matrix.columns[column]], indices, data.astype(np.uint64))
                nonzeros += len(data)
        return Totals(rows, columns, [nonzeros])

    def _write(
        self, strip: int, window: Window, pieces: list[Partials]
    ) -> tuple[np.ndarray, np.ndarray, int]:
        parts = self._few(strip, pieces, (window.first_column, 1))
        added, edges = len(parts), np.array(self.matrix.columns.edges)
        parts += self._few(strip, pieces, (window.first_column, -1))
        entries, offsets = _drained(parts, self.matrix.rows.width(strip))
        for kind in (np.uint32, np.uint64):
            counts, indices, sizes, by_row, by_column = merge_rows(
                entries, offsets, added, self.column_bits, edges, np.empty(len(entries), kind)
            )
            if by_row.max() <= np.iinfo(kind).max:
                break
        del entries
        starts = (np.cumsum(sizes) - sizes.ravel()).reshape(sizes.shape)
        number = self.windows.index(window)
        columns = self.matrix.column_strips(number)
        lengths = sizes[:, columns].T.ravel()
        spans = starts[:, columns].T.ravel(), lengths
        data = narrowed(copy_spans(counts, *spans)[:-PADDING])
        indptr = np.concatenate([[0], np.cumsum(lengths)], dtype=np.int32)
        self.matrix.write(strip, number, Tile(data, copy_spans(indices, *spans)[:-PADDING], indptr))
        return by_row, by_column, len(counts)

    def _columns(self, window: Window) -> list[int]:
        return [column for column, _ in self.matrix.columns.covering(window.span)]

    def _few(self, strip: int, pieces: list[Partials], key: tuple[int, int]) -> list[np.ndarray]:
        """Return some partial counts, with as many added up as it takes to fit."""
        rows, entries = self.matrix.rows.width(strip), 0
        waiting: list[np.ndarray] = []
        for part in (own for piece in pieces for own in piece.get(key, ())):
            if entries > self.most_entries:
                waiting, entries = [add_partials(*_drained(waiting, rows), self.column_bits)], 0
            waiting.append(part)
            entries += len(part)
        return waiting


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
