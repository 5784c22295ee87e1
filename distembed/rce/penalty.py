"""The level penalty of the paper's Eq. 6, `λ Σₖ |xᵏ - xᵏ⁻¹|²`, summed over the sentences.

Each step `xᵏ - xᵏ⁻¹` is a weighted mean of its sentence's word vectors. With those weights as the
rows of a sparse matrix `D`, and the word vectors as the rows of `W`, the penalty is `λ |D W|²`.
`D` comes in blocks of rows, one for each chunk of sentences.
"""

from collections.abc import Iterable

import numpy as np
import scipy.sparse

from distembed.rce.pooling import token_weights


def difference_matrix(
    words: np.ndarray, lengths: np.ndarray, depths: np.ndarray, vocabulary_size: int
) -> scipy.sparse.csr_array:
    """Return `D`, with a row for each sentence and each level after its first.

    Parameters
    ----------
    words
        The sentences end to end, as rows of `W`.
    lengths, depths
        Each sentence's number of words, and of levels.
    """
    sentence_edges = np.append(0, np.cumsum(lengths))
    shape = (len(lengths), vocabulary_size)
    levels = [scipy.sparse.csr_array((0, vocabulary_size), dtype=np.float32)]
    for level in range(1, int(depths.max(initial=0))):
        weights = token_weights(lengths, depths, level).astype(np.float32)
        steps = scipy.sparse.csr_array((weights, words, sentence_edges), shape=shape)
        levels.append(steps[depths > level])
    matrix = scipy.sparse.vstack(levels, format="csr")
    matrix.sum_duplicates()
    return matrix


def value_and_gradient(
    blocks: Iterable[scipy.sparse.csr_array], vectors: np.ndarray, strength: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the penalty, its gradient `2λ DᵀD W`, and the row sums of its Hessian `2λ DᵀD`."""
    value = 0.0
    gradient = np.zeros_like(vectors)
    curvature = np.zeros(len(vectors))
    for block in blocks:
        steps = block @ vectors
        value += float(np.square(steps).sum(dtype=np.float64))
        gradient += block.T @ steps
        # Each row of D sums to 1, so the row sums of DᵀD are the column sums of D.
        curvature += np.bincount(block.indices, block.data, len(vectors))
    return strength * value, 2 * strength * gradient, 2 * strength * curvature


def descend(
    blocks: Iterable[scipy.sparse.csr_array], vectors: np.ndarray, strength: float, rate: float
) -> float:
    """Take one gradient step in place, and return the penalty before it.

    A frequent word's gradient grows with the corpus, so a plain step would overshoot. Damping each
    word's step by the Hessian's row sum lowers the penalty at any rate and size of corpus.
    """
    value, gradient, curvature = value_and_gradient(blocks, vectors, strength)
    step_sizes = rate / (1 + rate * curvature)
    vectors -= gradient * step_sizes.astype(vectors.dtype)[:, None]
    return value
