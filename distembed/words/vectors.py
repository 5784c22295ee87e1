"""The word vectors: coordinates scaled by a power of their eigenvalues, and then any steps.

A step, such as refinement, takes the vectors so far as a Dask array and stores better ones.
`VECTOR_STEPS` lists the steps in their order.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.config.extensions import VECTOR_STEPS
from distembed.runtime.collections import array_of, stored, stored_array
from distembed.runtime.graphs import after
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips
from distembed.store.vectors import CHUNK_ROWS, create_vectors, plan_vectors
from distembed.words.coordinates import Eigenpairs, read_coordinates


def vector_stages(options: BuildOptions) -> list[Stage[Any]]:
    """Return the steps that the options ask for. The last is stored as the model's `vectors`."""
    stages = []
    for make_stage in VECTOR_STEPS.values():
        stage = make_stage(options)
        if stage is not None:
            stages.append(stage)
    if not stages:
        stages.append(_plain_stage(options))
    stages[-1] = replace(stages[-1], name="vectors")
    return [replace(stage, role="vectors") for stage in stages]


def vectors_of(stage: AnyStage, options: BuildOptions) -> dask.array.Array:
    """Return what a step starts from: the eigenpairs' vectors, or the last step's.

    They are float32, with shape (words, dim), in the chunks in which vectors are stored.
    """
    if stage.name != "eigenpairs":
        return stored_array("read-vectors", stage.array("vectors"))
    words = stage.record["row_edges"][-1]
    chunks = plan_vectors(stage.location, words, stage.record["dim"]).chunk_sizes
    spans = Strips.of_widths(chunks[0])
    scale = partial(_scaled_coordinates, stage, options.exponent)
    return array_of("scale-coordinates", scale, lambda chunk, _: [spans[chunk]], chunks)


def write_vectors(ctx: StageContext, vectors: dask.array.Array) -> list[Delayed]:
    """Return the tasks that store a step's vectors."""
    target = create_vectors(ctx.location, *vectors.shape)
    return stored("write-vectors", vectors.rechunk(target.chunk_sizes, method="tasks"), target, ctx)


def _scaled_coordinates(eigenpairs: Eigenpairs, exponent: float, span: slice) -> np.ndarray:
    scales = (eigenpairs.read("eigenvalues") ** exponent).astype(np.float32)
    return read_coordinates(eigenpairs, span)[:, : len(scales)] * scales


def _plain_stage(options: BuildOptions) -> Stage[StageRecord]:
    """Return the stage that stores the scaled coordinates as they are."""

    def graph(ctx: StageContext, source: AnyStage) -> Delayed:
        vectors = vectors_of(source, options)
        words, dim = vectors.shape
        return after(
            "vectors-record", write_vectors(ctx, vectors), {"summary": f"{words:,} x {dim}"}
        )

    def cost(size: JobSize) -> StageCost:
        per_task = 16 * MB + 24 * min(size.words, CHUNK_ROWS) * options.dim
        return StageCost(
            MemoryNeed(per_task, remedy="lower --dim"),
            disk=4 * size.words * options.dim,
            tasks=2 * math.ceil(size.words / CHUNK_ROWS) + 1,
        )

    return Stage("vectors", StageRecord, ("vectors",), options.exponent, graph, cost)
