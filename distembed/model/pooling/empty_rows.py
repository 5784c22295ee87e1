"""Sentences without a known word, which get zero vectors."""

import warnings

import numpy as np

from distembed.errors import EmptySentenceWarning


def zero_rows(vectors: np.ndarray) -> int:
    """Count the rows that are all zero."""
    candidates = vectors[vectors[:, 0] == 0]  # One column rules out most rows.
    return int(np.count_nonzero(~candidates.any(axis=1)))


def warn_of_empty(empty: int, total: int) -> None:
    """Warn if any sentences got zero vectors. Call this from the function that the user called."""
    if empty:
        message = f"{empty:,} of {total:,} sentences have no known word, and got zero vectors."
        warnings.warn(message, EmptySentenceWarning, stacklevel=3)
