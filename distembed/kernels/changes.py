"""What it takes to bring earlier counts up to date, in the entries of `pairs`."""

import numpy as np

from distembed.kernels.jit import kernel


@kernel
def within_reach(
    places: np.ndarray, stream: np.ndarray, ends_line: np.ndarray, kept: np.ndarray, reach: int
) -> np.ndarray:
    """Mark the `places`, and on each side all up to the `reach`-th kept token or the line's end."""
    marks = np.zeros(len(stream), np.bool_)
    for place in places:
        marks[place] = True
        for step in (-1, 1):
            at, left = place, reach
            while left and not ends_line[stream[at]]:
                at += step
                marks[at] = True
                left -= kept[at]
    return marks


@kernel
def carry_rows(
    counts: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    columns: np.ndarray,
    column_bits: int,
    ends: np.ndarray,
    entries: np.ndarray,
) -> None:
    """Put each row of a tile where that row's entries end so far, under its new `columns`.

    A negative column is left out. If `entries` is empty, only `ends` moves.
    """
    one, shift, writes = np.uint64(1), np.uint64(column_bits), len(entries) > 0
    largest = np.uint64(0xFFFFFFFF) >> shift
    for row in range(len(indptr) - 1):
        end = np.uint64(ends[row])
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column, count = columns[indices[at]], np.uint64(counts[at])
            if column < 0:
                continue
            while count > largest:
                if writes:
                    entries[end] = largest << shift | np.uint64(column)
                end, count = end + one, count - largest
            if writes:
                entries[end] = count << shift | np.uint64(column)
            end += one
        ends[row] = end
