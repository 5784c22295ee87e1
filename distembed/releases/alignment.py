"""Rotating a new model onto the current release, by orthogonal Procrustes.

A build's vectors are defined only up to a rotation, so two builds of nearly the same text can have
quite different coordinates. Rotating the new model changes none of its cosines, and lets its
vectors be compared with those that were stored from earlier releases.
"""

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
from distembed.store.damage import copy_checked
from distembed.store.layout import METADATA
from distembed.store.location import Location
from distembed.store.manifest import AnyStage

# The rotation is fitted on at most this many frequent words, the anchors.
_ANCHORS = 20_000
# How well it fits is measured on this many of the most frequent anchors.
_MEASURED_ANCHORS = 5_000
# The keys of a stage's record that describe its run and not its result.
_RUN_KEYS = ("seconds", "tasks", "usage")


class AlignedRecord(StageRecord):
    """The record of rotated vectors, with the median cosine of frequent words to their old ones."""

    median_cosine: float


def _fit_rotation(old: Model, new: Model) -> tuple[np.ndarray, float]:
    """Return the rotation of shape (dim, dim), and the median cosine that it achieves.

    It is the orthogonal R that minimises |new R - old| over the anchors. Their vectors are scaled
    to length 1, so that each anchor counts the same.
    """
    old_rows, new_rows = _anchor_rows(old, new)
    old_vectors = unit(old.internal.stored_vectors.take(old_rows))
    new_vectors = unit(new.internal.stored_vectors.take(new_rows))
    rotation = rotation_onto(new_vectors, old_vectors)

    rotated = new_vectors[:_MEASURED_ANCHORS] @ rotation
    cosines = np.sum(rotated * old_vectors[:_MEASURED_ANCHORS], axis=1)
    return rotation, float(np.median(cosines))


def _anchor_rows(old: Model, new: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in each model of the most frequent words that both have."""
    # Look further down the old model, since a word's rank may have risen.
    old_row_of = {word: row for row, word in enumerate(old.internal.first_words(2 * _ANCHORS))}
    old_rows = []
    new_rows = []
    for row, word in enumerate(new.internal.first_words(_ANCHORS)):
        if word in old_row_of:
            old_rows.append(old_row_of[word])
            new_rows.append(row)
    return np.array(old_rows, np.int64), np.array(new_rows, np.int64)


def why_not_alignable(old: Model, new: Model) -> str | None:
    """Say why the new model cannot be aligned, if it cannot."""
    if old.dim != new.dim:
        return f"the dimension changed from {old.dim} to {new.dim}"
    # The old model took whole clauses for words, so its sentence vectors are of another kind.
    if old.info()["corpus"].get("unsegmented") and new.internal.tokeniser.rewrites:
        return "its text without spaces is now split into words"
    old_rows, _ = _anchor_rows(old, new)
    if len(old_rows) < new.dim:
        return f"only {len(old_rows):,} frequent words are shared, fewer than the dimensions"
    return None


def align(runner: Runner, old: Model, new: Model) -> dict[str, AnyStage]:
    """Write rotated copies of the new model's `vectors` and `pooling` stages, and return them."""
    anchor_bytes = 4 * new.dim * _ANCHORS
    need = MemoryNeed(
        16 * MB + 4 * anchor_bytes, resident=6 * anchor_bytes + 100 * len(new), remedy="lower --dim"
    )
    stages: list[Stage[Any]] = [
        Stage(
            "vectors",
            AlignedRecord,
            # The target is an input so that it enters the stage's fingerprint.
            inputs=("vectors", "target"),
            settings="aligned",
            graph=partial(_rotate_vectors, old, new),
            cost=lambda _: StageCost(need),
            revision=2,
        ),
        Stage(
            "pooling",
            StageRecord,
            inputs=("vectors", "pooling"),
            settings="aligned",
            graph=_rotate_component,
        ),
    ]
    return runner.run(stages, **new.internal.stages, target=old.internal.stages["vectors"])


def _rotate_vectors(
    old: Model, new: Model, ctx: StageContext, vectors: AnyStage, _target: AnyStage
) -> Delayed:
    """Rotate the words' vectors, and with subwords the n-grams' and the suffix rules' too."""
    rotation, median_cosine = _fit_rotation(old, new)
    write_array(ctx.location / "rotation", rotation, "unaligned", "dimension")

    array_names = ["vectors"]
    if "ngram_sizes" in vectors.record:
        array_names.append("coefficients")
    if vectors.record.get("suffix_rules"):
        array_names.append("offsets")
    _copy_stage(vectors, ctx.location, except_for=array_names)

    arguments = []
    for name in array_names:
        source = vectors.array(name)
        rotated = replace(source, location=ctx.location / name)
        rotated.write_metadata()
        arguments += [(source, rotated, rotation, chunk_row) for chunk_row in range(source.grid[0])]

    record = {key: value for key, value in vectors.record.items() if key not in _RUN_KEYS}
    record["summary"] = f"aligned with release {old.release}, median cosine {median_cosine:.3f}"
    record["median_cosine"] = median_cosine
    return after("vectors-record", tasks("rotate", _rotate_chunk_row, arguments), record)


def _rotate_chunk_row(
    source: ChunkedArray, rotated: ChunkedArray, rotation: np.ndarray, chunk_row: int
) -> None:
    """A rotation mixes all columns, so one task takes a whole row of chunks."""
    rows = source.extent(chunk_row, 0)[0]
    values = source.read(rows.start, rows.stop) @ rotation
    for chunk_column in range(source.grid[1]):
        columns = source.extent(chunk_row, chunk_column)[1]
        rotated.write_chunk(values[:, columns], chunk_row, chunk_column)


def _copy_stage(stage: AnyStage, destination: Location, except_for: list[str]) -> None:
    """Copy what a stage holds besides vectors, such as its n-grams and the pairs that guided it."""
    for name in stage.inventory():
        path_in_stage = name.partition("/")[2]
        array_name = path_in_stage.partition("/")[0]
        if path_in_stage != METADATA and array_name not in except_for:
            copy_checked(stage.root / name, destination / path_in_stage)


def _rotate_component(ctx: StageContext, aligned: AnyStage, pooling: AnyStage) -> Delayed:
    """SIF's common component is a direction among the vectors, so it rotates with them."""
    component = pooling.read("component") @ aligned.read("rotation")
    write = task("write-component", write_array, ctx.location / "component", component, "dimension")
    return after("pooling-record", [write], {"summary": pooling.record["summary"]})
