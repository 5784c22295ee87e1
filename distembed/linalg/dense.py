"""A dense symmetric matrix `A` in square chunks."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.linalg.tall import Tall, add_up, loaded
from distembed.runtime.graphs import tasks, tree
from distembed.store.tiles import Strips


class DenseOperator:
    """A product is one task for each chunk, and a tree sum along each row of them.

    `parts` are the delayed chunks, row by row, and `roots` those of the masses. `origin` is what
    centring makes of a row of zeros.
    """

    power = 1.0

    def __init__(self, parts: list[Delayed], rows: Strips, roots: Delayed, origin: Delayed) -> None:
        self._origin = origin
        self._parts, self._roots = parts, roots
        self.rows = self.bands = rows

    def times(self, block: Tall, name: str) -> Tall:
        return Tall(self._scaled(name, self._products(name, block)), block.width)

    def enter(self, block: Tall) -> Tall:
        return block

    def project(self, block: Tall) -> list[Delayed]:
        return self._products("project", block)

    def project_origin(self, block: Tall) -> Delayed:
        scaled = self._scaled("project", block.chunks)
        arguments = [(self._origin, *pair) for pair in zip(self.rows, scaled, strict=True)]
        return tree("project-origin", add_up, tasks("project-origin", _row_product, arguments))

    def _products(self, name: str, block: Tall) -> list[Delayed]:
        """Return the chunks of `A M^½ block`."""
        scaled, count = self._scaled(name, block.chunks), len(self.rows)
        shares = tasks(f"{name}-product", np.matmul, zip(self._parts, itertools.cycle(scaled)))
        rows = (shares[start : start + count] for start in range(0, len(shares), count))
        return [tree(f"{name}-sum", add_up, row, fan_in=16) for row in rows]

    def _scaled(self, name: str, chunks: Sequence[Any]) -> list[Delayed]:
        pairs = zip(chunks, self.rows, strict=True)
        return tasks(f"{name}-scale", _scaled, [(*pair, self._roots) for pair in pairs])


def _scaled(chunk: Any, rows: slice, roots: np.ndarray) -> np.ndarray:
    return roots[rows, None] * loaded(chunk)


def _row_product(row: np.ndarray, columns: slice, chunk: np.ndarray) -> np.ndarray:
    return row[columns] @ chunk
