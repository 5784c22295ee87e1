"""Sentences as a pooling gets them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse

from distembed.config import PoolingOptions
from distembed.corpus.tokens.scanner import Tokens
from distembed.model.pooling.rarity import Rarity


@dataclass(frozen=True)
class Sentences:
    """A batch of lines, with what the model knows of their words.

    Attributes
    ----------
    vectors, frequencies
        One for each of the `spellings`; zero where the model has none.
    component
        SIF's common component.
    rarity
        Returns the model's weights, which take a moment to work out.
    """

    tokens: Tokens
    spellings: list[str]
    vectors: np.ndarray
    frequencies: np.ndarray
    component: np.ndarray
    rarity: Callable[[], Rarity]
    options: PoolingOptions

    @cached_property
    def known(self) -> np.ndarray:
        """Whether each token has a vector."""
        return self.vectors.any(axis=1).take(self.tokens.ids)

    @cached_property
    def words(self) -> np.ndarray:
        """The spelling of each known token."""
        return self.tokens.ids[self.known]

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of known tokens in each sentence."""
        return per_sentence(self.known, self.tokens.line_ends())

    def weighted_sums(self, weights: np.ndarray) -> np.ndarray:
        """Add up each sentence's vectors, given a weight for each known token."""
        offsets = np.append(0, np.cumsum(self.lengths))
        arrays = weights.astype(np.float32), self.words.astype(np.int32), offsets
        shape = len(self.lengths), len(self.vectors)
        return scipy.sparse.csr_array(arrays, shape=shape) @ self.vectors


def per_sentence(marked: np.ndarray, line_ends: np.ndarray) -> np.ndarray:
    """Count the marked tokens of each line."""
    return np.diff(np.cumsum(marked)[line_ends], prepend=0)
