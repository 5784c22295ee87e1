"""The best few of many rows for each of many queries, in one pass."""

from collections.abc import Iterable

import numpy as np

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
