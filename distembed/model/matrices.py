"""The counts `C` and the weighted rows `X` of a model, as sparse Dask arrays.

Both have a row for each word and a column for each context, in `SparseBlock` chunks of whole rows.
Only `C` is stored. Weighting a chunk again costs less than reading a second copy.
"""

from __future__ import annotations

from functools import partial

import dask.array
import numpy as np
from dask.delayed import Delayed

from distembed.linalg.sparse_block import SparseBlock
from distembed.model.weighting import Weighting
from distembed.runtime.collections import array_of, blockwise, row_numbers
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips, TiledMatrix, count_matrix

MOST_CHUNK_ROWS = 1 << 15


def counts_array(counts: AnyStage) -> dask.array.Array:
    """Return the counts that a stage has stored; int64."""
    return read_counts(count_matrix(counts), row_chunks(counts))


def read_counts(matrix: TiledMatrix, chunks: Strips) -> dask.array.Array:
    """Return stored counts in these chunks of rows, each of which is some whole strips."""
    return array_of(
        "read-counts",
        partial(SparseBlock.read, matrix),
        lambda chunk, _: [chunks[chunk]],
        (chunks.widths, (matrix.columns.size,)),
        meta=SparseBlock.empty(np.int64),
    )


def weighted_array(counts: dask.array.Array, weighting: Weighting | Delayed) -> dask.array.Array:
    """Return `X`, from counts in the chunks in which they are read; float32."""
    return blockwise(
        "weigh",
        _weighted_chunk,
        "ij",
        (counts, "ij"),
        (row_numbers(counts.chunks[0]), "i"),
        (weighting, None),
        meta=SparseBlock.empty(np.float32),
    )


def _weighted_chunk(counts: SparseBlock, rows: np.ndarray, weighting: Weighting) -> SparseBlock:
    return weighting.apply(counts, int(rows[0]))


def row_chunks(counts: AnyStage) -> Strips:
    """Join the light strips of rare words, since each chunk returns a whole block to the solver."""
    nonzeros = counts.record["strip_nonzeros"]
    return count_matrix(counts).rows.merged(nonzeros, max(nonzeros), MOST_CHUNK_ROWS)


def chunk_bytes(counts: AnyStage, chunks: Strips) -> list[int]:
    """Return the size of each chunk of rows, once its values are float32."""
    matrix = count_matrix(counts)
    sizes = []
    for span in chunks:
        strips = matrix.rows.numbers_in(span)
        nonzeros = sum(counts.record["strip_nonzeros"][strip] for strip in strips)
        row_offsets = (span.stop - span.start) * len(matrix.columns)
        sizes.append(6 * nonzeros + 4 * row_offsets)
    return sizes
