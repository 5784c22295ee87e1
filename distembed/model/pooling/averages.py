"""The mean of the word vectors."""

from __future__ import annotations

import numpy as np

from distembed.model.pooling.batch import Sentences


def mean(sentences: Sentences) -> np.ndarray:
    return sentences.weighted_sums(equal_weights(sentences))


def equal_weights(sentences: Sentences) -> np.ndarray:
    return np.repeat(1 / np.maximum(sentences.lengths, 1), sentences.lengths)


SIF_SMOOTHING = 1e-3


def sif(sentences: Sentences) -> np.ndarray:
    return without_component(sif_means(sentences), sentences.component)


def sif_means(sentences: Sentences) -> np.ndarray:
    """Return the vectors before the common component is removed."""
    return sif_sums(sentences, equal_weights(sentences))


def sif_weights(vectors: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Return SIF's weight of each word, divided by its vector's length."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return SIF_SMOOTHING / (SIF_SMOOTHING + frequencies) / np.where(lengths > 0, lengths, np.inf)


def sif_sums(sentences: Sentences, weights: np.ndarray) -> np.ndarray:
    by_word = sif_weights(sentences.vectors, sentences.frequencies)
    return sentences.weighted_sums(weights * by_word[sentences.words])


def without_component(pooled: np.ndarray, component: np.ndarray) -> np.ndarray:
    return pooled - (pooled * component).sum(axis=1, keepdims=True) * component
