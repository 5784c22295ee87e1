"""Summing the contexts in which each word is used."""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.simd import prefetch

# A word has a vector for each of these places in a context.
NEARBY = 0
JUST_BEFORE = 1
JUST_AFTER = 2
# Memory is prefetched this many positions ahead.
_LOOKAHEAD = 12
_CACHE_LINE_BYTES = 64


@kernel
def add_contexts(
    ids: np.ndarray,
    target_of: np.ndarray,
    context_of: np.ndarray,
    vectors: np.ndarray,
    reach: int,
    sums: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add each occurrence's context to its word's row of `sums`, and count it.

    A context adds up the words within `reach` tokens on the same line, and once more the two that
    stand next to the occurrence. It is scaled to unit length.

    Parameters
    ----------
    ids
        The tokens, as indices into `target_of` and `context_of`.
    target_of
        A row of `sums`, or one past the last for a word that is not compared.
    context_of
        A row of `vectors`, or -1 for a line end.
    vectors
        Shape (contexts + 1, 3, width), with zeros in the last row. These are integers, so a window
        that slides along the line gathers no rounding errors.
    """
    nothing = len(vectors) - 1
    width = vectors.shape[2]
    window = np.zeros(width, np.int32)
    context = np.zeros(width, np.float32)
    # The window holds the tokens from `first` up to `stop`.
    first = 0
    stop = 0
    for position in range(len(ids)):
        upcoming = ids[min(position + _LOOKAHEAD, len(ids) - 1)]
        for offset in range(0, 3 * width, _CACHE_LINE_BYTES // 2):
            prefetch(vectors, np.int64(context_of[upcoming]) * 3 * width + offset)
        for offset in range(0, width, _CACHE_LINE_BYTES // 4):
            prefetch(sums, np.int64(target_of[upcoming]) * width + offset)

        if context_of[ids[position]] < 0:
            window[:] = 0
            first = position + 1
            stop = position + 1
            continue

        while stop < len(ids) and stop <= position + reach and context_of[ids[stop]] >= 0:
            entering = np.uint64(context_of[ids[stop]])
            for axis in range(width):
                window[axis] += vectors[entering, NEARBY, axis]
            stop += 1
        if first < position - reach:
            leaving = np.uint64(context_of[ids[first]])
            for axis in range(width):
                window[axis] -= vectors[leaving, NEARBY, axis]
            first += 1

        target = np.uint64(target_of[ids[position]])
        if target == np.uint64(len(sums)):
            continue
        itself = np.uint64(context_of[ids[position]])
        left = np.uint64(context_of[ids[position - 1]] if position > first else nothing)
        right = np.uint64(context_of[ids[position + 1]] if position + 1 < stop else nothing)
        squared_length = np.int64(0)
        for axis in range(width):
            nearby = window[axis] - vectors[itself, NEARBY, axis]
            adjacent = vectors[left, JUST_BEFORE, axis] + vectors[right, JUST_AFTER, axis]
            value = np.int32(nearby + adjacent)
            context[axis] = np.float32(value)
            squared_length += np.int64(value) * np.int64(value)
        if squared_length > 0:
            scale = np.float32(1) / np.sqrt(np.float32(squared_length))
            for axis in range(width):
                sums[target, axis] += scale * context[axis]
            counts[target] += 1
