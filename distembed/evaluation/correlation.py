"""Correlations that are None, not NaN, where they are undefined."""

import numpy as np

from distembed.evaluation.intervals import bootstrap


def pearson(first: np.ndarray, second: np.ndarray) -> float | None:
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    return float(np.corrcoef(first, second)[0, 1])


def spearman(first: np.ndarray, second: np.ndarray) -> float | None:
    return pearson(_ranks(first), _ranks(second))


def correlations(first: np.ndarray, second: np.ndarray) -> dict[str, float | None]:
    return {"spearman": spearman(first, second), "pearson": pearson(first, second)}


def correlation_intervals(first: np.ndarray, second: np.ndarray) -> dict[str, list[float] | None]:
    return {own.__name__: bootstrap(own, first, second) for own in (spearman, pearson)}


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ties share their mean rank. scipy.stats has this too, and takes a second to import."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[groups]
