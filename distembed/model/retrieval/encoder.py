"""The span encoder: a table with a vector for each term, whose sum stands for a text."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from distembed.corpus.tokens.terms import Analyser
from distembed.model.neighbours import unit

# The length of the encoder's vectors.
WIDTH = 256
# However often a term is repeated, it counts at most about this many times.
SATURATION = 8.0


def saturated(counts: np.ndarray, saturation: float = SATURATION) -> np.ndarray:
    """Return what each count weighs: 1 for one occurrence, and ever less for each further one."""
    counts = counts.astype(np.float32, copy=False)
    return counts * np.float32(saturation + 1) / (counts + np.float32(saturation))


def inverse_frequencies(holders: np.ndarray, passages: int) -> np.ndarray:
    """Return BM25's IDF of terms that so many of the passages hold."""
    return np.log1p((passages - holders + 0.5) / (holders + 0.5)).astype(np.float32)


@dataclass(frozen=True)
class Encoder:
    """Embeds one text at a time, in plain NumPy.

    Attributes
    ----------
    rows
        The row of each term that has a vector, by its hash.
    vectors
        Each is multiplied by its term's IDF already; float32, shape (terms, WIDTH).
    """

    analyser: Analyser
    rows: dict[int, int]
    vectors: np.ndarray

    def sum_of(self, terms: np.ndarray) -> np.ndarray:
        """Return the sum of the terms' vectors, or zeros if none has one; shape (WIDTH,)."""
        counts = Counter(self.rows[term] for term in terms.tolist() if term in self.rows)
        weights = saturated(np.array(list(counts.values())))
        return weights @ self.vectors[list(counts)]

    def embed(self, texts: list[str], normalise: bool = True) -> np.ndarray:
        """Return a vector for each text; float32, shape (texts, WIDTH)."""
        sums = np.empty((len(texts), self.vectors.shape[1]), np.float32)
        for row, text in enumerate(texts):
            sums[row] = self.sum_of(self.analyser.terms(self.analyser.words(text)))
        return unit(sums) if normalise else sums
