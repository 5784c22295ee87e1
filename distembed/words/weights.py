"""Weighting the counts: the factors of each row and column, then the rows' lengths and mean."""

from functools import partial

import numpy as np

from distembed.config import BuildOptions
from distembed.errors import InputError
from distembed.kernels.tile_sums import add_column_sums, add_row_squares
from distembed.model.weighted_rows import WeightedRows, count_matrix
from distembed.runtime import needs
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.arrays import write_array
from distembed.store.manifest import Stage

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


def weigh_rows(
    runner: Runner, vocabulary: Stage, cooccurrence: Stage, options: BuildOptions
) -> Stage:
    def make(work: Work) -> Record:
        counts = count_matrix(cooccurrence)
        firsts = [window["first_column"] for window in cooccurrence.record["windows"]]
        formula = {
            "steps": _STEPS[options.weight] + ["sqrt"] * options.measure.startswith("hellinger"),
            "measure": options.measure,
            "window_of_strip": (
                np.searchsorted(firsts, counts.columns.edges[:-1], "right") - 1
            ).tolist(),
        }
        row_factors, column_factors = _factors(vocabulary, cooccurrence, options)
        write_array(work.location / "row_factors", row_factors.astype(np.float32))
        write_array(work.location / "column_factors", column_factors.astype(np.float32))
        rows = WeightedRows(counts, work.location, formula, work.memory)
        measure = partial(_measure_strip, rows, options.mass)
        scale, mass = np.empty((2, counts.rows.size))
        sums = np.zeros(counts.columns.size)
        measured = work.stream(measure, range(len(counts.rows)))
        for words, (scales, masses, strip_sums) in zip(counts.rows, measured, strict=True):
            scale[words], mass[words] = scales, masses
            sums += strip_sums
        if not scale.any():
            raise InputError(
                f"Every {options.weight} weight is 0. Lower --shift or change --weight."
            )
        write_array(work.location / "row_scales", scale.astype(np.float32))
        write_array(work.location / "root_masses", np.sqrt(mass).astype(np.float32))
        write_array(work.location / "mean_row", (sums / mass.sum()).astype(np.float32))
        empty = int(np.count_nonzero(scale == 0))
        return {
            "summary": f"{options.weight}, {options.measure}",
            "formula": formula,
            "empty_rows": empty,
        }

    settings = options.subset("weight", "totals", "smoothing", "shift", "measure", "mass")
    need = needs.weights(vocabulary.record["targets"], max(cooccurrence.record["strip_nonzeros"]))
    return runner.stage("weights", [cooccurrence], settings, make, need)


def _factors(
    vocabulary: Stage, cooccurrence: Stage, options: BuildOptions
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


def _measure_strip(
    rows: WeightedRows, mass: str, strip: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a strip's row scales and masses, and the mass-weighted sum of its scaled rows."""
    tiles = [rows.tile(strip, column) for column in range(len(rows.counts.columns))]
    squares = np.zeros(rows.counts.rows.width(strip))
    for tile in tiles:
        add_row_squares(tile.data, tile.indptr, squares)
    unit = rows.formula["measure"] in _UNIT_LENGTH
    scales = _reciprocal(np.sqrt(squares)) if unit else (squares > 0).astype(float)
    masses = squares if mass == "length" else np.ones(len(squares))
    sums = np.zeros(rows.counts.columns.size)
    for tile, columns in zip(tiles, rows.counts.columns, strict=True):
        add_column_sums(*tile, scales * masses, sums[columns])
    return scales, masses, sums


def _reciprocal(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros(len(values)), where=values > 0)
