"""Comparing two models by their vectors, where the noise is what is usual at a word's frequency."""

from typing import NamedTuple, Self

import numpy as np

from distembed.analysis.change.judgement import DRIFT_WORDS, Judgement
from distembed.errors import InputError
from distembed.linalg.procrustes import rotation_onto
from distembed.model.model import Model
from distembed.model.neighbours import nearest, unit

# A word is flagged if it moved this many deviations further than its peers, and if 1 less its
# cosine also passes a distance that matters.
_FLAGGED_DEVIATIONS = 5.0
_LEAST_DISTANCE = 0.1
# A word's peers are about this many words of like frequency.
_PEERS = 300
# Where the peers hardly moved, a smaller deviation would make any movement a surprise.
_LEAST_DEVIATION = 0.01
# The rotation is fitted on this many of the most frequent words.
_ALIGNMENT_WORDS = 20_000
# A changed word is shown with this many neighbours.
_NEIGHBOURS = 5


class Side(NamedTuple):
    """A model's most frequent words, with the row, the count and the unit vector of each."""

    model: Model
    words: list[str]
    rows: dict[str, int]
    counts: np.ndarray
    units: np.ndarray

    @classmethod
    def read(cls, model: Model, most_words: int | None) -> Self:
        words = model.internal.first_words(most_words or len(model))
        rows = {word: row for row, word in enumerate(words)}
        units = unit(model.internal.stored_vectors.read(0, most_words))
        return cls(model, words, rows, model.counts[: len(words)], units)

    def rows_of(self, words: list[str]) -> np.ndarray:
        """Return the row of each word, or -1 if it has none."""
        return np.array([self.rows.get(word, -1) for word in words], np.int64)

    def count_of(self, word: str) -> int | None:
        if self.model.internal.has_estimated_counts:
            return None
        return int(self.counts[self.rows[word]])

    def neighbours(self, words: list[str]) -> list[list[str]]:
        """Return the nearest few to each word."""
        lengths = np.ravel(self.units.any(axis=1))  # Each is 1 or 0.
        neighbours = []
        for word in words:
            row = self.rows[word]
            found = nearest(self.units, lengths, self.units[row], _NEIGHBOURS, [row])
            neighbours.append([self.words[other] for other, _ in found])
        return neighbours


def judge_vectors(old: Side, new: Side, shared: list[str]) -> Judgement:
    """Rotate one model onto the other, and compare each word's move with those of its peers."""
    dim = max(old.model.dim, new.model.dim)
    if len(shared) <= dim:
        raise InputError(
            f"The models share {len(shared):,} words, and aligning them takes over {dim}. "
            "Compare models of one language and tokeniser."
        )
    old_rows = old.rows_of(shared)
    new_rows = new.rows_of(shared)
    cosines = _aligned_cosines(old.units[old_rows], new.units[new_rows])
    sizes = np.maximum(1 - cosines, 0)

    # This is proportional to the distance between the two unit vectors.
    distances = np.sqrt(sizes)
    # Rows go by falling frequency, and the model in which a word is rarer decides its noise.
    usual, deviations = _noise(distances, ranks=np.maximum(old_rows, new_rows))
    surprises = (distances - usual) / deviations
    is_flagged = (surprises > _FLAGGED_DEVIATIONS) & (sizes > _LEAST_DISTANCE)
    # A word that took an unrelated meaning would have moved by about 1.
    would_show = (1 - usual) / deviations > _FLAGGED_DEVIATIONS

    return Judgement(
        cosines=cosines,
        usual=1 - usual**2,
        surprises=surprises,
        sizes=sizes,
        is_judged=would_show | is_flagged,
        is_flagged=is_flagged,
        order=np.lexsort((-surprises, ~is_flagged)),
        drift=float(np.median(sizes[:DRIFT_WORDS])),
    )


def _aligned_cosines(old_units: np.ndarray, new_units: np.ndarray) -> np.ndarray:
    """Rotate the narrower space into the wider one, and return each word's cosine with itself."""
    narrow, wide = sorted((old_units, new_units), key=lambda units: units.shape[1])
    rotation = rotation_onto(narrow[:_ALIGNMENT_WORDS], wide[:_ALIGNMENT_WORDS])
    cosines = np.einsum("ij,ij->i", narrow @ rotation, wide)
    # A word whose vector is zero in both models has not changed.
    has_vector = narrow.any(axis=1) | wide.any(axis=1)
    return np.where(has_vector, cosines, 1)


def _noise(distances: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the usual distance among each word's peers, and its deviation.

    Most words keep their meaning, so quantiles measure the noise and ignore the few that did not.
    In a normal distribution, the 84th percentile lies one deviation above the median.
    """
    usual = np.empty(len(ranks))
    deviations = np.empty(len(ranks))
    by_rank = np.argsort(ranks, kind="stable")
    for peers in np.array_split(by_rank, max(1, len(ranks) // _PEERS)):
        median, upper = np.quantile(distances[peers], [0.5, 0.84])
        usual[peers] = median
        deviations[peers] = np.maximum(upper - usual[peers], _LEAST_DEVIATION)
    return usual, deviations
