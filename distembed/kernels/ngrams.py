"""Hashing words' n-grams, and finding hashes in a table.

These do for a build what `model/subwords.py` does for a lookup, which loads no compiler.
"""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.spans import mix

_WORD_START = np.uint64(ord("<"))
_WORD_END = np.uint64(ord(">"))


@kernel
def hash_ngrams(
    letters: np.ndarray,
    lengths: np.ndarray,
    shortest: int,
    longest: int,
    seed: np.uint64,
    prime: np.uint64,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the FNV-1a hashes of the n-grams of each `<word>`, and their offsets.

    `letters` are the words' code points, end to end.
    """
    hashes = np.empty((len(letters) + 2 * len(lengths)) * (longest - shortest + 1), np.uint64)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    marked = np.empty(len(letters) + 2, np.uint64)
    marked[0] = _WORD_START
    count = 0
    start = 0
    for word, length in enumerate(lengths):
        for position in range(length):
            marked[position + 1] = letters[start + position]
        marked[length + 1] = _WORD_END
        start += length
        for first in range(length + 2):
            value = seed
            for size in range(1, min(longest, length + 2 - first) + 1):
                value = (value ^ marked[first + size - 1]) * prime
                if size >= shortest:
                    hashes[count] = value
                    count += 1
        offsets[word + 1] = count
    return hashes[:count], offsets


@kernel
def find_keys(
    table: np.ndarray, keys: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of those keys that are in the table, and the offsets of those.

    The keys come in groups, and those of group `k` are at `offsets[k]:offsets[k + 1]`.
    """
    one = np.uint64(1)
    size = 1
    while size <= 3 * len(table):
        size *= 2
    slot_mask = np.uint64(size - 1)
    slots = np.zeros(size, np.uint32)  # A slot has a row plus 1, and is probed linearly.
    for row in range(len(table)):
        slot = mix(table[row]) & slot_mask
        while slots[slot]:
            slot = (slot + one) & slot_mask
        slots[slot] = row + 1

    rows = np.empty(len(keys), np.int32)
    found_offsets = np.zeros(len(offsets), np.int32)
    count = 0
    for group in range(len(offsets) - 1):
        for key in keys[offsets[group] : offsets[group + 1]]:
            slot = mix(key) & slot_mask
            while slots[slot] and table[slots[slot] - one] != key:
                slot = (slot + one) & slot_mask
            rows[count] = slots[slot] - 1
            count += slots[slot] > 0
        found_offsets[group + 1] = count
    return rows[:count], found_offsets
