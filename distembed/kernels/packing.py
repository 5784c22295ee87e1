"""Rows of floats in half the room, which take one shift to read.

The later columns keep their leading 16 bits, and lie in the low bits of the earlier ones. Those
are read as they are, and were rounded to allow for it. Both keep eight significant bits.
"""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.panels import aligned_zeros
from distembed.kernels.simd import LINE

_HALF, _LOW, _SIGN = np.uint32(0x8000), np.uint32(0xFFFF), np.uint32(1 << 31)
_SMALLEST = np.float32(2**-40).view(np.uint32)  # Subnormal numbers are slow to multiply.


def packed_width(width: int) -> int:
    return -(-width // (2 * LINE)) * LINE


def pack(table: np.ndarray) -> np.ndarray:
    """Return the packed rows, and round `table` to what `with_low_halves` makes of them."""
    packed = aligned_zeros(len(table), packed_width(table.shape[1]))
    _pack(table.view(np.uint32), packed.view(np.uint32))
    return packed


@kernel
def _pack(table: np.ndarray, packed: np.ndarray) -> None:
    for row in range(len(table)):
        bits, early, late = packed[row], table[row], table[row, packed.shape[1] :]
        for at in range(len(late)):
            bits[at] = (late[at] + _HALF) >> 16
            late[at] = bits[at] << 16
        for at in range(len(bits)):
            size = max(early[at] & ~_SIGN, _SMALLEST) + _HALF - bits[at]
            early[at] = bits[at] = early[at] & _SIGN | size & ~_LOW | bits[at]
