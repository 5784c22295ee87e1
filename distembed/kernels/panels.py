"""Dense blocks whose rows start on cache lines, which the sparse products read much faster."""

import numpy as np

# A panel is this many float32 columns, which a sparse product keeps in registers.
PANEL = 32
_CACHE_LINE_BYTES = 64


def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """Return float32 zeros that start on a cache line."""
    buffer = np.zeros(rows * columns + _CACHE_LINE_BYTES, np.float32)
    start = _bytes_to_next_line(buffer) // buffer.itemsize
    return buffer[start : start + rows * columns].reshape(rows, columns)


def aligned_bytes(size: int) -> np.ndarray:
    """Return unset bytes that start on a cache line."""
    buffer = np.empty(size + _CACHE_LINE_BYTES, np.uint8)
    start = _bytes_to_next_line(buffer)
    return buffer[start : start + size]


def whole_panels(columns: int) -> int:
    """Round a width up to a multiple of `PANEL`."""
    return (columns + PANEL - 1) // PANEL * PANEL


def as_panels(block: np.ndarray) -> np.ndarray:
    """Return the block as aligned float32, widened with zeros to whole panels."""
    rows, columns = block.shape
    # numba would compile each kernel a second time for a read-only array, so that is copied too.
    if columns % PANEL == 0 and _bytes_to_next_line(block) == 0 and block.flags.writeable:
        return np.ascontiguousarray(block, np.float32)
    widened = aligned_zeros(rows, whole_panels(columns))
    widened[:, :columns] = block
    return widened


def _bytes_to_next_line(array: np.ndarray) -> int:
    return -array.ctypes.data % _CACHE_LINE_BYTES
