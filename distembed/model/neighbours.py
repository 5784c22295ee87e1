"""Cosines and nearest neighbours."""

from collections.abc import Iterable

import numpy as np

from distembed.errors import InputError

_TINY = np.finfo(np.float32).tiny


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale a vector, or each row, to length 1. Zero stays zero."""
    vectors = np.asarray(vectors, np.float32)
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return vectors / np.maximum(lengths, _TINY)


def nearest(
    vectors: np.ndarray,
    lengths: np.ndarray,
    query: np.ndarray,
    count: int,
    excluded: Iterable[int | None] = (),
) -> list[tuple[int, float]]:
    """Return the rows with the largest cosines to the query, and those cosines.

    A zero vector has no direction, so it finds nothing and is never found.
    """
    if query.shape != vectors.shape[1:]:
        raise InputError(f"The query has shape {query.shape}. Give {vectors.shape[1]} numbers.")
    if not query.any():
        return []
    cosines = vectors @ unit(query) / np.maximum(lengths, _TINY)
    cosines[lengths == 0] = -np.inf
    cosines[[row for row in excluded if row is not None]] = -np.inf
    best = np.argpartition(-cosines, min(count, len(cosines)) - 1)[:count]
    best = best[np.lexsort((best, -cosines[best]))]
    return [(row, float(cosines[row])) for row in best.tolist() if np.isfinite(cosines[row])]
