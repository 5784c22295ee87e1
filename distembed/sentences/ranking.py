"""Ranking rows or documents for many queries in one pass, for `search` and `evaluate` alike."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

_ROWS_AT_ONCE = 16_384
_NUMBERS_AT_ONCE = 1 << 22
_QUERIES_AT_ONCE = 256


class Hit(NamedTuple):
    """A row's number or a document's id, and its score for a query."""

    name: Any
    score: float


class _BestSoFar:
    """One query's best documents. Each stands once, at its best row; of equals the first wins."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.cosines = np.empty(0, np.float32)
        self.names = np.empty(0, object)
        self.keys = np.empty(0, np.int64)

    def add(self, cosines: np.ndarray, names: np.ndarray, keys: np.ndarray) -> None:
        """Merge later rows in. Rows with the same key belong to one document."""
        is_full = len(self.cosines) == self.count
        better = np.flatnonzero(cosines > (self.cosines[-1] if is_full else -np.inf))
        if not len(better):
            return
        if len(better) > self.count:
            # Sorting is slow, and the best rows are enough if they are of enough documents.
            least = np.partition(cosines[better], -self.count)[-self.count]
            best = better[cosines[better] >= least]
            if len(np.unique(keys[best])) >= self.count:
                better = best
        cosines = np.concatenate([self.cosines, cosines[better]])
        names = np.concatenate([self.names, names[better]])
        keys = np.concatenate([self.keys, keys[better]])
        order = np.argsort(-cosines, kind="stable")
        _, first_of_each = np.unique(keys[order], return_index=True)
        kept = order[np.sort(first_of_each)[: self.count]]
        self.cosines = cosines[kept]
        self.names = names[kept]
        self.keys = keys[kept]

    def hits(self) -> list[Hit]:
        return list(map(Hit, self.names.tolist(), self.cosines.tolist()))


def rank(
    queries: np.ndarray,
    chunks: Iterable[np.ndarray],
    count: int,
    ids: Iterable[Any] | None = None,
) -> list[list[Hit]]:
    """Return each unit query's `count` best hits. A zero vector matches nothing.

    With `ids`, one for each row, the hits are distinct documents. Without, they are rows.
    """
    best = [_BestSoFar(count) for _ in queries]
    asked = np.flatnonzero(queries.any(axis=1))
    for block, names, keys in _blocks(chunks, ids):
        for start in range(0, len(asked), _QUERIES_AT_ONCE):
            batch = asked[start : start + _QUERIES_AT_ONCE]
            for query, cosines in zip(batch, _cosines(queries[batch], block), strict=True):
                best[query].add(cosines, names, keys)
    return [query_best.hits() for query_best in best]


def without_query(hits: Sequence[Hit], query_id: str) -> list[Hit]:
    """Drop the document with the query's id, as BEIR does: some sets draw queries from them."""
    return [hit for hit in hits if str(hit.name) != query_id]


def _blocks(
    chunks: Iterable[np.ndarray], ids: Iterable[Any] | None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield some rows at a time, with their names and a number that stands for each name."""
    remaining_ids = None if ids is None else iter(ids)
    first = 0
    for chunk in chunks:
        step = min(_ROWS_AT_ONCE, _NUMBERS_AT_ONCE // chunk.shape[1])
        for start in range(0, len(chunk), step):
            block = chunk[start : start + step]
            if remaining_ids is None:
                keys = np.arange(first, first + len(block))
                names = keys
            else:
                names = np.fromiter(islice(remaining_ids, len(block)), object)
                keys = np.array([hash(str(name)) for name in names], np.int64)
            yield block, names, keys
            first += len(block)


def _cosines(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return shape (queries, rows), with minus infinity for a zero row.

    Sums in single precision depend on the shape of the product, so equal rows would not tie, and
    a ranking would depend on the chunks and on the other queries.
    """
    rows = rows.astype(np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    products = queries.astype(np.float64) @ rows.T
    products /= np.where(lengths > 0, lengths, 1)
    products[:, lengths == 0] = -np.inf
    return products.astype(np.float32)
