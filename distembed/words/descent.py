"""One pass of refinement over a chunk of words, against a fixed table of contexts.

A pair's score is `u · v + a + b`, from the vector and the bias of the word and of the context. A
word is its own context, so the counts' symmetry makes the gradient of a row's own pairs the whole
gradient, and no chunk sends anything to another. A seen pair has a logistic loss. An unseen one has
a quadratic loss, whose sum over all contexts follows from their Gram matrix, so nothing is sampled.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distembed.kernels.logistic import gradient_kernel, pack
from distembed.kernels.panels import aligned_zeros
from distembed.kernels.simd import LINE
from distembed.kernels.steps import charge_unseen_pairs, take_steps
from distembed.linalg.sparse_block import SparseBlock
from distembed.model.neighbours import unit

# Each word starts from its eigenvector coordinates at this length, and with this bias.
START_LENGTH = 2.5
START_BIAS = 0.1
# A word's total, to these powers, is its factor of a pair's chance count and of an unseen pair's
# weight.
CHANCE_POWER = 0.6
SPREAD_POWER = 0.65
# A penalty pulls each word back to its start. It weighs as much as this many observed pairs, so
# rare words barely move.
ANCHOR = 20.0
RATE = 0.3
MOMENTUM = 0.6
LONGEST_STEP = 2.0
# A word's rate grows by this factor while it keeps its direction, and shrinks when it turns back.
_FASTER = 1.15
_SLOWER = 0.5
# In the end, each direction is divided by this power of its variance.
WHITENING = 0.2


class Descent(NamedTuple):
    """The state of a chunk of words.

    Attributes
    ----------
    vectors, origins, velocities, last_steps
        Shape (words, dim + 1), with the bias last. `origins` are where the vectors started.
    rates
        Each word's own rate of descent; shape (words, 1).
    loss
        The chunk's loss before the last step; shape (1,).
    """

    vectors: np.ndarray
    origins: np.ndarray
    velocities: np.ndarray
    last_steps: np.ndarray
    rates: np.ndarray
    loss: np.ndarray

    @classmethod
    def start(cls, spectral: np.ndarray, rate: float, bias: float) -> Descent:
        biases = np.full((len(spectral), 1), bias, np.float32)
        vectors = np.hstack([np.float32(START_LENGTH) * unit(spectral), biases])
        zeros = np.zeros_like(vectors)
        return cls(vectors, vectors, zeros, zeros, np.full_like(biases, rate), np.zeros(1))


class Penalty(NamedTuple):
    """A further term of the loss, which is quadratic in the vectors and leaves the biases alone.

    Attributes
    ----------
    gradient
        Shape (words, dim).
    curvature
        The row sums of its Hessian, which bound how fast the gradient can change; shape (words,).
    """

    value: float
    gradient: np.ndarray
    curvature: np.ndarray

    def of_rows(self, rows: slice) -> Penalty:
        return Penalty(self.value, self.gradient[rows].copy(), self.curvature[rows].copy())


class ContextRows(NamedTuple):
    """One chunk's part of the `Contexts`."""

    table: np.ndarray
    weights: np.ndarray
    gram: np.ndarray
    total: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, weights: np.ndarray) -> ContextRows:
        dim = vectors.shape[1] - 1
        table = _padded_zeros(len(vectors), dim)
        table[:, :dim] = vectors[:, :dim]
        table[:, dim] = 1
        table[:, dim + 1] = vectors[:, dim]
        packed = pack(table)

        total = weights[:, 1] @ table
        table *= np.sqrt(weights[:, 1:])
        return cls(packed, weights, table.T @ table, total)


class Contexts(NamedTuple):
    """What every chunk needs of the contexts in one pass.

    A context's row is `v, 1, b`, so that its product with a word's `u, a, 1` is their score.

    Attributes
    ----------
    table, weights
        The rows, packed for the kernel, and their `pair_weights`.
    gram, total
        The rows' Gram matrix and their sum, each weighted as for unseen pairs.
    preconditioner
        The inverse of their second moments, which turns a gradient into a Newton-like step.
    """

    table: np.ndarray
    weights: np.ndarray
    gram: np.ndarray
    total: np.ndarray
    preconditioner: np.ndarray

    @classmethod
    def of(cls, dim: int, parts: Sequence[ContextRows]) -> Contexts:
        weights = np.concatenate([part.weights for part in parts])
        packed = aligned_zeros(len(weights), parts[0].table.shape[1])
        np.concatenate([part.table for part in parts], out=packed)
        gram = np.sum([part.gram for part in parts], axis=0)
        total = np.sum([part.total for part in parts], axis=0)
        moments = gram[: dim + 1, : dim + 1].astype(np.float64) / total[dim]
        inverse = np.linalg.inv(moments + 1e-4 * np.eye(dim + 1)).astype(np.float32)
        return cls(packed, weights, gram, total, inverse)

    def standardised(self, vectors: np.ndarray) -> np.ndarray:
        """Centre vectors on the contexts, and even out their directions' variances a little."""
        dim = vectors.shape[1]
        total_weight = self.total[dim]
        mean = self.total[:dim] / total_weight
        covariance = self.gram[:dim, :dim] / total_weight - np.outer(mean, mean)
        variances, axes = np.linalg.eigh(covariance)
        whitening = axes * np.maximum(variances, 1e-4) ** -WHITENING @ axes.T
        return (vectors - mean) @ whitening


def pair_weights(totals: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return each word's factor of a pair's chance count, and of an unseen pair's weight.

    `totals` are the pairs of some words, and `among` those of all words of the fit. The result has
    shape (words, 2).
    """
    powers = _powers(totals)
    all_powers = powers if among is totals else _powers(among)
    sums = all_powers.sum(axis=1, dtype=np.float64, keepdims=True)
    # The products of all words' factors then add up to the number of pairs.
    powers *= (np.sqrt(max(among.sum(), 1)) / sums).astype(np.float32)
    return powers.T.copy()


def _powers(totals: np.ndarray) -> np.ndarray:
    """NumPy has vector code for float32's `exp` and `log`, and none for powers."""
    logarithms = np.log((totals + 1e-3).astype(np.float32))
    return np.exp(np.outer(np.array([CHANCE_POWER, SPREAD_POWER], np.float32), logarithms))


def loss_and_gradient(
    counts: SparseBlock, vectors: np.ndarray, weights: np.ndarray, contexts: Contexts
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the loss of the chunk's rows, its gradient, and each row's summed curvature."""
    dim = vectors.shape[1] - 1
    words = _padded_zeros(len(vectors), dim)
    words[:, : dim + 1] = vectors
    words[:, dim + 1] = 1

    # First take every pair as unseen, with the loss `weight * (score + 1)² / 2`.
    total_weight = contexts.total[dim]
    gradient = np.matmul(words, contexts.gram, out=_padded_zeros(len(vectors), dim))
    loss = charge_unseen_pairs(words, weights, contexts.total, total_weight, gradient)
    curvature = weights[:, 1] * total_weight

    # Then the kernel replaces that by the logistic loss for the pairs that were seen.
    add_seen_pairs = gradient_kernel(words.shape[1])
    for rows, tiles in counts.strips():
        for tile, columns in zip(tiles, counts.columns, strict=True):
            loss += add_seen_pairs(
                *tile,
                words[rows],
                weights[rows],
                contexts.table[columns],
                contexts.weights[columns],
                gradient[rows],
                curvature[rows],
            )
    return loss, gradient[:, : dim + 1], curvature


def step(
    counts: SparseBlock,
    state: Descent,
    weights: np.ndarray,
    contexts: Contexts,
    penalty: Penalty | None = None,
) -> Descent:
    """Take a Newton-like step with Nesterov's momentum. A word that turns back slows down."""
    loss, gradient, curvature = loss_and_gradient(counts, state.vectors, weights, contexts)
    curvature = np.maximum(curvature, 0)
    if penalty is not None:
        gradient[:, :-1] += penalty.gradient
        # The preconditioner scales the penalty's gradient too, on average by this much.
        curvature += penalty.curvature * contexts.preconditioner.diagonal().mean()
    steps = gradient @ contexts.preconditioner
    del gradient

    constants = np.array([ANCHOR, LONGEST_STEP, MOMENTUM, _FASTER, _SLOWER], np.float32)
    vectors, velocities, rates = take_steps(
        steps,
        curvature,
        state.vectors,
        state.origins,
        state.velocities,
        state.last_steps,
        state.rates,
        constants,
    )
    return Descent(vectors, state.origins, velocities, steps, rates, np.array([loss]))


def _padded_zeros(rows: int, dim: int) -> np.ndarray:
    """Return room for vectors, a bias and a 1, in whole cache lines."""
    return aligned_zeros(rows, math.ceil((dim + 2) / LINE) * LINE)
