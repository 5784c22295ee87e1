"""Arrays arrive from another worker at any byte offset, where NumPy sums them in another order."""

from typing import Any

import numpy as np

_WALKED = (np.ndarray, list, tuple)


def realigned(value: Any, copies: dict[int, np.ndarray]) -> Any:
    """Return the value with its misaligned float arrays copied, in lists and tuples too.

    An array that occurs twice stays one, in `copies`: NumPy has its own routine for `a.T @ a`.
    """
    if isinstance(value, np.ndarray):
        if value.flags.aligned or value.dtype.kind != "f":
            return value
        if id(value) not in copies:
            copies[id(value)] = value.copy("K")
        return copies[id(value)]
    if isinstance(value, list | tuple) and any(isinstance(each, _WALKED) for each in value):
        items = [realigned(each, copies) for each in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            return getattr(value, "_make", type(value))(items)
    return value
