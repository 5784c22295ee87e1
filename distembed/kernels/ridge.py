"""Weighted ridge regression on sparse 0/1 features, for `COLUMNS` targets at a time.

Sample `i` has the features `features[offsets[i]:offsets[i + 1]]`; `G` is that matrix.
"""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.panels import aligned_zeros
from distembed.kernels.simd import load, multiply_add, prefetch, store

COLUMNS = 16  # One cache line a row.
_ZEROS = np.zeros(COLUMNS, np.float32)
_ONE, _LOOKAHEAD = np.float32(1), np.uint64(32)


def ridge(
    features: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    diagonal: np.ndarray,
    penalty: float,
    steps: int,
) -> np.ndarray:
    """Solve `(Gᵀ W G + penalty I) B = Gᵀ W targets` by preconditioned conjugate gradients.

    `diagonal` is that of `Gᵀ W G`. Dividing by it lets rare features converge with common ones.
    """
    solution, residual, direction, image = (aligned_zeros(len(diagonal), COLUMNS) for _ in range(4))
    fitted = aligned_zeros(len(weights), COLUMNS)
    inverse, ones = 1 / (diagonal + np.float32(penalty)), np.ones(len(diagonal), np.float32)
    keep = np.ones(COLUMNS, np.float32)
    _add_spread(features, offsets, weights, targets, residual)
    energy = np.zeros(COLUMNS, np.float32)
    for _ in range(steps):
        earlier, energy = energy, _column_products(residual, residual, inverse)
        _blend(direction, _ratio(energy, earlier), residual, keep, inverse)
        predict(features, offsets, direction, fitted)
        np.multiply(direction, np.float32(penalty), out=image)
        _add_spread(features, offsets, weights, fitted, image)
        length = _ratio(energy, _column_products(direction, image, ones))
        _blend(solution, keep, direction, length, ones)
        _blend(residual, keep, image, -length, ones)
    return solution


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)


@kernel
def predict(
    features: np.ndarray, offsets: np.ndarray, coefficients: np.ndarray, out: np.ndarray
) -> None:
    """`out = G coefficients`."""
    last = np.uint64(len(features) - 1)
    for sample in range(len(out)):
        total = load(_ZEROS, 0, COLUMNS)
        for at in range(np.uint64(offsets[sample]), np.uint64(offsets[sample + 1])):
            prefetch(coefficients, np.int64(features[min(at + _LOOKAHEAD, last)]) * COLUMNS)
            row = load(coefficients, np.int64(features[at]) * COLUMNS, COLUMNS)
            total = multiply_add(_ONE, row, total)
        store(out, sample * COLUMNS, total)


@kernel
def _add_spread(
    features: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    """`out += Gᵀ W rows`."""
    last = np.uint64(len(features) - 1)
    for sample in range(len(weights)):
        row = load(rows, sample * COLUMNS, COLUMNS)
        for at in range(np.uint64(offsets[sample]), np.uint64(offsets[sample + 1])):
            prefetch(out, np.int64(features[min(at + _LOOKAHEAD, last)]) * COLUMNS)
            target = np.int64(features[at]) * COLUMNS
            store(out, target, multiply_add(weights[sample], row, load(out, target, COLUMNS)))


@kernel
def _column_products(first: np.ndarray, second: np.ndarray, by_row: np.ndarray) -> np.ndarray:
    totals = np.zeros(COLUMNS, np.float32)
    total = load(totals, 0, COLUMNS)
    for at in range(0, first.size, COLUMNS):
        product = multiply_add(
            load(first, at, COLUMNS), load(second, at, COLUMNS), load(_ZEROS, 0, COLUMNS)
        )
        total = multiply_add(by_row[at // COLUMNS], product, total)
    store(totals, 0, total)
    return totals


@kernel
def _blend(
    out: np.ndarray, own: np.ndarray, other: np.ndarray, by_column: np.ndarray, by_row: np.ndarray
) -> None:
    """`out = out * own + by_row[:, None] * other * by_column`."""
    zeros = load(_ZEROS, 0, COLUMNS)
    for at in range(0, out.size, COLUMNS):
        factors = multiply_add(by_row[at // COLUMNS], load(by_column, 0, COLUMNS), zeros)
        added = multiply_add(factors, load(other, at, COLUMNS), zeros)
        store(out, at, multiply_add(load(own, 0, COLUMNS), load(out, at, COLUMNS), added))
