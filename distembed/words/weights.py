"""Step 2, weighting: from the counts `C` to the rows `X`, whose comparison is the similarity.

Every weighting has the form `f(C[t, c] * row_factors[t] * column_factors[c])`. For pointwise mutual
information, the product is how much more often a pair occurs than chance has it, and `f` is the
logarithm. So the stage stores only those factors, what scales each row, and the mean row.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.corpus.counting.cooccurrence import Counts
from distembed.corpus.counting.windows import Window
from distembed.corpus.vocabulary import FEWER_WORDS, Vocabulary, warn_of_lone_words
from distembed.errors import InputError
from distembed.kernels.sparse import add_row_squares
from distembed.linalg.sparse_block import SparseBlock
from distembed.model.matrices import counts_array, weighted_array
from distembed.model.weighting import Weighting
from distembed.runtime.collections import blockwise, delayed_chunks, delayed_whole
from distembed.runtime.graphs import task
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import StoredStage
from distembed.words.centring import sum_of_rows

# soft-pmi adds this many adjacent pairs to each row's total, which tempers rare words' ratios.
PRIOR_PAIRS = 100
# The steps of `f` for each `--weight`.
_STEPS = {
    "tf": [],
    "cp": [],
    "pmi": ["log"],
    "ppmi": ["log", "positive"],
    "sppmi": ["log", "positive"],
    "soft-pmi": ["log1p"],
}
_MEASURES_OF_UNIT_ROWS = ("cosine", "hellinger", "hellinger-distance")


class WeightsRecord(StageRecord):
    formula: Mapping[str, Any]
    empty_rows: int


Weights = StoredStage[WeightsRecord]


def weigh_rows(
    options: BuildOptions, ctx: StageContext, vocabulary: Vocabulary, counts: Counts
) -> Delayed:
    """Find the factors, then each weighted row's length, then the mean of the scaled rows."""
    [weighting] = ctx.persist(task("weight-factors", _weighting, vocabulary, counts, options))
    rows = weighted_array(counts_array(counts), weighting)
    squares = blockwise("measure-rows", _squared_lengths, "i", (rows, "ij"), dtype=np.float64)
    scaled_masses = blockwise(
        "measure-masses", partial(_scaled_masses, options), "i", (squares, "i"), dtype=np.float64
    )
    total = sum_of_rows(rows, scaled_masses)
    results = weighting, delayed_chunks(squares), delayed_whole(total)
    return task("weights-record", _record, ctx.location, options, *results)


def _weighting(vocabulary: Vocabulary, counts: Counts, options: BuildOptions) -> Weighting:
    by_window = [
        _column_factors(vocabulary, counts, options, window) for window in windows_of(counts)
    ]
    column_factors = np.concatenate(by_window).astype(np.float32)
    return _with_row_factors(options, column_factors, vocabulary, counts)


def weighting_for_new_rows(
    options: BuildOptions, weights: Weights, vocabulary: Vocabulary, counts: Counts
) -> Weighting:
    """Return the weighting of other words' counts, which have the columns of stored `weights`."""
    return _with_row_factors(options, weights.read("column_factors"), vocabulary, counts)


def _with_row_factors(
    options: BuildOptions, column_factors: np.ndarray, vocabulary: Vocabulary, counts: Counts
) -> Weighting:
    windows = windows_of(counts)
    row_factors = [
        _row_factors(vocabulary, counts, options, number, window)
        for number, window in enumerate(windows)
    ]
    steps = list(_STEPS[options.weight])
    if options.measure.startswith("hellinger"):
        steps.append("sqrt")
    first_columns = [window.first_column for window in windows]
    strip_starts = counts.record["column_edges"][:-1]
    window_of_strip = np.searchsorted(first_columns, strip_starts, "right") - 1
    return Weighting(
        {"steps": steps, "measure": options.measure, "window_of_strip": window_of_strip.tolist()},
        np.column_stack(row_factors).astype(np.float32),
        column_factors,
    )


def windows_of(counts: Counts) -> list[Window]:
    """Return the windows in which the counts were taken, in the order of their columns."""
    return [Window(**window) for window in counts.record["windows"]]


def _row_factors(
    vocabulary: Vocabulary, counts: Counts, options: BuildOptions, number: int, window: Window
) -> np.ndarray:
    """Return one window's factor for each word. For PMI, it turns a count into `P(c | t)`."""
    adjacent_pair = window.weights[0]  # What one pair of neighbours counts for.
    if options.weight in ("tf", "cp"):
        return np.full(vocabulary.record["targets"], 1 / adjacent_pair)
    if options.totals == "corpus":
        totals = vocabulary.read("counts")[vocabulary.read("targets")].astype(float)
    else:
        totals = counts.read("row_totals")[:, number] / adjacent_pair
    prior = PRIOR_PAIRS if options.weight == "soft-pmi" else 0
    shift = options.shift if options.weight == "sppmi" else 1
    return _reciprocal((totals + prior) * adjacent_pair * shift)


def _column_factors(
    vocabulary: Vocabulary, counts: Counts, options: BuildOptions, window: Window
) -> np.ndarray:
    """Return a factor for each of a window's columns. For PMI, it is `1 / P(c)`, smoothed."""
    if options.weight == "tf":
        return np.ones(window.columns)
    contexts = vocabulary.read("contexts")[: window.contexts]
    context_counts = np.tile(vocabulary.read("counts")[contexts].astype(float), window.sides)
    if options.weight == "cp":
        return 1 / context_counts

    if options.totals == "corpus":
        totals = context_counts
        share_of_corpus = context_counts.sum() / vocabulary.record["tokens"]
    else:
        totals = counts.read("column_totals")[window.span].astype(float)
        share_of_corpus = 1.0
    smoothed = np.where(totals > 0, totals**options.smoothing, 0)
    return _reciprocal(smoothed * share_of_corpus) * smoothed.sum()


def _squared_lengths(chunks: Sequence[SparseBlock]) -> np.ndarray:
    [chunk] = chunks
    squares = np.zeros(chunk.rows.size)
    for rows, tiles in chunk.strips():
        for tile in tiles:
            add_row_squares(tile.data, tile.indptr, squares[rows])
    return squares


def row_scales(options: BuildOptions, squares: np.ndarray) -> np.ndarray:
    """Return what multiplies each row. An empty row has 0."""
    if options.measure in _MEASURES_OF_UNIT_ROWS:
        return _reciprocal(np.sqrt(squares))
    return (squares > 0).astype(float)


def _masses(options: BuildOptions, squares: np.ndarray) -> np.ndarray:
    """Return how much each word counts in the mean and in the eigenvectors."""
    return squares if options.mass == "length" else np.ones(len(squares))


def _scaled_masses(options: BuildOptions, squares: np.ndarray) -> np.ndarray:
    return row_scales(options, squares) * _masses(options, squares)


def _reciprocal(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros(len(values)), where=values > 0)


def _record(
    folder: Location,
    options: BuildOptions,
    weighting: Weighting,
    square_chunks: Sequence[np.ndarray],
    total: np.ndarray,
) -> WeightsRecord:
    squares = np.concatenate(square_chunks)
    scales = row_scales(options, squares)
    masses = _masses(options, squares)
    if not scales.any():
        raise InputError(f"Every {options.weight} weight is 0. Lower --shift or change --weight.")
    write_array(folder / "row_factors", weighting.row_factors, "word", "window")
    write_array(folder / "column_factors", weighting.column_factors, "context")
    write_array(folder / "row_scales", scales.astype(np.float32), "word")
    write_array(folder / "root_masses", np.sqrt(masses).astype(np.float32), "word")
    write_array(folder / "mean_row", (total / masses.sum()).astype(np.float32), "context")
    return {
        "summary": f"{options.weight}, {options.measure}",
        "formula": weighting.formula,
        "empty_rows": int(np.count_nonzero(scales == 0)),
    }


def weights_stage(options: BuildOptions) -> Stage[WeightsRecord]:
    stage = Stage(
        "weights",
        WeightsRecord,
        inputs=("vocabulary", "cooccurrence"),
        settings=options.subset("weight", "totals", "smoothing", "shift", "measure", "mass"),
        graph=partial(weigh_rows, options),
        cost=_cost,
        revision=2,
    )
    if options.placement:  # It may still find contexts for an empty row, and reports what is left.
        return stage
    return replace(stage, finished=warn_of_lone_words)


def _cost(size: JobSize) -> StageCost:
    per_task = 16 * MB + 8 * size.strip_nonzeros
    need = MemoryNeed(per_task, resident=100 * size.words, remedy=FEWER_WORDS)
    return StageCost(need, disk=20 * size.words, tasks=7 * size.strips)
