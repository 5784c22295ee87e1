"""The one space in which the contexts of both models' words are compared."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from distembed.analysis.change.vectors import Side
from distembed.corpus.tokens.spellings import Spellings
from distembed.model.neighbours import unit

# The space has at most this many dimensions.
WIDTH = 64
# This many of each model's most frequent words count as contexts.
_CONTEXT_WORDS = 32_768
# Wider vectors are first projected at random to this width, which bounds the cost.
_WIDEST_INPUT = 256
# A context of frequency `p` has the weight `a / (a + p)`, as in SIF. This is `a`.
_SIF = 1e-3
# A direction with less than this share of the largest variance is only rounding.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Space:
    """The words to compare, and a vector for each word that may stand near them.

    Attributes
    ----------
    targets, contexts
        The words that both models have, and the frequent words of either.
    frequencies
        Each context's share of the tokens, as a mean of the two models.
    weights
        Each context's weight, which is lower for frequent words.
    vectors
        Each context's centred vector times its weight; float32, shape (contexts + 1, width).

    `weights` and `vectors` end in zeros, which stand for all other words.
    """

    targets: Spellings
    contexts: Spellings
    frequencies: np.ndarray
    weights: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(cls, old: Side, new: Side, shared: list[str]) -> Space:
        contexts = list(dict.fromkeys(new.words[:_CONTEXT_WORDS] + old.words[:_CONTEXT_WORDS]))
        old_rows = old.rows_of(contexts)
        new_rows = new.rows_of(contexts)
        frequencies = (_frequencies(old, old_rows) + _frequencies(new, new_rows)) / 2
        weights = _SIF / (_SIF + frequencies)

        vectors = _joint_vectors(old, new, old_rows, new_rows)
        # The mean context of the whole text is then zero, and a word's shows what sets it apart.
        vectors -= np.average(vectors, axis=0, weights=weights * frequencies)
        vectors *= weights[:, None]
        return cls(
            targets=Spellings.of(shared),
            contexts=Spellings.of(contexts),
            frequencies=frequencies,
            weights=np.append(weights, 0),
            vectors=np.pad(vectors, ((0, 1), (0, 0))),
        )

    @property
    def width(self) -> int:
        return self.vectors.shape[1]


def _frequencies(side: Side, rows: np.ndarray) -> np.ndarray:
    return np.where(rows >= 0, side.counts[rows], 0) / side.model.counts.sum()


def _joint_vectors(old: Side, new: Side, old_rows: np.ndarray, new_rows: np.ndarray) -> np.ndarray:
    """Return unit vectors that favour neither model: the principal components of both together.

    Vectors of one model alone would fit its own text better, which would look like change. A word
    that only one model has is placed by least squares from its vector there.
    """
    in_both = (old_rows >= 0) & (new_rows >= 0)
    width = min(WIDTH, max(old.model.dim, new.model.dim))
    vectors = np.zeros((len(in_both), width), np.float32)
    if not in_both.any():
        return vectors

    inputs = [_centred(old.units[old_rows], in_both), _centred(new.units[new_rows], in_both)]
    joined = np.hstack([values[in_both] for values in inputs])
    variances, directions = np.linalg.eigh((joined.T @ joined).astype(np.float64))
    variances = variances[::-1][:width]
    directions = directions[:, ::-1][:, :width]
    # With equal variances, no few directions decide a distance, and its noise is steadier.
    scales = np.zeros(width)
    is_real = variances > _NEGLIGIBLE * variances[0]
    scales[is_real] = variances[is_real] ** -0.5
    components = joined @ (directions * scales).astype(np.float32)
    vectors[in_both] = components

    for values, rows in zip(inputs, (old_rows, new_rows), strict=True):
        known = values[in_both]
        mapping = np.linalg.lstsq(known.T @ known, known.T @ components, rcond=_NEGLIGIBLE)[0]
        only_here = (rows >= 0) & ~in_both
        vectors[only_here] = values[only_here] @ mapping
    return unit(vectors)


def _centred(units: np.ndarray, in_both: np.ndarray) -> np.ndarray:
    if units.shape[1] > _WIDEST_INPUT:
        shape = (units.shape[1], _WIDEST_INPUT)
        units = unit(units @ np.random.default_rng(0).standard_normal(shape, np.float32))
    return units - units[in_both].mean(axis=0)
