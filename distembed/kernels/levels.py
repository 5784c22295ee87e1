"""The level penalty of some sentences, and its gradient."""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.panels import PANEL
from distembed.kernels.simd import LINE, load, multiply_add, prefetch, store


@kernel
def add_level_terms(
    words: np.ndarray,
    offsets: np.ndarray,
    step_counts: np.ndarray,
    first_weights: np.ndarray,
    weights: np.ndarray,
    vectors: np.ndarray,
    products: np.ndarray,
    totals: np.ndarray,
    steps: np.ndarray,
) -> None:
    """`products += Dᵀ D vectors` and `totals += ` the column sums of `D`, which is never formed.

    `D` has `step_counts[s]` rows for the sentence `words[offsets[s] : offsets[s + 1]]`. The
    entries of its word at position `p` are `weights[first_weights[s] + p]`. The width of the
    vectors is a multiple of `PANEL`. `steps` is flat room for one sentence's rows of `D vectors`.
    """
    width = vectors.shape[1]
    for sentence in range(len(step_counts)):
        step_count = np.uint64(step_counts[sentence])
        first = np.uint64(offsets[sentence])
        length = np.uint64(offsets[sentence + 1]) - first
        first_row = np.uint64(first_weights[sentence])
        for position in range(length):
            word = np.int64(words[first + position])
            for line in range(0, width, LINE):
                prefetch(vectors, word * width + line)
            total = np.float32(0)
            for level in range(step_count):
                total += weights[first_row + position, level]
            totals[word] += total

        # Each step is a weighted mean of the sentence's vectors.
        steps[: np.int64(step_count) * width] = 0
        for position in range(length):
            start = np.int64(words[first + position]) * width
            for panel in range(0, width, PANEL):
                prefetch(products, start + panel)
                prefetch(products, start + panel + LINE)
                vector = load(vectors, start + panel, PANEL)
                for level in range(step_count):
                    target = np.int64(level) * width + panel
                    weight = weights[first_row + position, level]
                    store(steps, target, multiply_add(weight, vector, load(steps, target, PANEL)))

        # Each word gets the steps back, with the weights that it gave them.
        for position in range(length):
            start = np.int64(words[first + position]) * width
            for panel in range(0, width, PANEL):
                product = load(products, start + panel, PANEL)
                for level in range(step_count):
                    step = load(steps, np.int64(level) * width + panel, PANEL)
                    product = multiply_add(weights[first_row + position, level], step, product)
                store(products, start + panel, product)
