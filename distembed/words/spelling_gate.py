"""How far each word should follow its spelling: by its rarity, and by what spelling predicts."""

from __future__ import annotations

import numpy as np

from distembed.model.neighbours import unit

# A word of this count takes half the weight. The least share lines up frequent words' inflections.
HALF_WEIGHT_COUNT, LEAST_SHARE = 80, 0.15
# Spelling counts from nothing to fully as it explains these shares of held-out words' variance.
USELESS_FIT, USEFUL_FIT = 0.02, 0.05
# A word whose own vector has no cosine with what the other words predict gets only this share.
DOUBTED_SHARE, AGREEING_COSINE = 0.6, 0.35
_FAINT_LENGTH = 0.12


def explained_share(targets: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """Return the share of the targets' weighted squares that the best multiple explains."""
    shared, own, other = (
        weights.astype(np.float64) @ np.einsum("ij,ij->i", first, second)
        for first, second in ((targets, predicted), (targets, targets), (predicted, predicted))
    )
    return float(shared**2 / (own * other)) if shared > 0 else 0.0


def spelling_weight(explained: float | None) -> float:
    """A vocabulary that is too small to tell gives spelling the benefit of the doubt."""
    if explained is None:
        return 1.0
    return float(np.interp(explained, [USELESS_FIT, USEFUL_FIT], [0, 1]))


def gated_shares(
    own: np.ndarray, predicted: np.ndarray, counts: np.ndarray, leverages: np.ndarray
) -> np.ndarray:
    """Return each prediction's factor. `leverages` are the words' own parts in their predictions.

    Predictions are brought to about one length, or a long word would be nothing but its stem.
    """
    agreement = np.einsum("ij,ij->i", unit(predicted - leverages[:, None] * own), own)
    belief = np.interp(agreement, [0, AGREEING_COSINE], [DOUBTED_SHARE, 1])
    rarity = HALF_WEIGHT_COUNT / (counts + HALF_WEIGHT_COUNT) + LEAST_SHARE
    return (belief * rarity / (np.linalg.norm(predicted, axis=1) + _FAINT_LENGTH)).astype(
        np.float32
    )
