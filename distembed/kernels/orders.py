"""Putting words in the vocabulary's order: by falling count, and then by their bytes."""

import numpy as np

from distembed.kernels.jit import inlined, kernel


@inlined
def _comes_after(
    letters: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    counts: np.ndarray,
    first: int,
    second: int,
) -> bool:
    """The order of UTF-8's bytes is that of the code points."""
    if counts[first] != counts[second]:
        return counts[first] < counts[second]
    for offset in range(min(lengths[first], lengths[second])):
        first_byte = letters[starts[first] + offset]
        second_byte = letters[starts[second] + offset]
        if first_byte != second_byte:
            return first_byte > second_byte
    return lengths[first] > lengths[second]


@kernel
def merge_order(
    letters: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    counts: np.ndarray,
    edges: np.ndarray,
) -> np.ndarray:
    """Return the indices that sort the words, given the `edges` of runs that are sorted already.

    This is a merge sort. Each round joins the runs in pairs.
    """
    order = np.arange(len(counts))
    merged = np.empty(len(counts), np.int64)
    runs = len(edges) - 1
    step = 1
    while step < runs:
        for run in range(0, runs, 2 * step):
            left = edges[run]
            middle = edges[min(run + step, runs)]
            right = middle
            stop = edges[min(run + 2 * step, runs)]
            for place in range(edges[run], stop):
                takes_right = left == middle or (
                    right < stop
                    and _comes_after(letters, starts, lengths, counts, order[left], order[right])
                )
                if takes_right:
                    merged[place] = order[right]
                    right += 1
                else:
                    merged[place] = order[left]
                    left += 1
        order, merged = merged, order
        step *= 2
    return order
