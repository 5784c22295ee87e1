"""Turning one set of vectors onto another."""

import numpy as np


def rotation_onto(start: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Return the orthogonal map that takes each row of `start` nearest to that of `goal`."""
    left, _, right = np.linalg.svd(start.T.astype(np.float64) @ goal, full_matrices=False)
    return (left @ right).astype(np.float32)
