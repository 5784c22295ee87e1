"""The `projection` stage, which takes new words from their counts into the model's space.

They are weighted by the fit's column factors, projected onto its eigenvectors, and refined against
its contexts. If the model has been aligned or guided since, they follow it there.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.counting.cooccurrence import Counts
from distembed.corpus.vocabulary import Vocabulary
from distembed.linalg.sparse_block import SparseBlock
from distembed.model.matrices import read_counts
from distembed.model.neighbours import unit
from distembed.model.weighting import Weighting
from distembed.runtime.collections import array_of, delayed_chunks
from distembed.runtime.graphs import task, tasks
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.tiles import WIDEST_STRIP, count_matrix
from distembed.words.coordinates import describe_rows
from distembed.words.guidance.forces import interpolate_shifts
from distembed.words.guidance.moves import MOST_ANCHORS
from distembed.words.refinement import FixedContexts, pairs_array
from distembed.words.updating.fit import Fit
from distembed.words.vectors import write_vectors
from distembed.words.weights import row_scales, weighting_for_new_rows


class ProjectionRecord(StageRecord):
    dim: int


class _Axes(NamedTuple):
    """A weighted row `x` has the coordinates `x @ projection + origin`."""

    projection: np.ndarray
    origin: np.ndarray
    eigenvalues: np.ndarray


class _Projected(NamedTuple):
    """Some words' vectors, and how well the eigenvectors describe them. See `describe_rows`."""

    vectors: np.ndarray
    captured: np.ndarray
    spread: np.ndarray


def project_new_words(
    fit: Fit, ctx: StageContext, vocabulary: Vocabulary, counts: Counts
) -> Delayed:
    """Store the new words' vectors, as they are before placement and subwords."""
    matrix = count_matrix(counts)
    weights = fit.stages["weights"]
    weighting = task(
        "weight-factors", weighting_for_new_rows, fit.options, weights, vocabulary, counts
    )
    axes = task("read-projection", _read_axes, fit)
    strips = zip(matrix.rows, delayed_chunks(read_counts(matrix, matrix.rows)), strict=True)
    arguments = [(weighting, axes, span, strip) for span, strip in strips]
    projected = tasks("project", partial(_project, fit), arguments)
    vectors = tasks("project-vectors", getattr, [(strip, "vectors") for strip in projected])

    if fit.options.refine:
        contexts = task("read-contexts", FixedContexts.read, fit.stages)
        pairs = delayed_chunks(pairs_array(counts))
        refining = [(contexts, *strip) for strip in zip(pairs, vectors, strict=True)]
        vectors = tasks("refine-rare", FixedContexts.refine, refining)

    moves = task("read-moves", _Moves.read, fit)
    chunks = (matrix.rows.widths, (fit.vectors.shape[1],))
    moved = array_of("follow-model", _Moves.apply, lambda strip, _: [moves, vectors[strip]], chunks)
    return task("projection-record", _record, ctx.location, projected, write_vectors(ctx, moved))


def _read_axes(fit: Fit) -> _Axes:
    eigenpairs = fit.stages["eigenpairs"]
    eigenvalues = eigenpairs.read("eigenvalues")
    signs = np.array(eigenpairs.record["signs"][: len(eigenvalues)], np.float32)
    projection = eigenpairs.read("projection") * signs
    mean = fit.stages["weights"].read("mean_row")
    origin = -mean @ projection if fit.options.centre else np.zeros_like(signs)
    return _Axes(projection, origin, eigenvalues)


def _project(
    fit: Fit, weighting: Weighting, axes: _Axes, span: slice, counts: SparseBlock
) -> _Projected:
    rows = weighting.apply(counts, span.start).tocsr()
    squares = (rows * rows).sum(axis=1, dtype=np.float64)
    scales = row_scales(fit.options, squares).astype(np.float32)[:, None]
    offsets = scales * (rows @ axes.projection)
    # Centring would put all words without any context at one point.
    coordinates = np.where(scales > 0, offsets + axes.origin, np.float32(0))
    vectors = coordinates * (axes.eigenvalues**fit.options.exponent).astype(np.float32)
    return _Projected(vectors, *describe_rows(offsets, axes.eigenvalues))


class _Moves(NamedTuple):
    """How a model's vectors have moved since they were built.

    Attributes
    ----------
    rotation
        What aligned them with an earlier release; shape (dim, dim).
    anchors, shifts
        The frequent words' unit vectors before guidance, rotated, and how far it moved them. Both
        are None for a model that was not guided.
    """

    rotation: np.ndarray
    anchors: np.ndarray | None = None
    shifts: np.ndarray | None = None

    @classmethod
    def read(cls, fit: Fit) -> _Moves:
        final = fit.stages["vectors"]
        if "unguided" not in fit.stages:
            return cls(rotation_of(final))
        # A release is guided and then aligned. A copy of a release may be guided afterwards.
        unguided = fit.stages["unguided"]
        anchors = unit(unguided.array("vectors").read(0, MOST_ANCHORS)) @ rotation_of(final)
        goals = unit(final.array("vectors").read(0, MOST_ANCHORS))
        return cls(rotation_of(unguided) @ rotation_of(final), anchors, goals - anchors)

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        rotated = vectors @ self.rotation
        if self.anchors is None or self.shifts is None:
            return rotated
        units = unit(rotated)
        return unit(units + interpolate_shifts(units, self.anchors, self.shifts))


def rotation_of(stage: AnyStage) -> np.ndarray:
    """Return what has aligned a stage's vectors with an earlier release; shape (dim, dim)."""
    if "median_cosine" in stage.record:
        return stage.read("rotation").astype(np.float32)
    return np.eye(stage.array("vectors").shape[1], dtype=np.float32)


def _record(folder: Location, strips: list[_Projected], _written: Any) -> ProjectionRecord:
    captured = np.concatenate([strip.captured for strip in strips])
    write_array(folder / "captured", captured, "word")
    write_array(folder / "spread", np.concatenate([strip.spread for strip in strips]), "word")
    dim = strips[0].vectors.shape[1]
    return {"summary": f"{len(captured):,} x {dim}", "dim": dim}


def projection_stage(fit: Fit) -> Stage[ProjectionRecord]:
    return Stage(
        "projection",
        ProjectionRecord,
        inputs=("vocabulary", "cooccurrence"),
        settings=None,
        graph=partial(project_new_words, fit),
        cost=partial(_cost, fit),
        role="vectors",
    )


def _cost(fit: Fit, size: JobSize) -> StageCost:
    """A process holds the projection and the contexts. A task refines one strip."""
    row_bytes = 4 * (fit.options.dim + 2)
    need = MemoryNeed(
        32 * MB + 24 * size.strip_nonzeros + 8 * row_bytes * min(size.words, WIDEST_STRIP),
        resident=row_bytes * (2 * size.columns + 6 * len(size.contexts) + size.words),
        remedy="update with less text at a time",
    )
    return StageCost(need, disk=row_bytes * size.words, tasks=6 * size.strips + 5)
