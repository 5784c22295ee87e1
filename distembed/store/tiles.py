"""A sparse matrix cut both ways into tiles, each a CSR group in anndata's layout."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from distembed.store.arrays import read_array, write_arrays
from distembed.store.location import Location
from distembed.store.manifest import FORMAT_VERSION, AnyStage
from distembed.store.upgrade import read_format_1_tile

WIDEST_STRIP = 1 << 14


@dataclass(frozen=True)
class Strips:
    """A range of rows or columns cut into consecutive strips."""

    edges: tuple[int, ...]

    @classmethod
    def regular(cls, size: int, step: int) -> Strips:
        return cls((*range(0, size, step), size))

    @classmethod
    def balanced(cls, loads: np.ndarray, count: int, widest: int) -> Strips:
        """Cut into about `count` strips of equal load, then split any wider than `widest`."""
        total = np.cumsum(loads, dtype=np.float64)
        cuts = np.searchsorted(total, total[-1] * np.arange(1, count) / count) + 1
        return cls(tuple(sorted({0, *cuts.tolist(), len(loads)}))).refined(widest)

    def refined(self, widest: int) -> Strips:
        """Split each strip that is wider than `widest` into equal ones."""
        edges = [0]
        for strip in self:
            width = strip.stop - strip.start
            pieces = -(-width // widest)
            edges += [strip.start + width * (piece + 1) // pieces for piece in range(pieces)]
        return Strips(tuple(edges))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, strip: int) -> slice:
        return slice(self.edges[strip], self.edges[strip + 1])

    def __iter__(self) -> Iterator[slice]:
        return (self[strip] for strip in range(len(self)))

    @property
    def size(self) -> int:
        return self.edges[-1]

    def width(self, strip: int) -> int:
        return self.edges[strip + 1] - self.edges[strip]

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(stop - start for start, stop in pairwise(self.edges))

    def merged(self, loads: Sequence[float], heaviest: float, widest: int) -> Strips:
        """Join consecutive strips, as far as their load and their width allow."""
        edges, load = [0], 0.0
        for strip, own in zip(self, loads, strict=True):
            if strip.start and (load + own > heaviest or strip.stop - edges[-1] > widest):
                edges, load = [*edges, strip.start], 0
            load += own
        return Strips((*edges, self.size))

    def coarse(self) -> Strips:
        return self.merged([0] * len(self), 0, WIDEST_STRIP)

    def covering(self, span: slice) -> Iterator[tuple[int, slice]]:
        """Yield each strip that meets a range, and the part of it inside, in its own offsets."""
        first = bisect_right(self.edges, span.start) - 1
        for strip in range(first, bisect_right(self.edges, span.stop - 1)):
            start, stop = self.edges[strip], self.edges[strip + 1]
            yield strip, slice(max(span.start, start) - start, min(span.stop, stop) - start)


class Tile(NamedTuple):
    """CSR arrays whose row and column numbers count from the tile's corner."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray


@dataclass(frozen=True)
class SparseBlock:
    """Whole strips of rows: one chunk of a sparse Dask array. `rows` count from its first."""

    rows: Strips
    columns: Strips
    tiles: Sequence[Sequence[Tile]]

    def __iter__(self) -> Iterator[tuple[slice, Sequence[Tile]]]:
        return zip(self.rows, self.tiles, strict=True)

    def __sizeof__(self) -> int:
        return sum(array.nbytes for strip in self.tiles for tile in strip for array in tile)


@dataclass(frozen=True)
class TiledMatrix:
    """Where a tiled matrix is stored and how it is cut.

    Its columns fall into `windows`, each of which has whole strips of `columns`. The tiles of one
    strip of rows and one window are stored together, one below the other, as one CSR matrix.
    """

    location: Location
    rows: Strips
    columns: Strips
    windows: Strips
    format: int = FORMAT_VERSION

    def group(self, strip: int, window: int) -> Location:
        return self.location / f"{strip}.{window}"

    def column_strips(self, window: int) -> list[int]:
        return [column for column, _ in self.columns.covering(self.windows[window])]

    def write(self, strip: int, window: int, stacked: Tile) -> None:
        """Store a strip's tiles of one window, which are stacked already."""
        widths = [self.columns.width(column) for column in self.column_strips(window)]
        attributes = {
            "encoding-type": "csr_matrix",
            "encoding-version": "0.1.0",
            "shape": [len(widths) * self.rows.width(strip), max(widths)],
        }
        write_arrays(self.group(strip, window), attributes, **stacked._asdict())

    def read(self, strip: int, window: int) -> list[Tile]:
        """Return a strip's tiles of one window, from left to right."""
        if self.format == 1:
            columns = self.column_strips(window)
            return [Tile(*read_format_1_tile(self.location, strip, column)) for column in columns]
        group = self.group(strip, window)
        data, indices, indptr = (read_array(group / name) for name in Tile._fields)
        height = self.rows.width(strip)
        tiles = []
        for first_row in range(0, len(indptr) - 1, height):
            offsets = indptr[first_row : first_row + height + 1]
            entries = slice(offsets[0], offsets[-1])
            tiles.append(Tile(data[entries], indices[entries], offsets - offsets[0]))
        return tiles

    def read_strip(self, strip: int) -> list[Tile]:
        return [tile for window in range(len(self.windows)) for tile in self.read(strip, window)]

    def read_rows(self, span: slice) -> SparseBlock:
        strips = [strip for strip, _ in self.rows.covering(span)]
        edges = self.rows.edges[strips[0] : strips[-1] + 2]
        tiles = [self.read_strip(strip) for strip in strips]
        return SparseBlock(Strips(tuple(edge - span.start for edge in edges)), self.columns, tiles)

    def as_scipy(self, tile: Tile, column: int, inside: np.ndarray) -> Any:
        """Return some rows of a tile, in rising order, as a SciPy CSR array."""
        import scipy.sparse

        indptr = tile.indptr[inside[0] : inside[-1] + 2]
        entries = slice(indptr[0], indptr[-1])
        arrays = tile.data[entries], tile.indices[entries].astype(np.int32), indptr - indptr[0]
        rows = scipy.sparse.csr_array(arrays, shape=(len(indptr) - 1, self.columns.width(column)))
        return rows if rows.shape[0] == len(inside) else rows[inside - inside[0]]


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
