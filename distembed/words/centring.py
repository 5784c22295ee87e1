"""Step 4, centring: the reductions that find what to take off the similarity matrix.

Centring moves the origin to the words' mean, weighted by their masses. Without it, the first
eigenvector says little more than how frequent a word is. For inner products it is enough to know
the mean row of `X`. Any other measure needs the row means of the stored matrix.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import dask.array
import numpy as np
from dask.delayed import Delayed

from distembed.kernels.sparse import add_column_sums
from distembed.linalg.sparse_block import SparseBlock
from distembed.model import similarity
from distembed.runtime.collections import blockwise, delayed_chunks, ordered_sum, stored_array
from distembed.runtime.graphs import task
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage

USE_IMPLICIT = "use --similarity implicit"
_SPLIT_EVERY = 16


def sum_of_rows(rows: dask.array.Array, weights: dask.array.Array) -> dask.array.Array:
    """Return `weights @ rows` for sparse rows; float64, shape (columns,)."""
    operands = (rows, "ij"), (weights, "i")
    terms = blockwise("mean-row", _sum_of_rows, "ij", *operands, dtype=np.float64, sizes={"i": 1})
    return ordered_sum("mean-row-sum", terms, _SPLIT_EVERY)


def row_means(matrix: dask.array.Array, shares: dask.array.Array) -> dask.array.Array:
    """Return `matrix @ shares` for a dense matrix; float64, shape (words,)."""
    operands = (matrix, "ij"), (shares, "j")
    terms = blockwise("row-means", _row_sums, "ji", *operands, dtype=np.float64, sizes={"j": 1})
    return ordered_sum("row-means-sum", terms, _SPLIT_EVERY)


def _sum_of_rows(chunk: SparseBlock, weights: np.ndarray) -> np.ndarray:
    sums = np.zeros(chunk.columns.size)
    for rows, tiles in chunk.strips():
        for tile, columns in zip(tiles, chunk.columns, strict=True):
            add_column_sums(*tile, weights[rows].copy(), sums[columns])
    return sums[None]


def _row_sums(chunk: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return (chunk @ shares)[None]


class CentringRecord(StageRecord):
    grand_mean: float


def centring_stage() -> Stage[CentringRecord]:
    """Return the stage of the stored route. The other finds its mean with the weights."""
    return Stage("centring", CentringRecord, ("weights", "similarity"), None, _find_means, _cost)


def _find_means(ctx: StageContext, weights: AnyStage, compared: AnyStage) -> Delayed:
    matrix = stored_array("read-similarity", compared.array("matrix"))
    masses = weights.read("root_masses").astype(np.float64) ** 2
    shares = masses / masses.sum()
    means = row_means(matrix, dask.array.from_array(shares, matrix.chunks[:1]))
    return task("centring-record", _record, ctx.location, delayed_chunks(means), shares)


def _record(folder: Location, chunks: Sequence[np.ndarray], shares: np.ndarray) -> CentringRecord:
    means = np.concatenate(chunks)
    write_array(folder / "row_means", means, "word")
    grand_mean = float(means @ shares)
    return {"summary": f"mean similarity {grand_mean:.3g}", "grand_mean": grand_mean}


def _cost(size: JobSize) -> StageCost:
    side = min(size.words, similarity.BLOCK_WORDS)
    chunks_across = math.ceil(size.words / similarity.BLOCK_WORDS)
    need = MemoryNeed(16 * MB + 16 * side**2, resident=40 * size.words, remedy=USE_IMPLICIT)
    return StageCost(need, disk=8 * size.words, tasks=3 * chunks_across**2)
