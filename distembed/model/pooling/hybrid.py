"""A semantic part, a hashed lexical part, and on request a part for word order."""

from collections.abc import Iterable

import numpy as np

from distembed.errors import InputError
from distembed.kernels import sketches
from distembed.model.pooling.batch import Sentences
from distembed.model.pooling.rarity import MEANING_POWER, prefix_hashes

DEFAULT_WIDTH = 1024
# For the first 3, 4 and 5 characters, and the whole word.
PREFIX_WEIGHTS = np.array([0.9, 0.5, 0.4, 0.2], np.float32)
# The lexical part's length beside the semantic one, and where it must share its columns.
BESIDE, OVERLAID = 1.4, 0.55
_COHERENCE = 1.8  # The meanings of a sentence's words add up, more than their spellings do.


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


def summands(batches: Iterable[Sentences], width: int) -> np.ndarray:
    """Given a word on each line, return rows whose sum comes close to a sentence's pooled vector.

    A sum cannot scale the two parts apart, so they get their usual proportion.
    """
    parts = zip(*(_parts(words, width) for words in batches), strict=True)
    semantic, rows, frequencies = map(np.concatenate, parts)
    squares = [frequencies @ np.einsum("ij,ij->i", own, own) for own in (semantic, rows)]
    rows *= (
        _lexical_place(width, semantic.shape[1])[1] * _COHERENCE * np.sqrt(squares[0] / squares[1])
    )
    rows[:, : semantic.shape[1]] += semantic
    return rows


def _parts(words: Sentences, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (_, meanings, hashes, features), lines = _terms(words), _lines(words)
    own, first = words.tokens.ids[lines[1] - 1], _lexical_place(width, words.vectors.shape[1])[0]
    lexical = np.zeros((len(own), width), np.float32)
    sketches.add_spellings(*lines, hashes, features, 1.0, first, lexical)
    lexical *= np.linalg.norm(features[own], axis=1, keepdims=True)
    semantic = (words.vectors * meanings[:, None])[own] @ words.rarity().whitening
    return semantic, lexical, words.frequencies[own]


def _pooled(sentences: Sentences, width: int) -> np.ndarray:
    (weights, meanings, hashes, features), lines = _terms(sentences), _lines(sentences)
    first, length = _lexical_place(width, sentences.vectors.shape[1])
    pooled = np.zeros((len(lines[1]), width), np.float32)
    sketches.add_meanings(*lines, sentences.vectors, meanings, sentences.rarity().whitening, pooled)
    sketches.add_spellings(*lines, hashes, features, length, first, pooled)
    if order := sentences.options.order:
        sketches.add_order(*lines, hashes[:, 1].copy(), np.sqrt(weights), order, first, pooled)
    return pooled


def _terms(sentences: Sentences) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each spelling's weight, its vector's factor, and its features' hashes and weights."""
    vectors, rarity = sentences.vectors, sentences.rarity()
    weights = rarity.of_words(sentences.frequencies) * (sentences.tokens.spellings.lengths > 0)
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    meanings = weights**MEANING_POWER / np.where(norms > 0, norms, np.float32(np.inf))
    hashes = prefix_hashes(sentences.spellings)
    features = rarity.of_prefixes(hashes) * PREFIX_WEIGHTS * (weights > 0)[:, None]
    return weights, meanings, hashes, features


def _lines(sentences: Sentences) -> tuple[np.ndarray, np.ndarray]:
    return sentences.tokens.ids, sentences.tokens.line_ends()


def _lexical_place(width: int, dim: int) -> tuple[int, float]:
    """Return that part's first column and its length."""
    return (dim, BESIDE) if width >= 2 * dim else (0, OVERLAID)
