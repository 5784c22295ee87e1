"""Copying arrays that arrive misaligned.

An array that comes over the network may start at any byte of its message. NumPy adds up a
misaligned array by another routine, so the last bits of a result would depend on which worker
made its input.
"""

from typing import Any

import numpy as np

# The types of value that may be, or hold, an array.
_SEARCHED_TYPES = (np.ndarray, list, tuple)


def realigned(value: Any, copies: dict[int, np.ndarray]) -> Any:
    """Return the value with its misaligned float arrays copied, within lists and tuples too.

    `copies` collects the copies by the id of their originals. An array that occurs twice must stay
    one array, because NumPy has a routine of its own for `a.T @ a`.
    """
    if isinstance(value, np.ndarray):
        return _aligned_array(value, copies)
    if not isinstance(value, list | tuple):
        return value
    if not any(isinstance(item, _SEARCHED_TYPES) for item in value):
        return value

    items = [realigned(item, copies) for item in value]
    if all(new is old for new, old in zip(items, value, strict=True)):
        return value
    if hasattr(value, "_make"):  # A named tuple.
        return value._make(items)
    return type(value)(items)


def _aligned_array(array: np.ndarray, copies: dict[int, np.ndarray]) -> np.ndarray:
    if array.flags.aligned or array.dtype.kind != "f":
        return array
    if id(array) not in copies:
        copies[id(array)] = array.copy(order="K")
    return copies[id(array)]
