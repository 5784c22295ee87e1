"""Ranking rows or documents for many queries in one pass, for `search` and `evaluate` alike."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

# One matrix product takes at most this many rows, numbers in those rows, and queries.
_ROWS_AT_ONCE = 16_384
_NUMBERS_AT_ONCE = 1 << 22
_QUERIES_AT_ONCE = 256


class Hit(NamedTuple):
    """A row's number or a document's id, and its score for a query."""

    name: Any
    score: float


def rank(
    queries: np.ndarray, chunks: Iterable[np.ndarray], count: int, ids: Iterable[Any] | None = None
) -> list[list[Hit]]:
    """Return each query's `count` best hits by cosine. A zero vector matches nothing.

    Parameters
    ----------
    queries
        Unit or zero vectors; shape (queries, width).
    chunks
        The rows to rank, in arrays of shape (rows, width). Each is read once.
    ids
        An id for each row. With them the hits are distinct documents, and without them rows.
    """
    rankings = [_Ranking(count) for _ in queries]
    nonzero_queries = np.flatnonzero(queries.any(axis=1))
    for block in _blocks(chunks, ids):
        for start in range(0, len(nonzero_queries), _QUERIES_AT_ONCE):
            batch = nonzero_queries[start : start + _QUERIES_AT_ONCE]
            cosines = _cosines(queries[batch], block.vectors)
            for query, query_cosines in zip(batch, cosines, strict=True):
                rankings[query].add(query_cosines, block.names, block.keys)
    return [ranking.hits() for ranking in rankings]


def without_query(hits: Sequence[Hit], query_id: str) -> list[Hit]:
    """Drop the document with the query's id, as BEIR does: some sets draw queries from them."""
    return [hit for hit in hits if str(hit.name) != query_id]


def _cosines(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return shape (queries, rows), with minus infinity for a zero row.

    The sums are in double precision. In single precision they depend on the shape of the product,
    so equal rows would not tie, and a ranking would depend on the chunks and on the other queries.
    """
    rows = rows.astype(np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    cosines = queries.astype(np.float64) @ rows.T
    cosines /= np.where(lengths > 0, lengths, 1)
    cosines[:, lengths == 0] = -np.inf
    return cosines.astype(np.float32)


class _Block(NamedTuple):
    """The rows of one matrix product.

    A row's name is its number or its document's id. Its key is an integer that stands for the
    name, since NumPy compares integers much faster than objects.
    """

    vectors: np.ndarray
    names: np.ndarray
    keys: np.ndarray


def _blocks(chunks: Iterable[np.ndarray], ids: Iterable[Any] | None) -> Iterator[_Block]:
    remaining_ids = None if ids is None else iter(ids)
    first_row = 0
    for chunk in chunks:
        block_rows = min(_ROWS_AT_ONCE, _NUMBERS_AT_ONCE // chunk.shape[1])
        for start in range(0, len(chunk), block_rows):
            vectors = chunk[start : start + block_rows]
            if remaining_ids is None:
                names = np.arange(first_row, first_row + len(vectors))
                keys = names
            else:
                names = np.fromiter(islice(remaining_ids, len(vectors)), object)
                keys = np.array([hash(str(name)) for name in names], np.int64)
            yield _Block(vectors, names, keys)
            first_row += len(vectors)


class _Ranking:
    """One query's best documents so far, best first.

    Each document stands once, at its best row. Of two with equal cosines, the earlier wins.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self.cosines = np.empty(0, np.float32)
        self.names = np.empty(0, object)
        self.keys = np.empty(0, np.int64)

    def add(self, cosines: np.ndarray, names: np.ndarray, keys: np.ndarray) -> None:
        """Merge later rows in. Rows with the same key belong to one document."""
        candidates = self._candidates(cosines, keys)
        if not len(candidates):
            return
        cosines = np.concatenate([self.cosines, cosines[candidates]])
        names = np.concatenate([self.names, names[candidates]])
        keys = np.concatenate([self.keys, keys[candidates]])

        order = np.argsort(-cosines, kind="stable")
        # In this order, a document's first row is its best.
        _, first_positions = np.unique(keys[order], return_index=True)
        best = order[np.sort(first_positions)[: self.count]]

        self.cosines = cosines[best]
        self.names = names[best]
        self.keys = keys[best]

    def hits(self) -> list[Hit]:
        pairs = zip(self.names.tolist(), self.cosines.tolist(), strict=True)
        return [Hit(name, cosine) for name, cosine in pairs]

    def _candidates(self, cosines: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Return the indices of the rows that may enter the ranking."""
        is_full = len(self.cosines) == self.count
        to_beat = self.cosines[-1] if is_full else -np.inf
        better = np.flatnonzero(cosines > to_beat)
        if len(better) <= self.count:
            return better
        # Sorting is slow, and the best rows are enough if they are of enough documents.
        cutoff = np.partition(cosines[better], -self.count)[-self.count]
        best = better[cosines[better] >= cutoff]
        return best if len(np.unique(keys[best])) >= self.count else better
