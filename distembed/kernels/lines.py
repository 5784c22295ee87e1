"""Loops over the lines of a token stream."""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.spans import mix


@kernel
def hash_lines(
    ids: np.ndarray, hashes: np.ndarray, line_ends: np.ndarray, state: np.ndarray
) -> np.ndarray:
    """Return two 64-bit hashes for each line that ends here; both are 0 for an empty line.

    `state` carries the hashes of an unfinished line from one call to the next.
    """
    lines = np.empty((len(ids), 2), np.uint64)
    count, first, second = 0, state[0], state[1]
    for token in ids:
        if line_ends[token]:
            lines[count, 0], lines[count, 1] = first, second
            count, first, second = count + 1, np.uint64(0), np.uint64(0)
        else:
            first = mix(first ^ hashes[token])
            second = mix(second + ~hashes[token])
    state[0], state[1] = first, second
    return lines[:count].copy()
