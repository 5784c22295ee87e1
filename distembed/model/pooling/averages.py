"""Poolings that average the word vectors: the plain mean, SIF, and the span encoder's sum.

SIF, or smooth inverse frequency, weighs a word of frequency `p` by `a / (a + p)`. It then removes
from the mean the common component: the one direction that all sentences share most.
"""

from __future__ import annotations

import numpy as np

from distembed.model.neighbours import lengths_of
from distembed.model.pooling.batch import Sentences
from distembed.model.retrieval.encoder import saturated

# SIF's `a`. A word of this frequency weighs half as much as a very rare one.
SIF_SMOOTHING = 1e-3


def mean(sentences: Sentences) -> np.ndarray:
    """Return the mean of each sentence's word vectors; shape (sentences, dim)."""
    return sentences.weighted_sums(equal_weights(sentences))


def sif(sentences: Sentences) -> np.ndarray:
    """Return each sentence's SIF vector; shape (sentences, dim)."""
    return without_component(sif_means(sentences), sentences.component)


def saturated_sum(sentences: Sentences) -> np.ndarray:
    """Return the sum of each sentence's word vectors, in which each repeat of a word adds less."""
    sentence_numbers = np.repeat(np.arange(len(sentences.lengths)), sentences.lengths)
    entries = sentence_numbers * len(sentences.vectors) + sentences.words
    _, entry_of_token, counts = np.unique(entries, return_inverse=True, return_counts=True)
    return sentences.weighted_sums((saturated(counts) / counts)[entry_of_token])


def equal_weights(sentences: Sentences) -> np.ndarray:
    """Return `1 / n` for each known token, where its sentence has `n` of them."""
    return np.repeat(1 / np.maximum(sentences.lengths, 1), sentences.lengths)


def sif_means(sentences: Sentences) -> np.ndarray:
    """Return the SIF vectors before the common component is removed."""
    return sif_sums(sentences, equal_weights(sentences))


def sif_sums(sentences: Sentences, weights: np.ndarray) -> np.ndarray:
    """Add up each sentence's unit vectors, times SIF's weights and a weight for each token."""
    word_weights = sif_weights(sentences.vectors, sentences.frequencies)
    return sentences.weighted_sums(weights * word_weights[sentences.words])


def sif_weights(vectors: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Return SIF's weight of each word, divided by its vector's length; 0 for a zero vector."""
    weights = SIF_SMOOTHING / (SIF_SMOOTHING + frequencies)
    lengths = lengths_of(vectors)
    return weights / np.where(lengths > 0, lengths, np.inf)


def without_component(pooled: np.ndarray, component: np.ndarray) -> np.ndarray:
    """Subtract from each row its projection on a unit vector."""
    # A matrix product could round a row differently in batches of different sizes.
    projections = (pooled * component).sum(axis=1, keepdims=True)
    return pooled - projections * component
