"""Smooth inverse frequency: rare words weigh more, and the common component is removed."""

import numpy as np

from distembed.model.poolings.mean import equal_weights
from distembed.model.poolings.recursive import level_weights
from distembed.model.sentence_batch import Sentences

SIF_SMOOTHING = 1e-3


def sif(sentences: Sentences) -> np.ndarray:
    return _without(sif_means(sentences), sentences.component)


def recursive_sif(sentences: Sentences) -> np.ndarray:
    return _without(_sums(sentences, level_weights(sentences)), sentences.component)


def sif_means(sentences: Sentences) -> np.ndarray:
    """Return the vectors before the common component is removed."""
    return _sums(sentences, equal_weights(sentences))


def sif_weights(vectors: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Return SIF's weight of each word, divided by its vector's length."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return SIF_SMOOTHING / (SIF_SMOOTHING + frequencies) / np.where(lengths > 0, lengths, np.inf)


def _sums(sentences: Sentences, weights: np.ndarray) -> np.ndarray:
    by_word = sif_weights(sentences.vectors, sentences.frequencies)
    return sentences.weighted_sums(weights * by_word[sentences.words])


def _without(pooled: np.ndarray, component: np.ndarray) -> np.ndarray:
    return pooled - (pooled * component).sum(axis=1, keepdims=True) * component
