"""What a model's counts and vectors say of how much a word or a spelling tells."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distembed.corpus.tokens.spellings import Spellings
from distembed.kernels.sketches import hash_prefixes
from distembed.model.neighbours import unit
from distembed.runtime.blas import one_blas_thread

# Words weigh little above a frequency of 1 / COMMON, and all alike below the least one.
COMMON, LEAST_FREQUENCY, LEAST_COUNT = 12, 1e-5, 10
MEANING_POWER = 1.7
_WHITENED_WORDS, _MOST_SLOTS = 30_000, 1 << 21
_FAINTEST_VARIANCE = 1e-2


@dataclass(frozen=True)
class Rarity:
    """Follows from a model's arrays alone, so that every model has it, however old.

    Attributes
    ----------
    prefixes
        The summed frequency of the words that have a hashed prefix, by the hash's low bits.
    whitening
        Takes out the common component, and evens out the other directions. It turns with the
        vectors, so aligned releases stay comparable.
    """

    prefixes: np.ndarray
    whitening: np.ndarray
    least_frequency: float

    @classmethod
    def of(
        cls,
        words: Sequence[str],
        frequencies: np.ndarray,
        tokens: int,
        vectors: np.ndarray,
        component: np.ndarray,
    ) -> Rarity:
        hashes, least = prefix_hashes(words), LEAST_FREQUENCY + LEAST_COUNT / tokens
        slots = (hashes.ravel() % _MOST_SLOTS).astype(np.intp)
        prefixes = np.bincount(slots, np.repeat(frequencies, hashes.shape[1]), _MOST_SLOTS)
        frequent = frequencies[:_WHITENED_WORDS]
        masses = np.sqrt(frequent) * _weights(frequent + least) ** MEANING_POWER
        whitening = _whitening(unit(vectors[:_WHITENED_WORDS]) * masses[:, None], component)
        return cls(prefixes.astype(np.float32), whitening, least)

    def of_words(self, frequencies: np.ndarray) -> np.ndarray:
        return _weights(frequencies + self.least_frequency).astype(np.float32)

    def of_prefixes(self, hashes: np.ndarray) -> np.ndarray:
        return self.of_words(self.prefixes[hashes % _MOST_SLOTS])


def prefix_hashes(words: Sequence[str]) -> np.ndarray:
    spellings = Spellings.of(map(str.lower, words))
    return hash_prefixes(spellings.letters, spellings.lengths)


def _weights(frequencies: np.ndarray) -> np.ndarray:
    return np.log1p(1 / (COMMON * frequencies))


def _whitening(rows: np.ndarray, component: np.ndarray) -> np.ndarray:
    with one_blas_thread():
        variances, axes = np.linalg.eigh(rows.T @ rows)
        scales = np.maximum(variances / (variances.mean() or 1), _FAINTEST_VARIANCE) ** -0.5
        without = np.eye(len(component)) - np.outer(component, component)
        return (without @ (axes * scales) @ axes.T).astype(np.float32)
