"""Looking up 64-bit keys in a table of distinct ones."""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.spans import mix


@kernel
def find_keys(
    table: np.ndarray, keys: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of those keys that are in the table, and the offsets of those.

    The keys come in groups, and those of group `k` are at `offsets[k]:offsets[k + 1]`. This does
    for a build what `table_rows` in `model/subwords.py` does without a compiler.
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
