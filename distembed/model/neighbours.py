"""Cosines and nearest neighbours."""

from __future__ import annotations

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


_SCORES_AT_ONCE = 1 << 22


def best_rows(
    queries: np.ndarray, chunks: Iterable[np.ndarray], count: int
) -> list[list[tuple[int, float]]]:
    """Return each unit query's nearest rows with their cosines. A zero vector matches nothing."""
    rows, cosines = np.empty((len(queries), 0), np.int64), np.empty((len(queries), 0), np.float32)
    first = 0
    for chunk in chunks:
        lengths = np.sqrt(np.einsum("ij,ij->i", chunk, chunk))
        step, found = max(1, _SCORES_AT_ONCE // len(chunk)), []
        for start in range(0, len(queries), step):
            scores = queries[start : start + step] @ chunk.T / np.where(lengths > 0, lengths, 1)
            scores[:, lengths == 0] = -np.inf
            best = top_columns(scores, count)
            found.append((first + best, np.take_along_axis(scores, best, 1)))
        rows = np.hstack([rows, np.vstack([own for own, _ in found])])
        cosines = np.hstack([cosines, np.vstack([own for _, own in found])])
        order = np.lexsort((rows, -cosines))[:, :count]
        rows, cosines = np.take_along_axis(rows, order, 1), np.take_along_axis(cosines, order, 1)
        first += len(chunk)
    cosines[~queries.any(axis=1)] = -np.inf
    return [
        [pair for pair in zip(*own, strict=True) if pair[1] > -np.inf]
        for own in zip(rows.tolist(), cosines.tolist(), strict=True)
    ]


def top_columns(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the columns of each row's largest scores, in no order."""
    count = min(count, scores.shape[1])
    return np.argpartition(scores, -count, axis=1)[:, -count:]
