"""The counts and the weighted rows as Dask arrays, whose chunks are sparse bands of rows."""

from __future__ import annotations

from collections.abc import Sequence

import dask.array
import numpy as np
from dask.delayed import Delayed

from distembed.contexts.cooccurrence import Counts
from distembed.kernels.tile_sums import append_rows
from distembed.model.weighted_rows import Weighting, count_matrix
from distembed.runtime.dask_collections import array_of, parts_of
from distembed.store.tiles import Band, Strips, Tile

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
    return array_of("read-counts", matrix.read_band, lambda at, _: [bands[at]], chunks, np.uint64)


def weighted_array(counts: dask.array.Array, weighting: Delayed) -> dask.array.Array:
    parts, firsts = parts_of(counts), np.cumsum([0, *counts.chunks[0]]).tolist()
    return array_of(
        "weigh", Weighting.of_band, lambda at, _: [weighting, parts[at], firsts[at]], counts.chunks
    )


def coarsened(band: Band, columns: Strips) -> Band:
    """Join the tiles of rare words, whose rows are so short that starting one costs the most."""
    nonzeros = sum(len(tile.data) for strip in band.tiles for tile in strip)
    if nonzeros > _SHORT_ROW * band.rows.size * len(band.columns):
        return band
    tiles = [[_joined(own, band.columns, span) for span in columns] for own in band.tiles]
    return Band(band.rows, columns, tiles)


def _joined(tiles: Sequence[Tile], columns: Strips, span: slice) -> Tile:
    inside = [at for at, _ in columns.covering(span)]
    indptr = np.add.reduce([tiles[at].indptr for at in inside], dtype=np.int32)
    wide = Tile(np.empty(indptr[-1], np.float32), np.empty(indptr[-1], np.uint16), indptr)
    ends = indptr.copy()
    for at in inside:
        append_rows(*tiles[at], columns.edges[at] - span.start, ends, wide.data, wide.indices)
    return wide
