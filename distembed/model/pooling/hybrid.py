"""Hybrid and compact pooling, which match sentences by spelling as well as by meaning.

A sentence's vector is the sum of up to three terms:

- The semantic term is a weighted sum of its word vectors, whitened and at unit length. It takes
  the first `dim` columns.
- The lexical term is a sketch of its words' prefixes: each is hashed to some columns, and adds its
  weight there with a random sign. So sentences that share a rare name or code come close, even if
  the model has never seen it.
- On request, the order term is a sketch of its pairs of nearby words.

The sketches follow the semantic term if there is room, and are laid over it otherwise.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from distembed.errors import InputError
from distembed.model.neighbours import lengths_of, unit
from distembed.model.pooling.batch import Sentences
from distembed.model.pooling.prefixes import prefix_hashes
from distembed.model.pooling.rarity import MEANING_POWER
from distembed.model.pooling.sketches import order_sketch, spelling_sketch

DEFAULT_WIDTH = 1024
# The weights of a word's first 3, 4 and 5 characters, and of the whole word.
PREFIX_WEIGHTS = np.array([0.9, 0.5, 0.4, 0.2], np.float32)
# The lexical term's length where it has columns of its own, and where it must share them.
_LENGTH_BESIDE = 1.4
_LENGTH_OVERLAID = 0.55
# The meanings of a sentence's words add up to a longer vector than their spellings do, by about
# this factor, since they point the same way.
_COHERENCE = 1.8
# The order term knows a word by this one of its prefixes: the first 4 characters.
_ORDER_PREFIX = 1


def hybrid(sentences: Sentences) -> np.ndarray:
    """Pool into as many columns as the user asks for; shape (sentences, width)."""
    dim = sentences.vectors.shape[1]
    width = sentences.options.width
    if width is None:
        width = max(DEFAULT_WIDTH, dim)
    if width < dim:
        raise InputError(f"--width cannot be {width}. Give the model's {dim} dimensions, or more.")
    return _pool(sentences, width)


def compact(sentences: Sentences) -> np.ndarray:
    """Pool into as many columns as a word vector has; shape (sentences, dim)."""
    pooled = _pool(sentences, width=sentences.vectors.shape[1])
    # So few columns tell spellings apart only beside some meaning.
    pooled[sentences.lengths == 0] = 0
    return pooled


def _pool(sentences: Sentences, width: int) -> np.ndarray:
    features = _features_of(sentences)
    dim = sentences.vectors.shape[1]
    columns, length = _lexical_layout(width, dim)

    hashes = features.prefix_hashes
    pooled = spelling_sketch(sentences, hashes, features.prefix_weights, columns, length)
    sums = sentences.occurrences(features.vector_scales) @ sentences.vectors
    pooled[:, :dim] += unit(_row_by_row_product(sums, sentences.rarity().whitening))
    if sentences.options.order:
        # A pair then weighs the geometric mean of its words' weights.
        weights = np.sqrt(features.word_weights)
        lengths = sentences.options.order * lengths_of(pooled)
        pooled += order_sketch(sentences, hashes[:, _ORDER_PREFIX], weights, columns, lengths)
    return pooled


def _row_by_row_product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return `rows @ matrix`. BLAS could round a row differently in batches of different sizes."""
    count, dim = rows.shape
    columns = np.tile(np.arange(dim, dtype=np.int32), count)
    offsets = np.arange(count + 1) * dim
    return csr_array((rows.ravel(), columns, offsets), shape=rows.shape) @ matrix


class _Features(NamedTuple):
    """What each spelling of a batch adds to a sentence.

    Attributes
    ----------
    word_weights
        Its weight by rarity, or 0 for a line end; shape (spellings,).
    vector_scales
        The factor for its vector in the semantic term; shape (spellings,).
    prefix_hashes, prefix_weights
        Its entries in the lexical term; shape (spellings, 4).
    """

    word_weights: np.ndarray
    vector_scales: np.ndarray
    prefix_hashes: np.ndarray
    prefix_weights: np.ndarray


def _features_of(sentences: Sentences) -> _Features:
    rarity = sentences.rarity()
    word_weights = rarity.of_words(sentences.frequencies)
    word_weights[sentences.tokens.spellings.lengths == 0] = 0
    word_weights[sentences.tokens.ids[sentences.line_ends]] = 0

    lengths = lengths_of(sentences.vectors)
    vector_scales = word_weights**MEANING_POWER / np.where(lengths > 0, lengths, np.float32(np.inf))

    hashes = prefix_hashes(sentences.spellings)
    prefix_weights = rarity.of_prefixes(hashes) * PREFIX_WEIGHTS
    prefix_weights[word_weights == 0] = 0
    return _Features(word_weights, vector_scales, hashes, prefix_weights)


def _lexical_layout(width: int, dim: int) -> tuple[range, float]:
    """Return the lexical term's columns, and its length."""
    if width >= 2 * dim:
        return range(dim, width), _LENGTH_BESIDE
    return range(width), _LENGTH_OVERLAID


# The same pooling as a plain sum of rows, for tools that can do no more.


def summable_rows(batches: Iterable[Sentences], width: int) -> np.ndarray:
    """Return a row for each word, such that a sentence's rows add up to nearly its vector.

    Each sentence of the batches must be a single word. The result has shape (words, width).
    """
    terms_by_batch = [_terms_of_words(words, width) for words in batches]
    semantic, lexical, frequencies = map(np.concatenate, zip(*terms_by_batch, strict=True))
    del terms_by_batch  # The lexical rows are large.

    # A sum cannot scale each sentence's two terms apart. So scale all the lexical rows alike, to
    # give the terms the right proportion in a typical sentence.
    dim = semantic.shape[1]
    semantic_square = frequencies @ np.einsum("ij,ij->i", semantic, semantic)
    lexical_square = frequencies @ np.einsum("ij,ij->i", lexical, lexical)
    _, length = _lexical_layout(width, dim)
    rows = lexical
    rows *= length * _COHERENCE * np.sqrt(semantic_square / lexical_square)
    rows[:, :dim] += semantic
    return rows


def _terms_of_words(words: Sentences, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each word's semantic and lexical term, at their natural lengths, and its frequency."""
    word_ids = words.tokens.ids[words.line_ends - 1]
    features = _features_of(words)

    scaled_vectors = words.vectors * features.vector_scales[:, None]
    semantic = scaled_vectors[word_ids] @ words.rarity().whitening

    columns, _ = _lexical_layout(width, words.vectors.shape[1])
    lexical = spelling_sketch(words, features.prefix_hashes, features.prefix_weights, columns, 1.0)
    lexical *= np.linalg.norm(features.prefix_weights[word_ids], axis=1, keepdims=True)
    return semantic, lexical, words.frequencies[word_ids]
