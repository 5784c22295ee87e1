"""Weighted ridge regression on sparse 0/1 features, for `COLUMNS` targets at a time.

Sample `i` has the features `features[offsets[i]:offsets[i + 1]]`; `G` is that matrix.
"""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.panels import aligned_zeros
from distembed.kernels.simd import load, multiply_add, prefetch, store

# Every dense array here has this many float32 columns, so that a row is one cache line.
COLUMNS = 16
# A feature's row is prefetched this many entries ahead.
_LOOKAHEAD = np.uint64(32)
# `multiply_add` serves as a plain product with these zeros, and as a plain sum with this one.
_ZEROS = np.zeros(COLUMNS, np.float32)
_ONE = np.float32(1)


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

    `W` has the samples' `weights` on its diagonal, and `targets` has shape (samples, COLUMNS).
    `diagonal` is that of `Gᵀ W G`. Dividing by it lets rare features converge with common ones.
    Each column is a problem of its own. Returns `B`; shape (features, COLUMNS).
    """
    solution = aligned_zeros(len(diagonal), COLUMNS)
    residual = aligned_zeros(len(diagonal), COLUMNS)
    direction = aligned_zeros(len(diagonal), COLUMNS)
    image = aligned_zeros(len(diagonal), COLUMNS)
    fitted = aligned_zeros(len(weights), COLUMNS)
    preconditioner = 1 / (diagonal + np.float32(penalty))
    row_ones = np.ones(len(diagonal), np.float32)
    column_ones = np.ones(COLUMNS, np.float32)

    _add_spread(features, offsets, weights, targets, residual)
    energy = np.zeros(COLUMNS, np.float32)
    for _ in range(steps):
        previous_energy = energy
        energy = _column_products(residual, residual, preconditioner)
        # direction = beta * direction + preconditioner * residual
        beta = _ratio(energy, previous_energy)
        _blend(direction, beta, residual, column_ones, preconditioner)
        # image = (Gᵀ W G + penalty I) direction
        predict(features, offsets, direction, fitted)
        np.multiply(direction, np.float32(penalty), out=image)
        _add_spread(features, offsets, weights, fitted, image)
        # solution += alpha * direction, and residual -= alpha * image
        alpha = _ratio(energy, _column_products(direction, image, row_ones))
        _blend(solution, column_ones, direction, alpha, row_ones)
        _blend(residual, column_ones, image, -alpha, row_ones)
    return solution


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with 0 where the denominator is 0: at the first step, and in a solved column."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)


@kernel
def predict(
    features: np.ndarray, offsets: np.ndarray, coefficients: np.ndarray, out: np.ndarray
) -> None:
    """`out = G coefficients`."""
    last_entry = np.uint64(len(features) - 1)
    for sample in range(len(out)):
        total = load(_ZEROS, 0, COLUMNS)
        for entry in range(np.uint64(offsets[sample]), np.uint64(offsets[sample + 1])):
            upcoming = features[min(entry + _LOOKAHEAD, last_entry)]
            prefetch(coefficients, np.int64(upcoming) * COLUMNS)
            row = load(coefficients, np.int64(features[entry]) * COLUMNS, COLUMNS)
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
    last_entry = np.uint64(len(features) - 1)
    for sample in range(len(weights)):
        row = load(rows, sample * COLUMNS, COLUMNS)
        for entry in range(np.uint64(offsets[sample]), np.uint64(offsets[sample + 1])):
            upcoming = features[min(entry + _LOOKAHEAD, last_entry)]
            prefetch(out, np.int64(upcoming) * COLUMNS)
            target = np.int64(features[entry]) * COLUMNS
            store(out, target, multiply_add(weights[sample], row, load(out, target, COLUMNS)))


@kernel
def _column_products(first: np.ndarray, second: np.ndarray, by_row: np.ndarray) -> np.ndarray:
    """Return `(by_row[:, None] * first * second).sum(axis=0)`."""
    totals = np.zeros(COLUMNS, np.float32)
    total = load(totals, 0, COLUMNS)
    for offset in range(0, first.size, COLUMNS):
        first_row = load(first, offset, COLUMNS)
        second_row = load(second, offset, COLUMNS)
        product = multiply_add(first_row, second_row, load(_ZEROS, 0, COLUMNS))
        total = multiply_add(by_row[offset // COLUMNS], product, total)
    store(totals, 0, total)
    return totals


@kernel
def _blend(
    out: np.ndarray, kept: np.ndarray, other: np.ndarray, by_column: np.ndarray, by_row: np.ndarray
) -> None:
    """`out = out * kept + by_row[:, None] * other * by_column`."""
    zeros = load(_ZEROS, 0, COLUMNS)
    for offset in range(0, out.size, COLUMNS):
        factors = multiply_add(by_row[offset // COLUMNS], load(by_column, 0, COLUMNS), zeros)
        added = multiply_add(factors, load(other, offset, COLUMNS), zeros)
        store(out, offset, multiply_add(load(kept, 0, COLUMNS), load(out, offset, COLUMNS), added))
