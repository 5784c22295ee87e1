"""The weights and the whitening of hybrid pooling.

The rarer a word or a prefix is, the more it says about a sentence. One of frequency `f` weighs
`log(1 + 1 / (COMMON * (f + least_frequency)))`, which is much like an inverse document frequency.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distembed.model.neighbours import unit
from distembed.model.pooling.prefixes import prefix_hashes
from distembed.runtime.blas import one_blas_thread

# Words weigh little above a frequency of 1 / COMMON.
COMMON = 12
# A word's vector is scaled by this power of its weight.
MEANING_POWER = 1.7
# Words far rarer than this frequency, or seen far less often than this count, all weigh alike.
_LEAST_FREQUENCY = 1e-5
_LEAST_COUNT = 10
# The size of the hash table of the prefixes' frequencies.
_PREFIX_SLOTS = 1 << 21
# So many words are hashed together, which bounds the memory that it takes.
_WORDS_AT_ONCE = 1 << 14
# The whitening is fitted on this many of the most frequent words.
_WHITENED_WORDS = 30_000
# It takes every variance to be at least this share of the mean, so as not to blow up noise.
_LEAST_VARIANCE = 1e-2


@dataclass(frozen=True)
class Rarity:
    """A model's weights. They follow from its words, counts and vectors, and are not stored.

    Attributes
    ----------
    prefixes
        The summed frequency of the words that have a hashed prefix, by the hash's low bits.
    whitening
        A matrix of shape (dim, dim) that takes out the common component, and evens out the other
        directions. It turns with the vectors, so aligned releases stay comparable.
    least_frequency
        What is added to every frequency, so that an unseen word has a finite weight.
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
        """Work out the weights of a model whose corpus has so many `tokens`."""
        least_frequency = _LEAST_FREQUENCY + _LEAST_COUNT / tokens
        prefixes = _prefix_frequencies(words, frequencies)

        # With these scales, `rows.T @ rows` is the second moment of a token's weighted vector.
        top_frequencies = frequencies[:_WHITENED_WORDS]
        weights = _weights(top_frequencies + least_frequency) ** MEANING_POWER
        scales = np.sqrt(top_frequencies) * weights
        rows = unit(vectors[:_WHITENED_WORDS]) * scales[:, None]
        return cls(prefixes, _whitening(rows, component), least_frequency)

    def of_words(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the weights of words with these frequencies."""
        return _weights(frequencies + self.least_frequency).astype(np.float32)

    def of_prefixes(self, hashes: np.ndarray) -> np.ndarray:
        """Return the weights of prefixes with these hashes."""
        return self.of_words(self.prefixes[hashes % _PREFIX_SLOTS])


def _weights(frequencies: np.ndarray) -> np.ndarray:
    return np.log1p(1 / (COMMON * frequencies))


def _prefix_frequencies(words: Sequence[str], frequencies: np.ndarray) -> np.ndarray:
    starts = range(0, len(words), _WORDS_AT_ONCE)
    hashes = np.vstack([prefix_hashes(words[start : start + _WORDS_AT_ONCE]) for start in starts])
    slots = (hashes.ravel() % _PREFIX_SLOTS).astype(np.intp)
    slot_frequencies = np.repeat(frequencies, hashes.shape[1])
    sums = np.bincount(slots, weights=slot_frequencies, minlength=_PREFIX_SLOTS)
    return sums.astype(np.float32)


def _whitening(rows: np.ndarray, component: np.ndarray) -> np.ndarray:
    """Return `(I - c c^T) M^(-1/2)` up to a factor, for the component `c` and `M = rows^T rows`."""
    with one_blas_thread():  # The number of threads must not change a bit.
        variances, axes = np.linalg.eigh(rows.T @ rows)
        mean_variance = variances.mean()
        if mean_variance != 0:
            variances = variances / mean_variance
        scales = np.maximum(variances, _LEAST_VARIANCE) ** -0.5
        remove_component = np.eye(len(component)) - np.outer(component, component)
        return (remove_component @ (axes * scales) @ axes.T).astype(np.float32)
