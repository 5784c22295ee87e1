"""Rotating a new model onto the current release, by orthogonal Procrustes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.linalg.procrustes import rotation_onto
from distembed.model.model import Model
from distembed.model.neighbours import unit
from distembed.runtime.graphs import after, task, tasks
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.runner import Runner
from distembed.runtime.stage import Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import ChunkedArray, write_array
from distembed.store.chunks import copy_checked
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.metadata import METADATA

_ANCHORS, _WATCHED = 20_000, 5_000
_OF_ONE_RUN = ("seconds", "tasks", "usage")


class AlignedRecord(StageRecord):
    median_cosine: float


def anchors(old: Model, new: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in each model of the most frequent words that both have."""
    old_rows = {word: row for row, word in enumerate(old.internal.first_words(2 * _ANCHORS))}
    pairs = [
        (old_rows[w], row)
        for row, w in enumerate(new.internal.first_words(_ANCHORS))
        if w in old_rows
    ]
    first, second = np.array(pairs, np.int64).reshape(-1, 2).T
    return first, second


def obstacle(old: Model, new: Model) -> str | None:
    """Say why the new model cannot be aligned, if it cannot."""
    if old.dim != new.dim:
        return f"the dimension changed from {old.dim} to {new.dim}"
    if (shared := len(anchors(old, new)[0])) < new.dim:
        return f"only {shared:,} frequent words are shared, fewer than the dimensions"
    return None


def align(runner: Runner, old: Model, new: Model) -> dict[str, AnyStage]:
    """Return the new model's `vectors` and `pooling` stages, turned."""
    size = 4 * new.dim * _ANCHORS
    need = MemoryNeed(16 * MB + 4 * size, resident=6 * size + 100 * len(new), remedy="lower --dim")
    turn = partial(_turn_vectors, old, new)
    stages: list[Stage[Any]] = [
        Stage(
            "vectors",
            AlignedRecord,
            ("vectors", "target"),
            "aligned",
            turn,
            lambda _: StageCost(need),
            revision=2,
        ),
        Stage("pooling", StageRecord, ("vectors", "pooling"), "aligned", _turn_component),
    ]
    return runner.run(stages, **new.internal.stages, target=old.internal.stages["vectors"])


def _turn_vectors(
    old: Model, new: Model, ctx: StageContext, vectors: AnyStage, target: AnyStage
) -> Delayed:
    old_rows, new_rows = anchors(old, new)
    goal = unit(target.array("vectors").take(old_rows))
    start = unit(vectors.array("vectors").take(new_rows))
    rotation = rotation_onto(start, goal)
    write_array(ctx.location / "rotation", rotation, "unaligned", "dimension")
    cosine = float(np.median(np.sum(start[:_WATCHED] @ rotation * goal[:_WATCHED], axis=1)))
    record = {key: value for key, value in vectors.record.items() if key not in _OF_ONE_RUN}
    record["summary"] = f"aligned with release {old.release}, median cosine {cosine:.3f}"
    record["median_cosine"] = cosine
    sources, rows = [vectors.array("vectors")], []
    if "ngram_sizes" in vectors.record:
        sources.append(vectors.array("coefficients"))
    _copy_all_but({source.location.name for source in sources}, vectors, ctx.location)
    for source in sources:
        (turned := replace(source, location=ctx.location / source.location.name)).write_metadata()
        rows += [(source, turned, rotation, row) for row in range(source.grid[0])]
    return after("vectors-record", tasks("rotate", _turn_rows, rows), record)


def _copy_all_but(turned: set[str], stage: AnyStage, place: Location) -> None:
    """A stage holds more than vectors, such as its n-grams and the pairs that guided it."""
    for name in stage.inventory():
        path = name.partition("/")[2]
        if path != METADATA and path.partition("/")[0] not in turned:
            copy_checked(stage.root / name, place / path)


def _turn_component(ctx: StageContext, aligned: AnyStage, pooling: AnyStage) -> Delayed:
    turned = pooling.read("component") @ aligned.read("rotation")
    written = task("write-component", write_array, ctx.location / "component", turned, "dimension")
    return after("pooling-record", [written], {"summary": pooling.record["summary"]})


def _turn_rows(source: ChunkedArray, turned: ChunkedArray, rotation: np.ndarray, row: int) -> None:
    span = source.extent(row, 0)[0]
    values = source.read(span.start, span.stop) @ rotation
    for column in range(source.grid[1]):
        turned.write_chunk(values[:, source.extent(row, column)[1]], row, column)
