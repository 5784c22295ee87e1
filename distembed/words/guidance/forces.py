"""Pulling synonyms together and pushing antonyms apart, and carrying that to other words."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from distembed.model.neighbours import unit

# Synonyms are pulled until they meet, and antonyms pushed until they are unrelated.
PULL, PUSH, STEPS, RATE = 4.0, 2.0, 24, 0.2
# A word follows the moved words whose cosine with it passes the first, and resists by the second.
NEAR_COSINE, INERTIA = 0.5, 0.05
_PAIRS_AT_ONCE, _SCORES_AT_ONCE = 1 << 14, 1 << 21


class Pairs(NamedTuple):
    """Rows of words, shape (pairs, 2), with weights that are negative for antonyms."""

    rows: np.ndarray
    weights: np.ndarray


def settle(start: np.ndarray, pairs: Pairs) -> np.ndarray:
    """Return unit vectors at which each word's forces balance the tie to its start."""
    (first, second), alike, size = pairs.rows.T, pairs.weights > 0, len(start)
    degrees = [np.bincount(pairs.rows[own].ravel(), minlength=size) for own in (alike, ~alike)]
    crowding = np.sqrt(np.where(alike, degrees[0][pairs.rows.T], degrees[1][pairs.rows.T]))
    moved = start
    for _ in range(STEPS):
        cosines = np.concatenate(
            [
                np.einsum("ij,ij->i", *moved[pairs.rows[at : at + _PAIRS_AT_ONCE].T])
                for at in range(0, len(first), _PAIRS_AT_ONCE)
            ]
        )
        gaps = np.where(alike, PULL * (1 - cosines), PUSH * cosines)
        forces = (np.maximum(gaps, 0) * pairs.weights / crowding).astype(np.float32).ravel()
        links = scipy.sparse.coo_array(
            (forces, (np.r_[first, second], np.r_[second, first])), (size, size)
        )
        moved = unit(moved + np.float32(RATE) * (unit(start + links @ moved) - moved))
    return moved


def carried(units: np.ndarray, anchors: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return for each word a weighted mean of the shifts of the anchors that are near it."""
    parts, step = [], max(1, _SCORES_AT_ONCE // len(anchors))
    for start in range(0, len(units), step):
        cosines = units[start : start + step] @ anchors.T
        places = np.flatnonzero(cosines > NEAR_COSINE)
        weights = ((cosines.ravel()[places] - NEAR_COSINE) / (1 - NEAR_COSINE)) ** 2
        near = scipy.sparse.csr_array((weights, np.divmod(places, len(anchors))), cosines.shape)
        parts.append(near @ shifts / (near.sum(axis=1)[:, None] + np.float32(INERTIA)))
    return np.concatenate(parts)
