"""Cosines and nearest neighbours, on plain arrays.

A zero vector has no direction, so it finds nothing and is never found.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from distembed.errors import InputError

# Dividing by this in the place of a length of 0 leaves a zero vector as it is.
_TINY = np.finfo(np.float32).tiny
# `best_rows` holds about this many cosines at a time, which is 16 MB.
_COSINES_AT_ONCE = 1 << 22


def lengths_of(rows: np.ndarray) -> np.ndarray:
    """Return each row's Euclidean length. Unlike `np.linalg.norm`, this makes no squared copy."""
    return np.sqrt(np.einsum("...i,...i->...", rows, rows))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale a vector, or each row, to length 1, in float32. Zero stays zero."""
    vectors = np.asarray(vectors, np.float32)
    return vectors / np.maximum(lengths_of(vectors)[..., None], _TINY)


def scale_to_unit(rows: np.ndarray) -> None:
    """Do what `unit` does in place, for rows that are too wide to copy."""
    rows /= np.maximum(lengths_of(rows)[:, None], _TINY)


def nearest(
    vectors: np.ndarray,
    lengths: np.ndarray,
    query: np.ndarray,
    count: int,
    excluded: Iterable[int | None] = (),
) -> list[tuple[int, float]]:
    """Return the `count` rows with the largest cosines to one query, and those cosines.

    `vectors` has shape (rows, dim), `lengths` holds their lengths, and `query` has shape (dim,).
    The best row comes first. The rows in `excluded` are never returned.
    """
    if query.shape != vectors.shape[1:]:
        raise InputError(f"The query has shape {query.shape}. Give {vectors.shape[1]} numbers.")
    if not query.any():
        return []
    cosines = vectors @ unit(query) / np.maximum(lengths, _TINY)
    cosines[lengths == 0] = -np.inf
    cosines[[row for row in excluded if row is not None]] = -np.inf
    best = np.argpartition(-cosines, min(count, len(cosines)) - 1)[:count]
    best = best[np.lexsort((best, -cosines[best]))]  # By falling cosine, and then by row.
    return [(row, float(cosines[row])) for row in best.tolist() if np.isfinite(cosines[row])]


def best_rows(
    queries: np.ndarray, chunks: Iterable[np.ndarray], count: int
) -> list[list[tuple[int, float]]]:
    """Return the `count` nearest rows to each of many queries, with their cosines, best first.

    `queries` are unit vectors, of shape (queries, dim). `chunks` are consecutive runs of a matrix's
    rows, and only one of them is held at a time.
    """
    rows = np.empty((len(queries), 0), np.int64)
    cosines = np.empty((len(queries), 0), np.float32)
    first_row = 0
    for chunk in chunks:
        chunk_rows, chunk_cosines = _best_in_chunk(queries, chunk, count)
        # Merge the chunk's best with the best so far: by falling cosine, and then by row.
        rows = np.hstack([rows, first_row + chunk_rows])
        cosines = np.hstack([cosines, chunk_cosines])
        kept = np.lexsort((rows, -cosines))[:, :count]
        rows = np.take_along_axis(rows, kept, axis=1)
        cosines = np.take_along_axis(cosines, kept, axis=1)
        first_row += len(chunk)
    cosines[~queries.any(axis=1)] = -np.inf

    answers = []
    for query_rows, query_cosines in zip(rows.tolist(), cosines.tolist(), strict=True):
        pairs = zip(query_rows, query_cosines, strict=True)
        answers.append([(row, cosine) for row, cosine in pairs if cosine > -np.inf])
    return answers


def _best_in_chunk(
    queries: np.ndarray, chunk: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's best rows of a chunk, in no order, and their cosines."""
    count = min(count, len(chunk))
    lengths = lengths_of(chunk)
    divisors = np.where(lengths > 0, lengths, 1)
    batch_size = max(1, _COSINES_AT_ONCE // len(chunk))
    rows = []
    cosines = []
    for start in range(0, len(queries), batch_size):
        all_cosines = queries[start : start + batch_size] @ chunk.T / divisors
        all_cosines[:, lengths == 0] = -np.inf
        best = np.argpartition(all_cosines, -count, axis=1)[:, -count:]
        # A copy, since a view would keep a number for every cosine of the batch alive.
        rows.append(best.copy())
        cosines.append(np.take_along_axis(all_cosines, best, axis=1))
    return np.vstack(rows), np.vstack(cosines)
