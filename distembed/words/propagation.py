"""Moving some words to the weighted mean of their neighbours, in a few rounds.

Most neighbours are fixed. One that moves too stands for itself at first, as a random vector, and
in later rounds for its own neighbours. So words that share neighbours come together, and others
stay apart, even where none of them had a useful vector.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.kernels.sparse import add_weighted_vectors
from distembed.model.neighbours import unit
from distembed.runtime.graphs import tasks
from distembed.store.tiles import Strips

ROUNDS = 3
# The latest round counts this many times as much as the first.
LATEST_WEIGHT = 2.0
# A little of a word's own random vector stays, so that no two words get the very same place.
SIGNATURE_WEIGHT = 0.4


class Links(NamedTuple):
    """The weights of a strip's neighbours: a sparse matrix, whose entries are in column order."""

    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, matrix: Any) -> Links:
        entries = matrix.tocsc().tocoo()
        rows, columns = (axis.astype(np.int32) for axis in entries.coords)
        return cls(rows, columns, entries.data.astype(np.float32))


class VectorChunks(NamedTuple):
    """Delayed chunks of unit vectors, the rows that each has, and how many a task may hold."""

    chunks: Sequence[Delayed]
    spans: Strips
    per_task: int


class MovingWords(NamedTuple):
    """The words that move, cut into `strips`. Each other member has a delayed value for each.

    Attributes
    ----------
    vectors, signatures
        Their vectors so far, and a random unit vector for each; shape (words, dim).
    shares
        How far each goes from its vector to its neighbours, from 0 to 1; shape (words,).
    fixed_links, moving_links
        `Links` to the words that stay, and to all those that move.
    """

    strips: Strips
    vectors: Sequence[Delayed]
    signatures: Sequence[Delayed]
    shares: Sequence[Delayed]
    fixed_links: Sequence[Delayed]
    moving_links: Sequence[Delayed]


def propagate(moving: MovingWords, fixed: VectorChunks) -> list[Delayed]:
    """Return each strip's new unit vectors. `fixed` has those of the words that stay."""
    zeros = tasks("start-sums", np.zeros_like, zip(moving.vectors))
    fixed_sums = add_neighbours(zeros, moving.fixed_links, fixed)

    starts = zip(moving.vectors, moving.signatures, moving.shares, strict=True)
    places = tasks("start-places", _between, starts)
    sums_by_round = []
    for _ in range(ROUNDS):
        neighbours = VectorChunks(places, moving.strips, fixed.per_task)
        sums = add_neighbours(fixed_sums, moving.moving_links, neighbours)
        sums_by_round.append(sums)
        arguments = zip(
            moving.vectors, moving.signatures, sums_by_round[0], sums, moving.shares, strict=True
        )
        places = tasks("place-words", _place, arguments)
    return places


def _place(
    vectors: np.ndarray,
    signatures: np.ndarray,
    first_sums: np.ndarray,
    latest_sums: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """The first round always stays in, or a connected group would shrink to one point."""
    goals = unit(first_sums) + np.float32(LATEST_WEIGHT) * unit(latest_sums)
    goals += np.float32(SIGNATURE_WEIGHT) * signatures
    return _between(vectors, goals, shares)


def _between(starts: np.ndarray, goals: np.ndarray, shares: np.ndarray) -> np.ndarray:
    shares = shares[:, None]
    return unit((1 - shares) * unit(starts) + shares * unit(goals))


def add_neighbours(
    sums: Sequence[Delayed], links: Sequence[Delayed], vectors: VectorChunks
) -> list[Delayed]:
    """Return each strip's `sums + links @ vectors`, from a chain of tasks.

    The terms are added one by one in the columns' order, so the chain's length changes no bit.
    """
    for group in Strips.regular(len(vectors.chunks), vectors.per_task):
        chunks = list(vectors.chunks[group])
        spans = [vectors.spans[chunk] for chunk in range(group.start, group.stop)]
        arguments = [(*strip, chunks, spans) for strip in zip(sums, links, strict=True)]
        sums = tasks("sum-neighbours", _add_chunks, arguments)
    return list(sums)


def _add_chunks(
    sums: np.ndarray, links: Links, chunks: list[np.ndarray], spans: list[slice]
) -> np.ndarray:
    sums = sums.copy()
    for chunk, span in zip(chunks, spans, strict=True):
        edges = np.array([span.start, span.stop], np.int32)
        inside = slice(*np.searchsorted(links.columns, edges))
        columns = links.columns[inside] - np.int32(span.start)
        add_weighted_vectors(links.rows[inside], columns, links.weights[inside], chunk, sums)
    return sums
