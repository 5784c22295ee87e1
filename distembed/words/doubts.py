"""Finding the words that the matrix may have missed, from its totals and its eigenvectors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from distembed.corpus.counting.cooccurrence import Counts
from distembed.corpus.vocabulary import Vocabulary, keep_chances
from distembed.store.manifest import AnyStage

# A word's share of placement rises from 0 to 1 between the two ends of each of these ranges.
# The adjacent pairs that were counted for it, in all and for each occurrence that was kept:
COUNTED_PAIRS = (3.0, 1.0)
PAIRS_PER_OCCURRENCE = (0.3, 0.15)
# The part of its row's squared length that lies along the eigenvectors, for every 100 of them:
CAPTURED_SHARE = (0.01, 0.003)

# A group with eigenvectors of its own has more of its rows captured than this.
OWN_EIGENVECTOR = 0.5
# Over the number of eigenvectors that a word uses, to the power 1.5, this is a lower limit too.
FEW_EIGENVECTORS = 2.0
# A word whose windows were this full of counted contexts cannot have much past the cap.
FULL_WINDOWS = 0.7


class Doubts(NamedTuple):
    """The `rows` of the vectors that the matrix may have missed, before the text is read.

    `shares` are their least shares of placement. `may_share` marks those that a few eigenvectors
    describe, and poorly.
    """

    rows: np.ndarray
    shares: np.ndarray
    may_share: np.ndarray


def find_doubts(vocabulary: Vocabulary, counts: Counts, eigenpairs: AnyStage) -> Doubts:
    """Return the words with few pairs, poorly described rows, or neighbours past the cap."""
    window = counts.record["windows"][0]
    targets = vocabulary.read("targets")
    occurrences = vocabulary.read("counts")[targets]
    chances = keep_chances(occurrences, vocabulary.record["tokens"], window["subsample"])
    totals = counts.read("row_totals")[:, 0].astype(float)
    pairs = totals / window["weights"][0]
    captured = eigenpairs.read("captured")

    few_pairs = ramp(pairs, COUNTED_PAIRS)
    thinned_out = ramp(pairs / (occurrences * chances), PAIRS_PER_OCCURRENCE)
    thinned_out[chances >= 1] = 0
    uncaptured = ramp(captured / min(eigenpairs.record["dim"] / 100, 1), CAPTURED_SHARE)
    shares = np.max([few_pairs, thinned_out, uncaptured], axis=0)
    # The fewer eigenvectors a word uses, the likelier it is that another group uses them alike.
    poorly_described = captured < FEW_EIGENVECTORS / np.maximum(eigenpairs.read("spread"), 1) ** 1.5
    may_share = poorly_described & (captured < OWN_EIGENVECTOR)
    doubtful = (shares > 0) | may_share

    uncapped = vocabulary.read("uncapped_contexts")
    if len(uncapped) > window["contexts"]:
        possible = occurrences * chances * 2 * sum(window["weights"])
        if np.array_equal(targets, uncapped):
            # A context's column has its pairs with all words, which is a closer bound.
            possible[: window["contexts"]] = counts.read("column_totals")[: window["contexts"]]
        doubtful |= totals < FULL_WINDOWS * possible
    return Doubts(np.flatnonzero(doubtful), shares[doubtful], may_share[doubtful])


def ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    """Return 0 at the first end and beyond it, and 1 at the second."""
    return np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1).astype(np.float32)
