"""The word vectors: coordinates scaled by a power of their eigenvalues, and then any steps."""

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
from distembed.store.vectors import CHUNK_ROWS, create_vectors, plan_vectors
from distembed.words.coordinates import Eigenpairs, read_coordinates


def vector_stages(options: BuildOptions) -> list[Stage[Any]]:
    """Return the steps that the options ask for. The last is stored as the model's `vectors`."""
    steps = [stage for step in VECTOR_STEPS.values() if (stage := step(options))]
    *earlier, last = steps or [_plain_stage(options)]
    return [replace(step, role="vectors") for step in (*earlier, replace(last, name="vectors"))]


def vectors_of(stage: AnyStage, options: BuildOptions) -> dask.array.Array:
    """Return what a step starts from: the eigenpairs' vectors, or the last step's."""
    if stage.name != "eigenpairs":
        return stored_array("read-vectors", stage.array("vectors"))
    layout = plan_vectors(stage.location, stage.record["row_edges"][-1], stage.record["dim"])
    scale = partial(_spectral_vectors, stage, options.exponent)
    return array_of(
        "scale-coordinates", scale, lambda *at: layout.extent(*at)[:1], layout.chunk_sizes
    )


def write_vectors(ctx: StageContext, vectors: dask.array.Array) -> list[Delayed]:
    return stored("write-vectors", vectors, create_vectors(ctx.location, *vectors.shape), ctx)


def _plain_stage(options: BuildOptions) -> Stage[StageRecord]:
    def graph(ctx: StageContext, source: AnyStage) -> Delayed:
        vectors = vectors_of(source, options)
        summary = "{:,} x {}".format(*vectors.shape)
        return after("vectors-record", write_vectors(ctx, vectors), {"summary": summary})

    def cost(size: JobSize) -> StageCost:
        need = MemoryNeed(
            16 * MB + 24 * min(size.words, CHUNK_ROWS) * options.dim, remedy="lower --dim"
        )
        return StageCost(
            need, 4 * size.words * options.dim, 2 * math.ceil(size.words / CHUNK_ROWS) + 1
        )

    return Stage("vectors", StageRecord, ("vectors",), options.exponent, graph, cost)


def _spectral_vectors(eigenpairs: Eigenpairs, exponent: float, span: slice) -> np.ndarray:
    scales = (eigenpairs.read("eigenvalues") ** exponent).astype(np.float32)
    return read_coordinates(eigenpairs, span)[:, : len(scales)] * scales
