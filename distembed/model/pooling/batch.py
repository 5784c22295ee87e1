"""`Sentences`: a batch of tokenised sentences, as a pooling gets it."""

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
    """A batch of sentences, with what the model knows of their words.

    A token is known if it has a vector, whether from the vocabulary or from subwords. Most
    poolings work out a weight for each known token, and call `weighted_sums`. For the others,
    `vectors[words]` has the vectors of all the known tokens, and `lengths` says how many of those
    belong to each sentence.

    Attributes
    ----------
    tokens
        All the sentences, one after the other, each followed by a line end. `tokens.ids` gives
        each token's index among the `spellings`.
    spellings
        The distinct tokens of this batch.
    vectors
        The vector of each spelling, or zero; float32, shape (spellings, dim).
    frequencies
        Each spelling's share of the model's corpus, or zero; shape (spellings,).
    component
        SIF's common component; shape (dim,).
    rarity
        Returns the weights for hybrid pooling. It is a function, since they take a moment to work
        out, and other poolings do without them.
    options
        The user's choices, such as `depth` and `width`.
    """

    tokens: Tokens
    spellings: list[str]
    vectors: np.ndarray
    frequencies: np.ndarray
    component: np.ndarray
    rarity: Callable[[], Rarity]
    options: PoolingOptions

    @cached_property
    def line_ends(self) -> np.ndarray:
        """The position of each sentence's line end among the tokens; shape (sentences,)."""
        is_line_end = np.array([spelling == "\n" for spelling in self.spellings], bool)
        return np.flatnonzero(is_line_end.take(self.tokens.ids))

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each sentence starts among the tokens, and where the last stops."""
        return np.append(0, self.line_ends + 1).astype(np.int32)

    @cached_property
    def known(self) -> np.ndarray:
        """Whether each token has a vector; shape (tokens,)."""
        has_vector = self.vectors.any(axis=1)
        return has_vector.take(self.tokens.ids)

    @cached_property
    def words(self) -> np.ndarray:
        """Each known token's row in `vectors` and `frequencies`; shape (known tokens,)."""
        return self.tokens.ids[self.known]

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of known tokens in each sentence; shape (sentences,)."""
        return per_sentence(self.known, self.line_ends)

    def weighted_sums(self, weights: np.ndarray) -> np.ndarray:
        """Add up each sentence's vectors, given a weight for each known token.

        Returns float32, shape (sentences, dim).
        """
        offsets = np.append(0, np.cumsum(self.lengths))
        weight_matrix = scipy.sparse.csr_array(
            (weights.astype(np.float32), self.words.astype(np.int32), offsets),
            shape=(len(self.lengths), len(self.vectors)),
        )
        return weight_matrix @ self.vectors

    def occurrences(self, weights: np.ndarray) -> scipy.sparse.csr_array:
        """Return an entry for each token, given a weight for each spelling.

        The shape is (sentences, spellings). Entries are in the order of the tokens, so a product
        with this matrix adds up a sentence in the same order in any batch.
        """
        ids = self.tokens.ids.astype(np.int32)
        shape = (len(self.line_ends), len(self.spellings))
        return scipy.sparse.csr_array((weights.take(ids), ids, self.offsets), shape=shape)


def per_sentence(marked: np.ndarray, line_ends: np.ndarray) -> np.ndarray:
    """Count the marked tokens of each sentence, given the position at which each ends."""
    marked_so_far = np.cumsum(marked)[line_ends]
    return np.diff(marked_so_far, prepend=0)
