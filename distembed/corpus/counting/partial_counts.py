"""Adding up what the segments counted for one strip of rows.

A partial count is one uint32 array, so that it is cheap to send. It starts with the offset of each
row's entries within it, and of their end. An entry has a column in its low bits, and a count in the
others. A count that does not fit takes several entries.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distembed.corpus.counting.windows import Window
from distembed.kernels.pairs import add_partials, merge_rows
from distembed.kernels.spans import PADDING, copy_spans
from distembed.linalg.sparse_block import SparseBlock
from distembed.store.arrays import narrowed
from distembed.store.tiles import Strips, Tile

BYTES_PER_MERGED_ENTRY = 10
# A strip's partial counts, by the first column of their window.
PartialCounts = dict[int, list[np.ndarray]]


@dataclass(frozen=True)
class CountMerger:
    """Adds up partial counts of a matrix with these strips, `most_entries` at a time."""

    rows: Strips
    columns: Strips
    windows: Sequence[Window]
    most_entries: int

    @property
    def column_bits(self) -> int:
        return self.columns.size.bit_length()

    def add(self, strip: int, sources: list[PartialCounts]) -> PartialCounts:
        """Return one partial count for each window."""
        height = self.rows.width(strip)
        return {
            first_column: [self._added(self._few_enough(sources, first_column, height), height)]
            for first_column in set().union(*sources)
        }

    def to_block(self, strip: int, sources: list[PartialCounts]) -> SparseBlock:
        """Return the strip's final counts, with the columns of each row in order."""
        height = self.rows.width(strip)
        tiles = []
        for window in self.windows:
            partials = self._few_enough(sources, window.first_column, height)
            tiles += self._tiles(partials, window, height)
        return SparseBlock(Strips((0, height)), self.columns, [tiles], np.int64)

    def _tiles(self, partials: list[np.ndarray], window: Window, height: int) -> list[Tile]:
        entries, offsets = _take_all(partials, height)
        edges = np.array(self.columns.edges)
        for dtype in (np.uint32, np.uint64):
            room = np.empty(len(entries), dtype)
            counts, indices, lengths, largest = merge_rows(
                entries, offsets, self.column_bits, edges, room
            )
            if largest <= np.iinfo(dtype).max:
                break
        del entries

        # The kernel goes row by row across all tiles. A tile needs its own rows side by side.
        starts = np.cumsum(lengths).reshape(lengths.shape) - lengths
        tiles = []
        for column in self.columns.numbers_in(window.span):
            spans = starts[:, column].copy(), lengths[:, column].copy()
            tile = Tile(
                data=narrowed(copy_spans(counts, *spans)[:-PADDING]),
                indices=copy_spans(indices, *spans)[:-PADDING],
                indptr=np.concatenate([[0], np.cumsum(lengths[:, column])], dtype=np.int32),
            )
            tiles.append(tile)
        return tiles

    def _few_enough(
        self, sources: list[PartialCounts], first_column: int, height: int
    ) -> list[np.ndarray]:
        """Return a window's partial counts, with as many added up as it takes to fit a merge."""
        waiting: list[np.ndarray] = []
        entries = 0
        for source in sources:
            for partial in source.get(first_column, ()):
                if entries > self.most_entries:
                    waiting = [self._added(waiting, height)]
                    entries = 0
                waiting.append(partial)
                entries += len(partial)
        return waiting

    def _added(self, partials: list[np.ndarray], height: int) -> np.ndarray:
        return add_partials(*_take_all(partials, height), self.column_bits)


def _take_all(partials: list[np.ndarray], height: int) -> tuple[np.ndarray, np.ndarray]:
    """Join partial counts, and empty their list so that their memory can be freed.

    Returns the entries, and where each partial count's rows start; shape (partials, height + 1).
    """
    sizes = [len(partial) for partial in partials]
    starts = np.cumsum([0, *sizes[:-1]])
    offsets = np.stack([partial[: height + 1] for partial in partials]) + starts[:, None]
    entries = np.concatenate(partials)
    partials.clear()
    return entries, offsets
