"""Correlations and accuracies, with the 95% confidence intervals that tell a gain from noise.

A value that is undefined, such as the correlation with a constant, is None. `scipy.stats` takes
about a second to import, so each function imports it when it is called.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TypedDict

import numpy as np

_RESAMPLES = 1000
# Resamples are drawn in batches of about this many values, which bounds their memory.
_VALUES_PER_BATCH = 1 << 16


class Accuracy(TypedDict):
    """The number of items that were `covered`, the share that was right, and its interval."""

    covered: int
    score: float | None
    interval: list[float] | None


class Correlations(TypedDict):
    """The correlation of two columns' ranks, and that of their values."""

    spearman: float | None
    pearson: float | None


class CorrelationIntervals(TypedDict):
    """The low and the high end of each correlation's interval."""

    spearman: list[float] | None
    pearson: list[float] | None


def accuracy(correct: np.ndarray) -> Accuracy:
    """Return the share of true values in `correct`, with Wilson's interval."""
    from scipy import stats

    if len(correct) == 0:
        return {"covered": 0, "score": None, "interval": None}
    test = stats.binomtest(int(correct.sum()), len(correct))
    low, high = test.proportion_ci(method="wilson")
    return {
        "covered": len(correct),
        "score": float(test.statistic),
        "interval": [float(low), float(high)],
    }


def pearson(first: np.ndarray, second: np.ndarray) -> float | None:
    """Return the linear correlation of two columns."""
    from scipy import stats

    if not _both_vary(first, second):
        return None
    with warnings.catch_warnings(action="ignore", category=stats.NearConstantInputWarning):
        return float(stats.pearsonr(first.astype(float), second.astype(float)).statistic)


def spearman(first: np.ndarray, second: np.ndarray) -> float | None:
    """Return the correlation of two columns' ranks. Ties share their mean rank."""
    from scipy import stats

    if not _both_vary(first, second):
        return None
    return float(stats.spearmanr(first, second).statistic)


def correlations(first: np.ndarray, second: np.ndarray) -> Correlations:
    """Return both correlations of two columns."""
    return {"spearman": spearman(first, second), "pearson": pearson(first, second)}


def correlation_intervals(first: np.ndarray, second: np.ndarray) -> CorrelationIntervals:
    """Return the bootstrap intervals of both correlations of two columns."""
    if not _both_vary(first, second):
        return {"spearman": None, "pearson": None}
    return {
        "spearman": _bootstrap(_batch_spearman, _dense_ranks(first), _dense_ranks(second)),
        "pearson": _bootstrap(_batch_pearson, first.astype(float), second.astype(float)),
    }


def mean_interval(values: np.ndarray) -> list[float] | None:
    """Return the bootstrap interval of the mean."""
    if len(values) == 0:
        return None
    if len(values) == 1:  # SciPy resamples no fewer than two values.
        return [float(values[0]), float(values[0])]
    return _bootstrap(np.mean, values)


def _both_vary(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(len(first) >= 2 and np.ptp(first) != 0 and np.ptp(second) != 0)


def _bootstrap(statistic: Callable[..., np.ndarray], *columns: np.ndarray) -> list[float] | None:
    """Return the percentile interval of a statistic, over seeded resamples of the rows.

    The statistic gets each column with shape (resamples, rows), and the `axis` to reduce.
    """
    from scipy import stats

    with warnings.catch_warnings(action="ignore", category=stats.DegenerateDataWarning):
        result = stats.bootstrap(
            columns,
            statistic,
            n_resamples=_RESAMPLES,
            batch=max(1, _VALUES_PER_BATCH // len(columns[0])),
            vectorized=True,
            paired=True,
            method="percentile",
            rng=np.random.default_rng(0),
        )
    low, high = result.confidence_interval
    if np.isnan(low):
        # A resample of a few rows can be constant, and then has no correlation. One such
        # resample voids SciPy's interval, so take the percentiles of the others.
        values = result.bootstrap_distribution
        if np.isnan(values).all():
            return None
        low, high = np.nanquantile(values, [0.025, 0.975])
    return [float(low), float(high)]


def _batch_pearson(first: np.ndarray, second: np.ndarray, axis: int) -> np.ndarray:
    from scipy import stats

    return stats.pearsonr(first, second, axis=axis).statistic


def _batch_spearman(first: np.ndarray, second: np.ndarray, axis: int) -> np.ndarray:
    """Correlate the ranks. `spearmanr` would correlate every resample with every other."""
    from scipy import stats

    return _batch_pearson(stats.rankdata(first, axis=axis), stats.rankdata(second, axis=axis), axis)


def _dense_ranks(values: np.ndarray) -> np.ndarray:
    """Return the smallest integers in the same order, which are faster to rank again and again."""
    distinct, ranks = np.unique(values, return_inverse=True)
    return ranks.astype(np.min_scalar_type(len(distinct)))
