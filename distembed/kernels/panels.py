"""Dense blocks whose rows start on cache lines, which the sparse products read much faster."""

import numpy as np

PANEL = 32
_LINE_BYTES = 64


def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """Return float32 zeros that start on a cache line."""
    room = np.zeros(rows * columns + _LINE_BYTES, np.float32)
    skip = -room.ctypes.data % _LINE_BYTES // room.itemsize
    return room[skip : skip + rows * columns].reshape(rows, columns)


def aligned_bytes(size: int) -> np.ndarray:
    """Return unset bytes that start on a cache line."""
    room = np.empty(size + _LINE_BYTES, np.uint8)
    skip = -room.ctypes.data % _LINE_BYTES
    return room[skip : skip + size]


def whole_panels(columns: int) -> int:
    """Round a width up to a multiple of `PANEL`."""
    return -(-columns // PANEL) * PANEL


def as_panels(block: np.ndarray) -> np.ndarray:
    """Return the block as aligned float32, widened with zeros to whole panels."""
    if (
        block.shape[1] % PANEL == 0
        and block.ctypes.data % _LINE_BYTES == 0
        and block.flags.writeable
    ):
        return np.ascontiguousarray(block, np.float32)
    wide = aligned_zeros(len(block), whole_panels(block.shape[1]))
    wide[:, : block.shape[1]] = block
    return wide
