"""The mean of the word vectors."""

import numpy as np

from distembed.model.sentence_batch import Sentences


def mean(sentences: Sentences) -> np.ndarray:
    return sentences.weighted_sums(equal_weights(sentences))


def equal_weights(sentences: Sentences) -> np.ndarray:
    return np.repeat(1 / np.maximum(sentences.lengths, 1), sentences.lengths)
