"""How far to trust what spelling predicts: in the corpus as a whole, and for each word."""

from __future__ import annotations

import numpy as np

from distembed.model.neighbours import unit

# The vector of a word with this count is trusted by half.
HALF_TRUSTED_COUNT = 30
# Spelling counts from nothing to fully as it explains these shares of held-out words' variance.
USELESS_FIT = 0.02
USEFUL_FIT = 0.05
# The rarest words take this share of the prediction, and a word of this count takes half of that.
GREATEST_SHARE = 0.6
HALF_WEIGHT_COUNT = 250
# A syllable of Han, kana or Hangul says more of a word's meaning than some letters do.
GREATEST_SYLLABIC_SHARE = 1.4
# A word whose own vector has no cosine with what the other words predict takes only this part of
# its share. At the agreeing cosine it takes all.
DOUBTED_SHARE = 0.6
AGREEING_COSINE = 0.35
# A prediction that is much shorter than this stays faint.
_FAINT_LENGTH = 0.12


def trust_in(counts: np.ndarray) -> np.ndarray:
    """Return how far to trust the vectors of words with these counts, from 0 to 1."""
    return (counts / (counts + HALF_TRUSTED_COUNT)).astype(np.float32)


def explained_share(targets: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """Return the share of the targets' weighted squares that the best multiple explains."""

    def weighted_product(first: np.ndarray, second: np.ndarray) -> float:
        return float(weights.astype(np.float64) @ np.einsum("ij,ij->i", first, second))

    shared = weighted_product(targets, predicted)
    if shared <= 0:
        return 0.0
    return shared**2 / (weighted_product(targets, targets) * weighted_product(predicted, predicted))


def spelling_weight(explained: float | None) -> float:
    """A vocabulary that is too small to tell gives spelling the benefit of the doubt."""
    if explained is None:
        return 1.0
    return float(np.interp(explained, [USELESS_FIT, USEFUL_FIT], [0, 1]))


def prediction_factors(
    vectors: np.ndarray,
    predicted: np.ndarray,
    counts: np.ndarray,
    leverages: np.ndarray,
    is_syllabic: bool,
) -> np.ndarray:
    """Return what multiplies each word's prediction before it is added to its unit vector.

    `leverages` are the words' own parts in their predictions. Predictions are brought to about one
    length, or a long word would be nothing but its stem.
    """
    from_other_words = unit(predicted - leverages[:, None] * vectors)
    agreement = np.einsum("ij,ij->i", from_other_words, vectors)
    belief = np.interp(agreement, [0, AGREEING_COSINE], [DOUBTED_SHARE, 1])
    greatest = GREATEST_SYLLABIC_SHARE if is_syllabic else GREATEST_SHARE
    rarity = greatest * HALF_WEIGHT_COUNT / (counts + HALF_WEIGHT_COUNT)
    lengths = np.linalg.norm(predicted, axis=1) + _FAINT_LENGTH
    return (belief * rarity / lengths).astype(np.float32)
