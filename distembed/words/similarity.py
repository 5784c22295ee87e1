"""The stored route: write the dense similarity matrix, and reduce it to its means."""

from __future__ import annotations

import math

import dask.array
import numpy as np
from dask.delayed import Delayed

from distembed.corpus.counting.cooccurrence import Counts
from distembed.model.matrices import WeightedRows
from distembed.model.similarity import BLOCK_WORDS, compare_rows
from distembed.runtime.collections import array_of, delayed_chunks, stored, stored_array
from distembed.runtime.graphs import Call, after, task, tasks
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import ChunkedArray, write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips
from distembed.words.weights import Weights

_REMEDY = "use --similarity implicit"


class CentringRecord(StageRecord):
    grand_mean: float


def similarity_stage() -> Stage[StageRecord]:
    return Stage(
        "similarity", StageRecord, ("cooccurrence", "weights"), None, compare_words, _comparing_cost
    )


def centring_stage() -> Stage[CentringRecord]:
    return Stage(
        "centring", CentringRecord, ("weights", "similarity"), None, find_means, _centring_cost
    )


def compare_words(ctx: StageContext, counts: Counts, weights: Weights) -> Delayed:
    rows = WeightedRows.open(counts, weights)
    words = rows.counts.rows.size
    target = ChunkedArray.create(
        ctx.location / "matrix", (words, words), (BLOCK_WORDS,) * 2, dimensions=("word", "other")
    )
    blocks = tasks("read-rows", rows.take, zip(Strips.regular(words, target.chunks[0])))
    lower = [(i, j) for i, j in target.indices() if i >= j]
    pairs = [(rows.measure, blocks[i], blocks[j], i == j) for i, j in lower]
    compared = dict(zip(lower, tasks("compare", compare_rows, pairs), strict=True))
    matrix = array_of(
        "mirror",
        np.transpose,
        lambda i, j: [compared[max(i, j), min(i, j)], (0, 1) if i >= j else (1, 0)],
        target.chunk_sizes,
    )
    summary = f"{words:,} x {words:,}, {4 * words * words / 1e9:.2f} GB"
    return after(
        "similarity-record", stored("write-similarity", matrix, target, ctx), {"summary": summary}
    )


def find_means(ctx: StageContext, weights: Weights, similarity: AnyStage) -> Delayed:
    """Reduce the matrix to its mass-weighted row means, which are its column means too."""
    matrix = stored_array("read-similarity", similarity.array("matrix"))
    masses = weights.read("root_masses").astype(np.float64) ** 2
    shares = dask.array.from_array(masses / masses.sum(), matrix.chunks[:1], inline_array=True)
    parts = dask.array.blockwise(
        Call("weigh-columns", _weighted_sums),
        "ij",
        matrix,
        "ij",
        shares,
        "j",
        adjust_chunks={"j": 1},
        meta=np.empty((0, 0)),
    )
    means = delayed_chunks(parts.sum(axis=1, split_every=16))
    return task("centring-record", _record, ctx.location, means, masses / masses.sum())


def _weighted_sums(block: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return (block @ shares)[:, None]


def _record(place: Location, parts: list[np.ndarray], shares: np.ndarray) -> CentringRecord:
    write_array(place / "row_means", means := np.concatenate(parts), "word")
    return {"summary": f"mean similarity {means @ shares:.3g}", "grand_mean": float(means @ shares)}


def _comparing_cost(size: JobSize) -> StageCost:
    side, blocks = min(size.words, BLOCK_WORDS), math.ceil(size.words / BLOCK_WORDS)
    # The first block has the most frequent words, and so the most non-zeros.
    loads = np.sqrt(size.targets)
    fullest = min(2 * loads[:side].sum() / loads.sum(), 1) * size.nonzeros
    own = 16 * MB + 16 * side**2 + int(28 * fullest) + 256 * size.columns
    return StageCost(
        MemoryNeed(own, resident=40 * size.words, remedy=_REMEDY),
        disk=4 * (blocks * side) ** 2,
        tasks=blocks * (5 * blocks + 3) / 2,
        too_large=(f"the matrix of {size.words:,} words", f"{_REMEDY} or --max-vocab"),
    )


def _centring_cost(size: JobSize) -> StageCost:
    side, blocks = min(size.words, BLOCK_WORDS), math.ceil(size.words / BLOCK_WORDS)
    need = MemoryNeed(16 * MB + 16 * side**2, resident=40 * size.words, remedy=_REMEDY)
    return StageCost(need, 8 * size.words, 3 * blocks**2)
