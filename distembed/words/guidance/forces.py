"""Pulling synonyms together and pushing antonyms apart, and carrying that to other words."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from distembed.model.neighbours import unit

# Synonyms are pulled until they meet, and antonyms pushed until they are unrelated. These are the
# forces for each unit of cosine that is still to go.
_PULL = 4.0
_PUSH = 2.0
# Each of these steps goes this share of the way to where the present forces would balance.
_STEPS = 24
_STEP_SIZE = 0.2
# A word follows the moved words whose cosine with it is greater than this.
_NEAR_COSINE = 0.5
# It resists as if a neighbour of this weight had stayed where it was.
_INERTIA = 0.05
# These bound the memory of the temporary arrays.
_PAIRS_PER_BATCH = 1 << 14
_COSINES_PER_BATCH = 1 << 21


class WeightedPairs(NamedTuple):
    """Rows of words, shape (pairs, 2), with weights that are negative for antonyms."""

    rows: np.ndarray
    weights: np.ndarray


def settle(start: np.ndarray, pairs: WeightedPairs) -> np.ndarray:
    """Return unit vectors at which each word's forces balance the tie to its start.

    `start` has a unit vector for each row that the pairs name; shape (words, dim).
    """
    size = len(start)
    first, second = pairs.rows.T
    is_synonym = pairs.weights > 0
    # A word's forces are divided by the root of its number of partners of that kind, or one with
    # many would be torn from its place. There is a divisor for each end; shape (2, pairs).
    synonym_counts = np.bincount(pairs.rows[is_synonym].ravel(), minlength=size)
    antonym_counts = np.bincount(pairs.rows[~is_synonym].ravel(), minlength=size)
    ends = pairs.rows.T
    crowding = np.sqrt(np.where(is_synonym, synonym_counts[ends], antonym_counts[ends]))
    # Each pair acts on both of its words, so it has two entries in the matrix of forces.
    coordinates = (np.concatenate([first, second]), np.concatenate([second, first]))

    vectors = start
    for _ in range(_STEPS):
        cosines = _pair_cosines(vectors, pairs.rows)
        strengths = np.maximum(np.where(is_synonym, _PULL * (1 - cosines), _PUSH * cosines), 0)
        entries = (strengths * pairs.weights / crowding).astype(np.float32).ravel()
        forces = scipy.sparse.coo_array((entries, coordinates), (size, size))
        balanced = unit(start + forces @ vectors)
        vectors = unit(vectors + np.float32(_STEP_SIZE) * (balanced - vectors))
    return vectors


def _pair_cosines(units: np.ndarray, rows: np.ndarray) -> np.ndarray:
    cosines = []
    for start in range(0, len(rows), _PAIRS_PER_BATCH):
        first, second = rows[start : start + _PAIRS_PER_BATCH].T
        cosines.append(np.einsum("ij,ij->i", units[first], units[second]))
    return np.concatenate(cosines)


def interpolate_shifts(units: np.ndarray, anchors: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return for each word a weighted mean of the shifts of the anchors that are near it.

    The anchors are the unit vectors of the words that moved, from before they did.
    """
    batch_size = max(1, _COSINES_PER_BATCH // len(anchors))
    means = []
    for start in range(0, len(units), batch_size):
        cosines = units[start : start + batch_size] @ anchors.T
        near = np.flatnonzero(cosines > _NEAR_COSINE)
        # A weight rises smoothly from 0 at the threshold to 1 at the anchor itself.
        entries = ((cosines.ravel()[near] - _NEAR_COSINE) / (1 - _NEAR_COSINE)) ** 2
        rows, columns = np.divmod(near, len(anchors))
        weights = scipy.sparse.csr_array((entries, (rows, columns)), cosines.shape)
        totals = weights.sum(axis=1)[:, None] + np.float32(_INERTIA)
        means.append(weights @ shifts / totals)
    return np.concatenate(means)
