"""Storing a sparse matrix that is cut both ways into tiles."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from distembed.store.arrays import plan_whole_array, write_arrays
from distembed.store.damage import missing
from distembed.store.layout import FORMAT_VERSION, METADATA
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.metadata import read_attributes
from distembed.store.upgrade import read_format_1_tile

# Column numbers within a tile then fit 16 bits, and its share of a dense block fits the cache.
WIDEST_STRIP = 1 << 14


@dataclass(frozen=True)
class Strips:
    """A range of rows or columns, cut into consecutive strips at the `edges`.

    It is a sequence of slices. The first edge is 0, and the last is the size of the range.
    """

    edges: tuple[int, ...]

    @classmethod
    def regular(cls, size: int, step: int) -> Strips:
        return cls((*range(0, size, step), size))

    @classmethod
    def of_widths(cls, widths: Sequence[int]) -> Strips:
        """The inverse of `widths`, which is how Dask lists the chunks of an axis."""
        return cls((0, *accumulate(widths)))

    @classmethod
    def balanced(cls, loads: np.ndarray, count: int, widest: int) -> Strips:
        """Cut into about `count` strips of equal load, then split any wider than `widest`."""
        running_loads = np.cumsum(loads, dtype=np.float64)
        goals = running_loads[-1] * np.arange(1, count) / count
        cuts = np.searchsorted(running_loads, goals) + 1
        edges = sorted({0, *cuts.tolist(), len(loads)})
        return cls(tuple(edges)).refined(widest)

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, strip: int) -> slice:
        return slice(self.edges[strip], self.edges[strip + 1])

    def __iter__(self) -> Iterator[slice]:
        return (self[strip] for strip in range(len(self)))

    @property
    def size(self) -> int:
        return self.edges[-1]

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(stop - start for start, stop in pairwise(self.edges))

    def width(self, strip: int) -> int:
        return self.edges[strip + 1] - self.edges[strip]

    def refined(self, widest: int) -> Strips:
        """Split each strip that is wider than `widest` into equal ones."""
        edges = [0]
        for span in self:
            width = span.stop - span.start
            count = -(-width // widest)
            edges += [span.start + width * (number + 1) // count for number in range(count)]
        return Strips(tuple(edges))

    def merged(self, loads: Sequence[float], heaviest: float, widest: int) -> Strips:
        """Join consecutive strips, as far as their summed load and their width allow."""
        edges = [0]
        total = 0.0
        for span, load in zip(self, loads, strict=True):
            is_full = total + load > heaviest or span.stop - edges[-1] > widest
            if span.start and is_full:
                edges.append(span.start)
                total = 0
            total += load
        return Strips((*edges, self.size))

    def coarse(self) -> Strips:
        """Join consecutive strips, as far as a tile's width allows."""
        return self.merged([0] * len(self), 0, WIDEST_STRIP)

    def covering(self, span: slice) -> Iterator[tuple[int, slice]]:
        """Yield each strip that meets a range, and what of the strip is inside, from its start."""
        first = bisect_right(self.edges, span.start) - 1
        end = bisect_right(self.edges, span.stop - 1)
        for strip in range(first, end):
            start = self.edges[strip]
            stop = self.edges[strip + 1]
            yield strip, slice(max(span.start, start) - start, min(span.stop, stop) - start)

    def numbers_in(self, span: slice) -> list[int]:
        """Return the strips that meet a range."""
        return [strip for strip, _ in self.covering(span)]


class Tile(NamedTuple):
    """CSR arrays whose row and column numbers count from the tile's corner."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray

    def rows(self, span: slice) -> Tile:
        """Return a range of rows, without copying their entries."""
        offsets = self.indptr[span.start : span.stop + 1]
        entries = slice(offsets[0], offsets[-1])
        return Tile(self.data[entries], self.indices[entries], offsets - offsets[0])

    @classmethod
    def stacked(cls, tiles: Sequence[Tile]) -> Tile:
        """Return the tiles one below the other."""
        row_lengths = np.concatenate([np.diff(tile.indptr) for tile in tiles])
        return cls(
            np.concatenate([tile.data for tile in tiles]),
            np.concatenate([tile.indices for tile in tiles]),
            np.concatenate([[0], np.cumsum(row_lengths)], dtype=np.int32),
        )


@dataclass(frozen=True)
class TiledMatrix:
    """Where a tiled matrix is stored and how it is cut.

    Its columns fall into `windows`, each of which has whole strips of `columns`. The tiles of one
    strip of rows and one window are stored together, one below the other, as a CSR matrix in
    anndata's layout.
    """

    location: Location
    rows: Strips
    columns: Strips
    windows: Strips
    format: int = FORMAT_VERSION

    def group(self, strip: int, window: int) -> Location:
        return self.location / f"{strip}.{window}"

    def column_strips(self, window: int) -> list[int]:
        return self.columns.numbers_in(self.windows[window])

    def write_strip(self, strip: int, tiles: Sequence[Tile]) -> None:
        for window in range(len(self.windows)):
            columns = self.column_strips(window)
            height = len(columns) * self.rows.width(strip)
            width = max(self.columns.width(column) for column in columns)
            stacked = Tile.stacked([tiles[column] for column in columns])
            attributes = {
                "encoding-type": "csr_matrix",
                "encoding-version": "0.1.0",
                "shape": [height, width],
                # With these, a reader needs no request for each array's own metadata.
                "nonzeros": len(stacked.data),
                "count_type": stacked.data.dtype.name,
            }
            write_arrays(self.group(strip, window), attributes, **stacked._asdict())

    def read_strip(self, strip: int) -> list[Tile]:
        """Return the tiles of a strip of rows, from left to right."""
        tiles = []
        for window in range(len(self.windows)):
            tiles += self._read_window(strip, window)
        return tiles

    def first_window(self) -> TiledMatrix:
        """Return the same matrix without the columns of its other windows."""
        column_edges = self.columns.edges[: len(self.column_strips(0)) + 1]
        window = Strips(self.windows.edges[:2])
        return TiledMatrix(self.location, self.rows, Strips(column_edges), window, self.format)

    def _read_window(self, strip: int, window: int) -> list[Tile]:
        if self.format == 1:
            columns = self.column_strips(window)
            return [Tile(*read_format_1_tile(self.location, strip, column)) for column in columns]
        group = self.group(strip, window)
        attributes = read_attributes(group)
        if not attributes:
            raise missing(group / METADATA, "is missing or damaged")
        height = attributes["shape"][0]
        entries = (attributes["nonzeros"],)
        stacked = Tile(
            data=plan_whole_array(group / "data", entries, attributes["count_type"]).read(),
            indices=plan_whole_array(group / "indices", entries, np.uint16).read(),
            indptr=plan_whole_array(group / "indptr", (height + 1,), np.int32).read(),
        )
        spans = Strips.regular(height, self.rows.width(strip))
        return [stacked.rows(span) for span in spans]


def count_matrix(cooccurrence: AnyStage) -> TiledMatrix:
    """Return where a finished stage has its counts."""
    record = cooccurrence.record
    columns = Strips(tuple(record["column_edges"]))
    first_columns = [window["first_column"] for window in record["windows"]]
    return TiledMatrix(
        cooccurrence.location / "tiles",
        Strips(tuple(record["row_edges"])),
        columns,
        Strips((*first_columns, columns.size)),
        record["format"],
    )
