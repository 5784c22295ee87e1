"""The `start` stage: the table from which the encoder's training sets out.

It is the first paper's decomposition with passages as contexts, which is latent semantic analysis:
each term's coordinates along the leading singular vectors of the term-passage matrix. A general
model's word vectors fill the last columns, if there is one.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import dask.array
import numpy as np
import scipy.sparse
from dask.delayed import Delayed

from distembed.linalg.blocks import combination
from distembed.linalg.lanczos import block_width, lanczos
from distembed.linalg.operators import GramOperator
from distembed.linalg.problem import Goal
from distembed.linalg.sparse_block import SparseBlock
from distembed.model.model import Model
from distembed.model.neighbours import unit
from distembed.model.retrieval.encoder import WIDTH, saturated
from distembed.runtime.collections import array_of, delayed_chunks, row_numbers
from distembed.runtime.graphs import task
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.sentences.indexing.analysis import term_counts
from distembed.sentences.indexing.sample import Sample, SampleRecord, read_sequences
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.tiles import Strips

# The matrix has at most this many of the sample's passages.
_MOST_PASSAGES = 1 << 15
# BM25's usual saturation of counts.
_SATURATION = 1.2
# Training only needs a rough start, so the solver's basis is just this many times the width.
_BASIS_FACTOR = 2
# The matrix is cut into this many strips of terms.
_STRIPS = 4
# The root mean square of the table's entries, which sets how far a step of training moves them.
_ENTRY_SIZE = 0.25
# A general model fills at most this many columns, with vectors of this length.
_GENERAL_COLUMNS = 96
_GENERAL_LENGTH = 4.0
# Directions whose eigenvalue is below this share of the largest are rounding.
_NEGLIGIBLE = 1e-5


class StartRecord(StageRecord):
    """Training changes the first `own_columns` of the table. The rest are a general model's."""

    own_columns: int


def start_stage(sample: SampleRecord, general: Model | None, seed: int) -> Stage[StartRecord]:
    table_bytes = 4 * WIDTH * sample["terms"]
    passages = min(_MOST_PASSAGES, sample["passages"])
    general_bytes = 4 * len(general) * general.dim if general else 0
    task_bytes = 32 * MB + 2 * table_bytes + 4 * WIDTH * passages + general_bytes
    need = MemoryNeed(task_bytes, resident=4 * WIDTH * passages)
    graph = partial(_graph, general, seed)
    return Stage("start", StartRecord, ("sample",), seed, graph, lambda _: StageCost(need))


def _graph(general: Model | None, seed: int, ctx: StageContext, sample: Sample) -> Delayed:
    general_columns = min(general.dim, _GENERAL_COLUMNS) if general else 0
    own_columns = WIDTH - general_columns
    passages = min(_MOST_PASSAGES, sample.record["passages"])
    operator = _operator(ctx, sample, passages)

    count = min(own_columns, passages)
    steps = math.ceil(_BASIS_FACTOR * count / block_width(count))
    solution = lanczos(ctx, operator, Goal(count, tolerance=0.1, max_steps=steps, seed=seed))

    # A term's coordinates are its row times the passages' eigenvectors, over the singular values.
    values = solution.values
    is_real = values > _NEGLIGIBLE * max(values[0], _NEGLIGIBLE)
    scales = np.where(is_real, 1 / np.sqrt(np.abs(values) + 1e-30), 0)
    coefficients = solution.coefficients[:, : len(values)] * scales
    eigenvectors = combination("ritz-vectors", solution.basis, coefficients, len(values))
    coordinates = delayed_chunks(operator.project(eigenvectors))
    return task("write-start", _store, ctx.location, sample, coordinates, general, own_columns)


def _operator(ctx: StageContext, sample: Sample, passages: int) -> GramOperator:
    """Return the matrix with a row for each term and a column for each passage, not centred."""
    strips = Strips.balanced(np.sqrt(sample.read("counts")), _STRIPS, sample.record["terms"])
    whole = task("weigh-passages", _term_passage_matrix, sample, passages)

    def arguments(strip: int, _: int) -> list[Any]:
        return [whole, strips[strip]]

    meta = SparseBlock.empty(np.float32)
    matrix = array_of("term-strips", _strip, arguments, (strips.widths, (passages,)), meta=meta)
    masses = dask.array.ones(strips.size, chunks=(strips.widths,), dtype=np.float32)
    mean = dask.array.zeros(passages, chunks=passages, dtype=np.float32)
    return GramOperator(*ctx.persist(matrix, masses, mean, row_numbers([passages])))


def _term_passage_matrix(sample: Sample, passages: int) -> scipy.sparse.csr_array:
    """Weigh the counts as BM25 does, and give each passage the length 1."""
    idfs = sample.read("idfs")
    sequences = read_sequences(sample).take(np.arange(passages))
    counts, terms, offsets = term_counts(sequences, len(idfs))
    weights = saturated(counts, _SATURATION) * idfs[terms]
    rows = np.repeat(np.arange(passages), np.diff(offsets))
    weights /= np.sqrt(np.bincount(rows, np.square(weights), passages))[rows]
    return scipy.sparse.csc_array((weights, terms, offsets), (len(idfs), passages)).tocsr()


def _strip(matrix: scipy.sparse.csr_array, rows: slice) -> SparseBlock:
    return SparseBlock.from_scipy(matrix[rows])


def _store(
    place: Location,
    sample: Sample,
    strips: list[np.ndarray],
    general: Model | None,
    own_columns: int,
) -> StartRecord:
    table = np.zeros((sample.record["terms"], WIDTH), np.float32)
    # A collection of few passages has fewer directions than columns. The others stay zero.
    coordinates = table[:, : strips[0].shape[1]]
    np.concatenate(strips, out=coordinates)
    squares = np.einsum("ij,ij->i", coordinates, coordinates)
    if squares.any():
        coordinates *= _ENTRY_SIZE * math.sqrt(WIDTH / squares[squares > 0].mean(dtype=float))
    if general:
        table[:, own_columns:] = _general_columns(general, sample, WIDTH - own_columns)
    write_array(place / "table", table)
    return {"summary": f"{len(table):,} x {coordinates.shape[1]}", "own_columns": own_columns}


def _general_columns(general: Model, sample: Sample, columns: int) -> np.ndarray:
    """Return the terms' vectors in a general model, along their principal axes."""
    words = sample.read("words").tolist()
    vectors = np.zeros((len(words), general.dim), np.float32)
    for row, word in enumerate(words):
        general_row = general.index(word)
        if general_row is not None:
            vectors[row] = general.vectors[general_row]
    is_known = vectors.any(axis=1)
    if not is_known.any():
        return vectors[:, :columns]
    vectors = unit(vectors)
    vectors[is_known] -= vectors[is_known].mean(axis=0)
    _, axes = np.linalg.eigh(vectors.T @ vectors)
    return _GENERAL_LENGTH * unit(vectors @ axes[:, -columns:])
