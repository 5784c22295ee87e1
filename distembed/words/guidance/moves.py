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
from distembed.words.guidance.forces import Pairs, carried, settle
from distembed.words.guidance.teaching import Lesson
from distembed.words.vectors import write_vectors

_MOST_LEADERS = 1 << 15


class _Moves(NamedTuple):
    """Rows, rising, with their unit vectors before and after."""

    rows: np.ndarray
    starts: np.ndarray
    goals: np.ndarray


def teaching_stage(lesson: Lesson, dim: int) -> Stage[StageRecord]:
    summary = f"{len(lesson.rows):,} words borrow from the teacher"
    return _stage("teaching", _taught, lesson, len(lesson.rows), dim, summary)


def lists_stage(pairs: Pairs, dim: int) -> Stage[StageRecord]:
    alike = int(np.count_nonzero(pairs.weights > 0))
    summary = f"{alike:,} pairs of synonyms, {len(pairs.weights) - alike:,} of antonyms"
    return _stage("guidance", _settled, pairs, len(np.unique(pairs.rows)), dim, summary)


def _stage(
    name: str, find: Callable[..., _Moves], facts: Any, named: int, dim: int, summary: str
) -> Stage[StageRecord]:
    def graph(ctx: StageContext, source: AnyStage) -> Delayed:
        vectors = source.array("vectors")
        moves, layout = (
            task(name, find, vectors, facts),
            plan_vectors(ctx.location, *vectors.shape),
        )
        moved = array_of(
            "move-words",
            _moved,
            lambda *at: [vectors, layout.extent(*at)[0], moves],
            layout.chunk_sizes,
        )
        writes = write_vectors(ctx, moved)
        if isinstance(facts, Pairs):
            opposed = facts.rows[facts.weights < 0]
            writes.append(task("write-antonyms", write_array, ctx.location / "antonyms", opposed))
            # The thesaurus trusts these. A lighter pair is doubtful, or holds in a rare sense.
            alike = facts.rows[facts.weights >= 1]
            writes.append(task("write-synonyms", write_array, ctx.location / "synonyms", alike))
        return after(f"{name}-record", writes, {"summary": summary})

    def cost(size: JobSize) -> StageCost:
        own = 40 * MB + 4 * dim * max(5 * named, 6 * CHUNK_ROWS)
        return StageCost(MemoryNeed(own, resident=12 * dim * named, remedy="guide fewer words"))

    digest = hashlib.sha256(b"".join(part.tobytes() for part in facts)).hexdigest()
    return Stage(name, StageRecord, ("vectors",), digest, graph, cost, role="vectors", revision=2)


def _taught(vectors: ChunkedArray, lesson: Lesson) -> _Moves:
    starts, kept = unit(vectors.take(lesson.rows)), lesson.kept[:, None]
    return _Moves(lesson.rows, starts, unit(kept * starts + (1 - kept) * lesson.vectors))


def _settled(vectors: ChunkedArray, pairs: Pairs) -> _Moves:
    rows, places = np.unique(pairs.rows, return_inverse=True)
    starts = unit(vectors.take(rows))
    return _Moves(rows, starts, settle(starts, pairs._replace(rows=places.reshape(-1, 2))))


def _moved(vectors: ChunkedArray, span: slice, moves: _Moves) -> np.ndarray:
    units = unit(vectors.read(span.start, span.stop))
    inside = slice(*np.searchsorted(moves.rows, [span.start, span.stop]))
    named = moves.rows[inside] - span.start
    if len(others := np.delete(np.arange(len(units)), named)):
        starts, goals = moves.starts[:_MOST_LEADERS], moves.goals[:_MOST_LEADERS]
        units[others] = unit(units[others] + carried(units[others], starts, goals - starts))
    units[named] = moves.goals[inside]
    return units
