"""95% confidence intervals, which tell a gain from noise."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

_RESAMPLES = 1000
_Z = 1.96


def bootstrap(statistic: Callable[..., float | None], *columns: np.ndarray) -> list[float] | None:
    """Return the percentile interval of a statistic, over seeded resamples of the rows."""
    generator, size = np.random.default_rng(0), len(columns[0])
    draws = (generator.integers(size, size=size) for _ in range(_RESAMPLES if size else 0))
    values = [statistic(*(column[rows] for column in columns)) for rows in draws]
    defined = [value for value in values if value is not None]
    return np.quantile(defined, [0.025, 0.975]).tolist() if defined else None


def accuracy(correct: np.ndarray) -> dict[str, int | float | list[float] | None]:
    """Return how many were `covered`, their mean `score`, and Wilson's `interval` for it."""
    if not (size := len(correct)):
        return {"covered": 0, "score": None, "interval": None}
    share, prior = float(correct.mean()), _Z**2 / size
    spread = _Z * np.sqrt(share * (1 - share) / size + prior / (4 * size))
    ends = (share + prior / 2 + np.array([-spread, spread])) / (1 + prior)
    return {"covered": size, "score": share, "interval": np.clip(ends, 0, 1).tolist()}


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
