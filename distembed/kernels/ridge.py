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
    fitted = aligned_zeros(len(weights), COLUMNS)
    preconditioner = 1 / (diagonal + np.float32(penalty))

    add_spread(features, offsets, weights, targets, residual)
    energy = np.zeros(COLUMNS, np.float32)
    for step in range(steps):
        previous_energy = energy
        energy = column_squares(residual, preconditioner)
        squares = turn(direction, _ratio(energy, previous_energy), residual, preconditioner)
        # The curvature is `directionᵀ (Gᵀ W G + penalty I) direction`.
        predict(features, offsets, direction, fitted)
        curvature = column_squares(fitted, weights) + np.float32(penalty) * squares
        alpha = _ratio(energy, curvature)
        advance(solution, residual, direction, alpha, np.float32(penalty))
        if step < steps - 1:  # Nothing reads the last residual.
            fitted *= -alpha
            add_spread(features, offsets, weights, fitted, residual)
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
def add_spread(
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
def column_squares(values: np.ndarray, by_row: np.ndarray) -> np.ndarray:
    """Return `(by_row[:, None] * values**2).sum(axis=0)`."""
    totals = np.zeros(COLUMNS, np.float32)
    zeros = load(_ZEROS, 0, COLUMNS)
    total = zeros
    for row in range(len(by_row)):
        line = load(values, row * COLUMNS, COLUMNS)
        total = multiply_add(by_row[row], multiply_add(line, line, zeros), total)
    store(totals, 0, total)
    return totals


@kernel
def turn(
    direction: np.ndarray, beta: np.ndarray, residual: np.ndarray, by_row: np.ndarray
) -> np.ndarray:
    """`direction = beta * direction + by_row[:, None] * residual`. Return its columns' squares."""
    totals = np.zeros(COLUMNS, np.float32)
    zeros = load(_ZEROS, 0, COLUMNS)
    kept = load(beta, 0, COLUMNS)
    total = zeros
    for row in range(len(by_row)):
        offset = row * COLUMNS
        added = multiply_add(by_row[row], load(residual, offset, COLUMNS), zeros)
        line = multiply_add(kept, load(direction, offset, COLUMNS), added)
        store(direction, offset, line)
        total = multiply_add(line, line, total)
    store(totals, 0, total)
    return totals


@kernel
def advance(
    solution: np.ndarray,
    residual: np.ndarray,
    direction: np.ndarray,
    alpha: np.ndarray,
    penalty: np.float32,
) -> None:
    """`solution += alpha * direction`, and `residual -= penalty * alpha * direction`."""
    zeros = load(_ZEROS, 0, COLUMNS)
    lengths = load(alpha, 0, COLUMNS)
    for offset in range(0, solution.size, COLUMNS):
        step = multiply_add(lengths, load(direction, offset, COLUMNS), zeros)
        store(solution, offset, multiply_add(_ONE, step, load(solution, offset, COLUMNS)))
        store(residual, offset, multiply_add(-penalty, step, load(residual, offset, COLUMNS)))
