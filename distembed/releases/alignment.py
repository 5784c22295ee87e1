"""Rotating a new model onto the current release, by orthogonal Procrustes."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from distembed.model.model import Model
from distembed.model.neighbours import unit
from distembed.runtime.budget import Need
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.arrays import ChunkedArray, write_array
from distembed.store.manifest import Stage

_ANCHORS, _WATCHED = 20_000, 5_000


def anchors(old: Model, new: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in each model of the most frequent words that both have."""
    old_rows = {word: row for row, word in enumerate(old._first_words(2 * _ANCHORS))}
    pairs = [
        (old_rows[w], row) for row, w in enumerate(new._first_words(_ANCHORS)) if w in old_rows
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


def align(runner: Runner, old: Model, new: Model) -> list[Stage]:
    """Return the new model's `vectors` and `pooling` stages, turned."""
    target, vectors, pooling = (
        old._stages["vectors"],
        new._stages["vectors"],
        new._stages["pooling"],
    )

    def turn_vectors(work: Work) -> Record:
        old_rows, new_rows = anchors(old, new)
        goal = unit(target.array("vectors").take(old_rows))
        start = unit(vectors.array("vectors").take(new_rows))
        left, _, right = np.linalg.svd(start.T.astype(np.float64) @ goal)
        rotation = (left @ right).astype(np.float32)
        write_array(work.location / "rotation", rotation)
        names = ["vectors"]
        if "ngram_sizes" in vectors.record:
            write_array(work.location / "ngrams", vectors.read("ngrams"))
            names.append("coefficients")
        for name in names:
            source = vectors.array(name)
            turned = ChunkedArray.create(work.location / name, source.shape, source.chunks)
            work.map(partial(_turn_rows, source, turned, rotation), range(source.grid[0]))
        cosine = float(np.median(np.sum(start[:_WATCHED] @ rotation * goal[:_WATCHED], axis=1)))
        return _carried(vectors, ("ngram_sizes", "training")) | {
            "summary": f"aligned with release {old.release}, median cosine {cosine:.3f}",
            "median_cosine": cosine,
        }

    def turn_component(work: Work) -> Record:
        write_array(
            work.location / "component", pooling.read("component") @ aligned.read("rotation")
        )
        return _carried(pooling, ("summary",))

    size = 4 * new.dim * _ANCHORS
    need = Need(16_000_000 + 4 * size, resident=6 * size + 100 * len(new), remedy="lower --dim")
    aligned = runner.stage("vectors", [vectors, target], "aligned", turn_vectors, need)
    return [aligned, runner.stage("pooling", [aligned, pooling], "aligned", turn_component)]


def _carried(stage: Stage, keys: Sequence[str]) -> Record:
    return {key: stage.record[key] for key in keys if key in stage.record}


def _turn_rows(source: ChunkedArray, turned: ChunkedArray, rotation: np.ndarray, row: int) -> None:
    span = source.extent(row, 0)[0]
    values = source.read(span.start, span.stop) @ rotation
    for column in range(source.grid[1]):
        turned.write_chunk(values[:, source.extent(row, column)[1]], row, column)
