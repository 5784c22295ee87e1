"""Weighting the counts: the factors of each row and column, then the rows' lengths and mean."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.corpus.counting.cooccurrence import Counts
from distembed.corpus.vocabulary import FEWER_WORDS, Vocabulary, warn_of_lone_words
from distembed.errors import InputError
from distembed.kernels.sparse import add_column_sums, add_row_squares
from distembed.model.matrices import Weighting, counts_array, weighted_array
from distembed.runtime.collections import delayed_chunks
from distembed.runtime.graphs import task, tasks, tree
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import StoredStage
from distembed.store.tiles import SparseBlock

# soft-pmi adds this many adjacent pairs to each row's total, which tempers rare words' ratios.
PRIOR_PAIRS = 100
_STEPS = {
    "tf": [],
    "cp": [],
    "pmi": ["log"],
    "ppmi": ["log", "positive"],
    "sppmi": ["log", "positive"],
    "soft-pmi": ["log1p"],
}
_UNIT_LENGTH = ("cosine", "hellinger", "hellinger-distance")


class WeightsRecord(StageRecord):
    formula: Mapping[str, Any]
    empty_rows: int


Weights = StoredStage[WeightsRecord]


class _Measures(NamedTuple):
    """Some rows' scales and masses, and the mass-weighted sum of the scaled rows."""

    scales: np.ndarray
    masses: np.ndarray
    sums: np.ndarray


def weights_stage(options: BuildOptions) -> Stage[WeightsRecord]:
    settings = options.subset("weight", "totals", "smoothing", "shift", "measure", "mass")
    inputs = "vocabulary", "cooccurrence"
    stage = Stage("weights", WeightsRecord, inputs, settings, partial(weigh_rows, options), _cost)
    # Placement may still find contexts for an empty row, and reports what is left.
    return stage if options.placement else replace(stage, finished=warn_of_lone_words)


def weigh_rows(
    options: BuildOptions, ctx: StageContext, vocabulary: Vocabulary, counts: Counts
) -> Delayed:
    [weighting] = ctx.persist(task("weight-factors", _weighting, vocabulary, counts, options))
    rows = delayed_chunks(weighted_array(counts_array(counts), weighting))
    measures = tasks("measure-rows", partial(_measure, options), zip(rows))
    total = tree("mean-row", _joined, measures, fan_in=16)
    return task("weights-record", _record, ctx.location, options, weighting, total)


def _cost(size: JobSize) -> StageCost:
    need = MemoryNeed(
        16 * MB + 8 * size.strip_nonzeros, resident=100 * size.words, remedy=FEWER_WORDS
    )
    return StageCost(need, 20 * size.words, 3 * size.strips)


def _weighting(vocabulary: Vocabulary, counts: Counts, options: BuildOptions) -> Weighting:
    firsts = [window["first_column"] for window in counts.record["windows"]]
    windows = np.searchsorted(firsts, counts.record["column_edges"][:-1], "right") - 1
    formula = {
        "steps": _STEPS[options.weight] + ["sqrt"] * options.measure.startswith("hellinger"),
        "measure": options.measure,
        "window_of_strip": windows.tolist(),
    }
    by_row, by_column = _factors(vocabulary, counts, options)
    return Weighting(formula, by_row.astype(np.float32), by_column.astype(np.float32))


def _factors(
    vocabulary: Vocabulary, cooccurrence: Counts, options: BuildOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Return what multiplies a count: (words, windows) for its row, (columns,) for its column."""
    counts, tokens = vocabulary.read("counts").astype(float), vocabulary.record["tokens"]
    targets, contexts = counts[vocabulary.read("targets")], counts[vocabulary.read("contexts")]
    row_totals, column_totals = cooccurrence.read("row_totals"), cooccurrence.read("column_totals")
    by_row, by_column = [], []
    for number, window in enumerate(cooccurrence.record["windows"]):
        adjacent = window["weights"][0]  # What one pair of neighbours counts for.
        frequencies = np.tile(contexts[: window["contexts"]], 1 + window["sided"])
        if options.weight in ("tf", "cp"):
            by_row.append(np.full(len(targets), 1 / adjacent))
            by_column.append(
                1 / frequencies if options.weight == "cp" else np.ones(len(frequencies))
            )
            continue
        if options.totals == "corpus":
            rows, columns, share = targets, frequencies, frequencies.sum() / tokens
        else:
            rows, share = row_totals[:, number] / adjacent, 1.0
            columns = column_totals[window["first_column"] :][: len(frequencies)].astype(float)
        smoothed = np.where(columns > 0, columns**options.smoothing, 0)
        prior = PRIOR_PAIRS if options.weight == "soft-pmi" else 0
        shift = options.shift if options.weight == "sppmi" else 1
        by_row.append(_reciprocal((rows + prior) * adjacent * shift))
        by_column.append(_reciprocal(smoothed * share) * smoothed.sum())
    return np.column_stack(by_row), np.concatenate(by_column)


def _measure(options: BuildOptions, band: SparseBlock) -> _Measures:
    squares, sums = np.zeros(band.rows.size), np.zeros(band.columns.size)
    for rows, tiles in band:
        for tile in tiles:
            add_row_squares(tile.data, tile.indptr, squares[rows])
    unit = options.measure in _UNIT_LENGTH
    scales = _reciprocal(np.sqrt(squares)) if unit else (squares > 0).astype(float)
    masses = squares if options.mass == "length" else np.ones(len(squares))
    for rows, tiles in band:
        for tile, columns in zip(tiles, band.columns, strict=True):
            add_column_sums(*tile, scales[rows] * masses[rows], sums[columns])
    return _Measures(scales, masses, sums)


def _joined(parts: Sequence[_Measures]) -> _Measures:
    scales, masses, sums = zip(*parts, strict=True)
    return _Measures(np.concatenate(scales), np.concatenate(masses), np.sum(sums, axis=0))


def _record(
    place: Location, options: BuildOptions, weighting: Weighting, rows: _Measures
) -> WeightsRecord:
    if not rows.scales.any():
        raise InputError(f"Every {options.weight} weight is 0. Lower --shift or change --weight.")
    for name, values, *dimensions in (
        ("row_factors", weighting.row_factors, "word", "window"),
        ("column_factors", weighting.column_factors, "context"),
        ("row_scales", rows.scales, "word"),
        ("root_masses", np.sqrt(rows.masses), "word"),
        ("mean_row", rows.sums / rows.masses.sum(), "context"),
    ):
        write_array(place / name, values.astype(np.float32), *dimensions)
    return {
        "summary": f"{options.weight}, {options.measure}",
        "formula": weighting.formula,
        "empty_rows": int(np.count_nonzero(rows.scales == 0)),
    }


def _reciprocal(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros(len(values)), where=values > 0)
