"""The centred similarity matrix as the solvers take it, by either route."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from distembed.contexts.cooccurrence import Counts
from distembed.linalg.dense import DenseOperator
from distembed.linalg.gram import Centring, GramOperator
from distembed.model.matrices import similarity_array
from distembed.model.weighted_rows import Weighting, count_matrix
from distembed.runtime.dask_collections import parts_of
from distembed.runtime.graphs import task, tasks
from distembed.runtime.work import Work
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips
from distembed.words.matrix import band_bytes, bands_of, coarsened, counts_array, weighted_array
from distembed.words.weights import Weights


def implicit_operator(work: Work, counts: Counts, weights: Weights, centred: bool) -> GramOperator:
    weighting, centring = work.persist(
        task("read-weights", Weighting.read, weights),
        task("read-weights", _centring, weights, centred),
    )
    weighted = parts_of(weighted_array(counts_array(counts), weighting))
    columns = count_matrix(counts).columns
    rows = work.hold(
        tasks("join-tiles", coarsened, [(own, columns.coarse()) for own in weighted]),
        band_bytes(counts, bands_of(counts)),
    )
    return GramOperator(rows, bands_of(counts), columns, centring)


def stored_operator(work: Work, stages: Mapping[str, AnyStage], centred: bool) -> DenseOperator:
    matrix = similarity_array(stages, centred)
    [roots] = work.persist(task("read-weights", stages["weights"].read, "root_masses"))
    parts = work.hold(parts_of(matrix), [4 * math.prod(matrix.chunksize)] * matrix.npartitions)
    origin = task("read-means", _centred_zeros, stages["centring"], centred)
    return DenseOperator(parts, Strips.regular(matrix.shape[0], matrix.chunksize[0]), roots, origin)


def _centring(weights: Weights, centred: bool) -> Centring:
    return Centring(weights.read("root_masses"), weights.read("mean_row") * centred)


def _centred_zeros(centring: AnyStage, centred: bool) -> np.ndarray:
    means = centring.read("row_means")
    return centring.record["grand_mean"] - means if centred else np.zeros_like(means)
