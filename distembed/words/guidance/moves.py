"""The stages that move vectors: some words get a goal, and the others follow their neighbours."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.model.neighbours import unit
from distembed.runtime.collections import array_of
from distembed.runtime.graphs import after, task
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import ChunkedArray, write_array
from distembed.store.manifest import AnyStage
from distembed.store.vectors import CHUNK_ROWS, plan_vectors
from distembed.words.guidance.forces import WeightedPairs, interpolate_shifts, settle
from distembed.words.guidance.teaching import BorrowedVectors
from distembed.words.vectors import write_vectors

# Other words follow at most this many of the moved words: the most frequent ones.
MOST_ANCHORS = 1 << 15


class _Moves(NamedTuple):
    """The rows that have a goal, rising, with their unit vectors before and after."""

    rows: np.ndarray
    starts: np.ndarray
    goals: np.ndarray


def _moves_to_teacher(vectors: ChunkedArray, borrowed: BorrowedVectors) -> _Moves:
    """A shared word's goal is a blend of its own vector and the teacher's."""
    starts = unit(vectors.take(borrowed.rows))
    kept = borrowed.kept_shares[:, None]
    goals = unit(kept * starts + (1 - kept) * borrowed.vectors)
    return _Moves(borrowed.rows, starts, goals)


def _moves_by_lists(vectors: ChunkedArray, pairs: WeightedPairs) -> _Moves:
    """A listed word's goal is where the forces of its synonyms and antonyms leave it."""
    rows, positions = np.unique(pairs.rows, return_inverse=True)
    starts = unit(vectors.take(rows))
    goals = settle(starts, WeightedPairs(positions.reshape(-1, 2), pairs.weights))
    return _Moves(rows, starts, goals)


def _move_chunk(vectors: ChunkedArray, rows: slice, moves: _Moves) -> np.ndarray:
    """Return a chunk's new unit vectors. Words without a goal follow their neighbours."""
    units = unit(vectors.read(rows.start, rows.stop))
    first, last = np.searchsorted(moves.rows, [rows.start, rows.stop])
    leaders = moves.rows[first:last] - rows.start
    followers = np.delete(np.arange(len(units)), leaders)
    if len(followers) > 0:
        anchors = moves.starts[:MOST_ANCHORS]
        anchor_shifts = moves.goals[:MOST_ANCHORS] - anchors
        shifts = interpolate_shifts(units[followers], anchors, anchor_shifts)
        units[followers] = unit(units[followers] + shifts)
    units[leaders] = moves.goals[first:last]
    return units


def teaching_stage(borrowed: BorrowedVectors, dim: int) -> Stage[StageRecord]:
    """Return the stage that moves words towards a teacher's vectors."""
    summary = f"{len(borrowed.rows):,} words borrow from the teacher"
    return _moving_stage("teaching", _moves_to_teacher, borrowed, dim, summary)


def lists_stage(pairs: WeightedPairs, dim: int) -> Stage[StageRecord]:
    """Return the stage that pulls synonyms together and pushes antonyms apart."""
    synonyms = int(np.count_nonzero(pairs.weights > 0))
    antonyms = len(pairs.weights) - synonyms
    summary = f"{synonyms:,} pairs of synonyms, {antonyms:,} of antonyms"
    return _moving_stage("guidance", _moves_by_lists, pairs, dim, summary)


def _moving_stage(
    name: str,
    find_moves: Callable[[ChunkedArray, Any], _Moves],
    guidance: BorrowedVectors | WeightedPairs,
    dim: int,
    summary: str,
) -> Stage[StageRecord]:
    """Return a stage in which one task finds the goals, and then a task moves each chunk."""
    leaders = len(np.unique(guidance.rows))

    def graph(ctx: StageContext, source: AnyStage) -> Delayed:
        vectors = source.array("vectors")
        moves = task(name, find_moves, vectors, guidance)
        layout = plan_vectors(ctx.location, *vectors.shape)

        def arguments(*chunk_index: int) -> list[Any]:
            rows = layout.extent(*chunk_index)[0]
            return [vectors, rows, moves]

        moved = array_of("move-words", _move_chunk, arguments, layout.chunk_sizes)
        writes = write_vectors(ctx, moved)
        if isinstance(guidance, WeightedPairs):
            writes.extend(_write_pairs(ctx, guidance))
        return after(f"{name}-record", writes, {"summary": summary})

    def cost(size: JobSize) -> StageCost:
        # A task holds about five float32 copies of the leaders' vectors, or six of a chunk.
        task_bytes = 40 * MB + 4 * dim * max(5 * leaders, 6 * CHUNK_ROWS)
        resident = 12 * dim * leaders
        return StageCost(MemoryNeed(task_bytes, resident=resident, remedy="guide fewer words"))

    digest = hashlib.sha256(b"".join(array.tobytes() for array in guidance)).hexdigest()
    return Stage(name, StageRecord, ("vectors",), digest, graph, cost, role="vectors", revision=2)


def _write_pairs(ctx: StageContext, pairs: WeightedPairs) -> list[Delayed]:
    """Store the pairs for `thesaurus`, which trusts them."""
    antonyms = pairs.rows[pairs.weights < 0]
    # A lighter pair of synonyms is doubtful, or holds only in a rare sense.
    synonyms = pairs.rows[pairs.weights >= 1]
    return [
        task("write-antonyms", write_array, ctx.location / "antonyms", antonyms),
        task("write-synonyms", write_array, ctx.location / "synonyms", synonyms),
    ]
