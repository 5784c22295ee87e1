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
# A task holds this many blocks of the neighbours' vectors.
BLOCKS_PER_TASK = 8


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


class MovingStrip(NamedTuple):
    """Some words that move. Each member is delayed.

    Attributes
    ----------
    vectors, signatures
        Their vectors so far, and a random unit vector for each; shape (words, dim).
    shares
        How far each goes from its vector to its neighbours, from 0 to 1; shape (words,).
    fixed_links, moving_links
        `Links` to the words that stay, and to those of all the strips that move.
    """

    vectors: Delayed
    signatures: Delayed
    shares: Delayed
    fixed_links: Delayed
    moving_links: Delayed


def propagate(
    moving: Sequence[MovingStrip], strips: Strips, fixed: Sequence[Delayed], fixed_blocks: Strips
) -> list[Delayed]:
    """Return each strip's new unit vectors. `fixed` has the other words' unit vectors."""
    vectors, signatures, shares, fixed_links, moving_links = zip(*moving, strict=True)
    zeros = tasks("start-sums", np.zeros_like, zip(vectors))
    fixed_sums = add_neighbours(zeros, fixed_links, fixed, fixed_blocks)

    places = tasks("start-places", _between, zip(vectors, signatures, shares, strict=True))
    sums = []
    for _ in range(ROUNDS):
        sums.append(add_neighbours(fixed_sums, moving_links, places, strips))
        arguments = zip(vectors, signatures, sums[0], sums[-1], shares, strict=True)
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
    sums: Sequence[Delayed], links: Sequence[Delayed], blocks: Sequence[Delayed], edges: Strips
) -> list[Delayed]:
    """Return each strip's `sums + links @ blocks`, from a chain of tasks that take a few blocks."""
    for group in Strips.regular(len(blocks), BLOCKS_PER_TASK):
        spans = [edges[block] for block in range(group.start, group.stop)]
        arguments = [
            (*strip, list(blocks[group]), spans) for strip in zip(sums, links, strict=True)
        ]
        sums = tasks("sum-neighbours", _add_blocks, arguments)
    return list(sums)


def _add_blocks(
    sums: np.ndarray, links: Links, blocks: list[np.ndarray], spans: list[slice]
) -> np.ndarray:
    sums = sums.copy()
    for block, span in zip(blocks, spans, strict=True):
        edges = np.array([span.start, span.stop], np.int32)
        inside = slice(*np.searchsorted(links.columns, edges))
        columns = links.columns[inside] - np.int32(span.start)
        add_weighted_vectors(links.rows[inside], columns, links.weights[inside], block, sums)
    return sums
