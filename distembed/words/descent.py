"""One pass of refinement over a band of words, against a fixed table of contexts.

A pair's score is `u · v + a + b`. A word is its own context, so the counts' symmetry makes the
gradient of a row's own pairs the whole gradient, and no band sends anything to another. A seen
pair has a logistic loss. An unseen one has a quadratic loss, whose sum over all contexts follows
from their Gram matrix, so that nothing is sampled.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distembed.kernels.logistic import gradient_kernel, pack
from distembed.kernels.panels import aligned_zeros
from distembed.kernels.simd import LINE
from distembed.model.neighbours import unit
from distembed.store.tiles import SparseBlock

START_LENGTH, START_BIAS = 2.5, -0.3
CHANCE_POWER, SPREAD_POWER = 0.6, 0.65
# A word is held to its start as if by this many counts, which is what keeps rare words sane.
ANCHOR = 20.0
RATE, MOMENTUM, LONGEST_STEP = 0.2, 0.6, 2.0
WHITENING = 0.15
_FASTER, _SLOWER = 1.15, 0.5


class Descent(NamedTuple):
    """A band's vectors, each with its bias last, and what their next step depends on."""

    vectors: np.ndarray
    origins: np.ndarray
    velocities: np.ndarray
    last_steps: np.ndarray
    rates: np.ndarray
    loss: np.ndarray

    @classmethod
    def start(cls, spectral: np.ndarray) -> Descent:
        biases = np.full((len(spectral), 1), START_BIAS, np.float32)
        vectors = np.hstack([np.float32(START_LENGTH) * unit(spectral), biases])
        still = np.zeros_like(vectors)
        return cls(vectors, vectors, still, still, np.full_like(biases, RATE), np.zeros(1))


class Contexts(NamedTuple):
    """Packed rows of `v, 1, b`; weights; and sums weighted for the unseen pairs."""

    table: np.ndarray
    weights: np.ndarray
    gram: np.ndarray
    total: np.ndarray
    preconditioner: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[np.ndarray], rows: np.ndarray, weights: np.ndarray) -> Contexts:
        vectors, weights = np.concatenate(parts)[rows], weights[rows]
        dim = vectors.shape[1] - 1
        table = _padded(len(rows), dim)
        table[:, :dim], table[:, dim], table[:, dim + 1] = vectors[:, :dim], 1, vectors[:, dim]
        packed = pack(table)
        total = weights[:, 1] @ table
        table *= np.sqrt(weights[:, 1:])
        gram = table.T @ table
        moments = gram[: dim + 1, : dim + 1].astype(np.float64) / total[dim]
        inverse = np.linalg.inv(moments + 1e-4 * np.eye(dim + 1)).astype(np.float32)
        return cls(packed, weights, gram, total, inverse)

    def standardised(self, vectors: np.ndarray) -> np.ndarray:
        """Centre vectors on the contexts, and even out their directions' variances a little."""
        dim = vectors.shape[1]
        mean = self.total[:dim] / self.total[dim]
        variances, axes = np.linalg.eigh(
            self.gram[:dim, :dim] / self.total[dim] - np.outer(mean, mean)
        )
        return (vectors - mean) @ (axes * np.maximum(variances, 1e-4) ** -WHITENING @ axes.T)


def pair_weights(totals: np.ndarray) -> np.ndarray:
    """Return for each word its factor of a pair's chance count, and of an unseen pair's weight."""
    powers = (totals[:, None] + 1e-3) ** np.array([CHANCE_POWER, SPREAD_POWER])
    return (powers * np.sqrt(max(totals.sum(), 1)) / powers.sum(axis=0)).astype(np.float32)


def loss_and_gradient(
    counts: SparseBlock, vectors: np.ndarray, weights: np.ndarray, contexts: Contexts
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the loss of the band's rows, its gradient, and each row's summed curvature."""
    dim, spread = vectors.shape[1] - 1, weights[:, 1]
    words, gradient = _padded(len(vectors), dim), _padded(len(vectors), dim)
    words[:, : dim + 1], words[:, dim + 1] = vectors, 1
    np.matmul(words, contexts.gram, out=gradient)
    squares = np.einsum("ij,ij->i", words, gradient) + 2 * (words @ contexts.total)
    loss = float(spread.astype(np.float64) @ (squares + contexts.total[dim])) / 2
    gradient += contexts.total
    gradient *= spread[:, None]
    curvature = spread * contexts.total[dim]
    add_gradient = gradient_kernel(words.shape[1])
    for rows, tiles in counts:
        for tile, columns in zip(tiles, counts.columns, strict=True):
            sides = words[rows], weights[rows], contexts.table[columns], contexts.weights[columns]
            loss += add_gradient(*tile, *sides, gradient[rows], curvature[rows])
    return loss, gradient[:, : dim + 1], curvature


def step(counts: SparseBlock, state: Descent, weights: np.ndarray, contexts: Contexts) -> Descent:
    """Take a Newton-like step with Nesterov's momentum. A word that turns back slows down."""
    loss, gradient, curvature = loss_and_gradient(counts, state.vectors, weights, contexts)
    steps = gradient @ contexts.preconditioner
    del gradient
    steps += np.float32(ANCHOR) * (state.vectors - state.origins)
    scales = 1 / (np.maximum(curvature, 0) + np.float32(ANCHOR))
    lengths = np.sqrt(np.einsum("ij,ij->i", steps, steps))
    scales = np.minimum(scales, np.float32(LONGEST_STEP) / np.maximum(lengths, np.float32(1e-9)))
    turns = np.einsum("ij,ij->i", steps, state.last_steps)[:, None]
    rates = state.rates * np.select([turns < 0, turns > 0], [_SLOWER, _FASTER], 1).astype(
        np.float32
    )
    steps *= rates * scales[:, None]
    velocities = np.float32(MOMENTUM) * state.velocities
    velocities -= steps
    vectors = np.float32(MOMENTUM) * velocities
    vectors += state.vectors
    vectors -= steps
    return Descent(vectors, state.origins, velocities, steps, rates, np.array([loss]))


def _padded(rows: int, dim: int) -> np.ndarray:
    return aligned_zeros(rows, -(-(dim + 2) // LINE) * LINE)
