import tracemalloc

import numpy as np
import pytest
from scipy import stats

from distembed.analysis.benchmarks.statistics import (
    accuracy,
    correlation_intervals,
    correlations,
    mean_interval,
)

UNDEFINED = {"spearman": None, "pearson": None}


@pytest.mark.parametrize("right", [0, 7, 40])
def test_an_accuracys_interval_is_wilsons(right):
    z = 1.96
    spread = z * np.sqrt(right * (40 - right) / 40 + z**2 / 4)
    expected = (right + z**2 / 2 + np.array([-spread, spread])) / (40 + z**2)
    assert accuracy(np.arange(40) < right)["interval"] == pytest.approx(expected, abs=1e-4)


def test_intervals_are_percentiles_of_seeded_resamples_of_whole_rows():
    generator = np.random.default_rng(1)
    first = generator.normal(size=300)
    second = np.round(first + generator.normal(size=300))
    resamples = np.random.default_rng(0).integers(300, size=(1000, 300))
    found = correlation_intervals(first, second)
    for name, correlate in (("spearman", stats.spearmanr), ("pearson", stats.pearsonr)):
        values = [correlate(first[rows], second[rows]).statistic for rows in resamples]
        assert found[name] == pytest.approx(np.quantile(values, [0.025, 0.975]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[], [1.0], [2.0, 2.0, 2.0]])
def test_a_correlation_without_variation_is_none(values):
    columns = np.array(values), np.arange(len(values))
    assert correlations(*columns) == UNDEFINED
    assert correlation_intervals(*columns) == UNDEFINED


@pytest.mark.filterwarnings("error")
def test_few_rows_still_have_an_interval():
    rising = np.array([1.0, 2.0, 3.0])
    assert correlation_intervals(rising, rising)["spearman"] == pytest.approx([1, 1])
    assert mean_interval(rising[:1]) == [1, 1]
    assert mean_interval(rising[:0]) is None


def test_resamples_are_not_all_held_at_once():
    values = np.random.default_rng(0).random(20_000)
    tracemalloc.start()
    try:
        mean_interval(values)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 100 * values.nbytes
