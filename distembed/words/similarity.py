"""Step 3 on the stored route: compare every two weighted rows, and store the dense matrix."""

from __future__ import annotations

import math
from typing import Any

import dask.array
import numpy as np
from dask.delayed import Delayed

from distembed.corpus.counting.cooccurrence import Counts
from distembed.linalg.sparse_block import SparseBlock
from distembed.model import similarity
from distembed.model.matrices import counts_array, weighted_array
from distembed.model.weighting import Weighting
from distembed.runtime.collections import array_of, delayed_chunks, stored
from distembed.runtime.graphs import after, task, tasks
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import ChunkedArray
from distembed.words.centring import USE_IMPLICIT
from distembed.words.weights import Weights


def similarities(rows: dask.array.Array, measure: str) -> dask.array.Array:
    """Return `S` for the weighted rows `X`, cut both ways as their rows are.

    `S` is symmetric, so only the chunks on and below its diagonal are computed.
    """
    chunks = tasks("convert-rows", SparseBlock.tocsr, zip(delayed_chunks(rows)))
    lower = [(row, column) for row in range(len(chunks)) for column in range(row + 1)]
    pairs = [(measure, chunks[row], chunks[column], row == column) for row, column in lower]
    compared = dict(zip(lower, tasks("compare", similarity.compare_rows, pairs), strict=True))

    def chunk_and_axes(row: int, column: int) -> list[Any]:
        if row >= column:
            return [compared[row, column], (0, 1)]
        return [compared[column, row], (1, 0)]

    return array_of("mirror", np.transpose, chunk_and_axes, (rows.chunks[0], rows.chunks[0]))


def similarity_stage() -> Stage[StageRecord]:
    return Stage("similarity", StageRecord, ("cooccurrence", "weights"), None, _store_matrix, _cost)


def _store_matrix(ctx: StageContext, counts: Counts, weights: Weights) -> Delayed:
    rows = weighted_array(counts_array(counts), task("read-weights", Weighting.read, weights))
    words = rows.shape[0]
    target = ChunkedArray.create(
        ctx.location / "matrix",
        (words, words),
        (similarity.BLOCK_WORDS, similarity.BLOCK_WORDS),
        dimensions=("word", "other"),
    )
    rows = rows.rechunk({0: target.chunk_sizes[0]}, method="tasks")
    matrix = similarities(rows, weights.record["formula"]["measure"])
    writes = stored("write-similarity", matrix, target, ctx)
    summary = f"{words:,} x {words:,}, {4 * words * words / 1e9:.2f} GB"
    return after("similarity-record", writes, {"summary": summary})


def _cost(size: JobSize) -> StageCost:
    side = min(size.words, similarity.BLOCK_WORDS)
    chunks_across = math.ceil(size.words / similarity.BLOCK_WORDS)
    # The first chunk has the most frequent words, and so the most non-zeros.
    loads = np.sqrt(size.targets)
    fullest = min(2 * loads[:side].sum() / loads.sum(), 1) * size.nonzeros
    per_task = 16 * MB + 16 * side**2 + int(28 * fullest) + 256 * size.columns
    return StageCost(
        MemoryNeed(per_task, resident=40 * size.words, remedy=USE_IMPLICIT),
        disk=4 * (chunks_across * side) ** 2,
        tasks=4 * size.strips + chunks_across * (5 * chunks_across + 7) / 2,
        too_large=(f"the matrix of {size.words:,} words", f"{USE_IMPLICIT} or --max-vocab"),
    )
