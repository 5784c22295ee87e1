"""A semantic part, a hashed lexical part, and on request a part for word order."""

import numpy as np

from distembed.errors import InputError
from distembed.kernels import sketches
from distembed.model.rarity import MEANING_POWER, prefix_hashes
from distembed.model.sentence_batch import Sentences

DEFAULT_WIDTH = 1024
# For the first 3, 4 and 5 characters, and the whole word.
PREFIX_WEIGHTS = np.array([0.9, 0.5, 0.4, 0.2], np.float32)
# The lexical part's length beside the semantic one, and where it must share its columns.
BESIDE, OVERLAID = 1.4, 0.55


def hybrid(sentences: Sentences) -> np.ndarray:
    dim = sentences.vectors.shape[1]
    width = sentences.options.width or max(DEFAULT_WIDTH, dim)
    if width < dim:
        raise InputError(f"--width cannot be {width}. Give the model's {dim} dimensions, or more.")
    return _pooled(sentences, width)


def compact(sentences: Sentences) -> np.ndarray:
    """So few columns tell spellings apart only beside some meaning."""
    pooled = _pooled(sentences, sentences.vectors.shape[1])
    pooled[sentences.lengths == 0] = 0
    return pooled


def meaning_weights(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return weights**MEANING_POWER / np.where(norms > 0, norms, np.float32(np.inf))


def _pooled(sentences: Sentences, width: int) -> np.ndarray:
    vectors, rarity, tokens = sentences.vectors, sentences.rarity(), sentences.tokens
    lines, dim = (tokens.ids, tokens.line_ends()), vectors.shape[1]
    first, length = (dim, BESIDE) if width >= 2 * dim else (0, OVERLAID)
    weights = rarity.of_words(sentences.frequencies) * (tokens.spellings.lengths > 0)
    hashes = prefix_hashes(sentences.spellings)
    features = rarity.of_prefixes(hashes) * PREFIX_WEIGHTS * (weights > 0)[:, None]
    pooled = np.zeros((len(lines[1]), width), np.float32)
    sketches.add_meanings(
        *lines, vectors, meaning_weights(vectors, weights), rarity.whitening, pooled
    )
    sketches.add_spellings(*lines, hashes, features, length, first, pooled)
    if order := sentences.options.order:
        sketches.add_order(*lines, hashes[:, 1].copy(), np.sqrt(weights), order, first, pooled)
    return pooled
