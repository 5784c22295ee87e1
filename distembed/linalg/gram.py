"""The Gram matrix `A = X Xᵀ` of sparse rows, solved on its narrow side.

`Xᵀ M X` has the eigenvalues of `M^½ A M^½`, and is only as large as `X` is wide. Centring `A` is
subtracting the mean from every row of `X`, which a rank-one correction does without filling it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.kernels.panels import aligned_zeros, as_panels
from distembed.kernels.sparse import add_product, add_transposed_product
from distembed.linalg.tall import Tall, add_up, loaded
from distembed.runtime.graphs import task, tasks, tree
from distembed.store.tiles import SparseBlock, Strips


class Centring(NamedTuple):
    """The roots of the rows' masses, and the row to subtract from all."""

    roots: np.ndarray
    mean: np.ndarray


class GramOperator:
    """A product is one task for each of `X`'s bands, and one tree sum.

    `parts` are the delayed bands, with tiles cut at `columns`, and `centring` is delayed too.
    """

    power = 0.5

    def __init__(
        self, parts: list[Delayed], bands: Strips, columns: Strips, centring: Delayed
    ) -> None:
        self._parts, self.bands, self._centring = parts, bands, centring
        self.rows = columns.coarse()

    def times(self, block: Tall, name: str) -> Tall:
        chunks, bands = list(block.chunks), zip(self._parts, self.bands, strict=True)
        shift = self._shift(name, block)
        arguments = [(*band, self._centring, chunks, shift) for band in bands]
        return self._summed(name, tasks(f"{name}-product", _product, arguments), block.width)

    def enter(self, block: Tall) -> Tall:
        bands = zip(self._parts, self.bands, block.chunks, strict=True)
        arguments = [(part, span, self._centring, own) for part, span, own in bands]
        return self._summed("start", tasks("start-product", _entered, arguments), block.width)

    def project(self, block: Tall) -> list[Delayed]:
        shift = self._shift("project", block)
        return tasks("project", _projected, [(p, list(block.chunks), shift) for p in self._parts])

    def project_origin(self, block: Tall) -> Delayed:
        return task("project-origin", np.negative, self._shift("project", block))

    def _shift(self, name: str, block: Tall) -> Delayed:
        return task(f"{name}-shift", _shift, self._centring, list(block.chunks), self.rows)

    def _summed(self, name: str, shares: list[Delayed], width: int) -> Tall:
        total = tree(f"{name}-sum", add_up, shares)
        arguments = [(total, self._centring, rows, width) for rows in self.rows]
        return Tall(tasks(f"{name}-chunk", _chunk, arguments), width)


def _shift(centring: Centring, chunks: Sequence[Any], cuts: Strips) -> np.ndarray:
    """Return `mean Z`."""
    parts = [centring.mean[span] @ loaded(own) for span, own in zip(cuts, chunks, strict=True)]
    return np.stack(parts).sum(axis=0)


def _product(
    band: SparseBlock, span: slice, centring: Centring, chunks: Sequence[Any], shift: np.ndarray
) -> np.ndarray:
    """Return a band's share of `Xᵀ M (X - mean) Z`."""
    masses = np.square(centring.roots[span])
    return _transposed_product(band, masses, _products(band, chunks, shift))


def _entered(band: SparseBlock, span: slice, centring: Centring, values: np.ndarray) -> np.ndarray:
    strips = (as_panels(values[rows]) for rows in band.rows)
    return _transposed_product(band, centring.roots[span].copy(), strips)


def _projected(band: SparseBlock, chunks: Sequence[Any], shift: np.ndarray) -> np.ndarray:
    return np.concatenate(list(_products(band, chunks, shift)))


def _products(band: SparseBlock, chunks: Sequence[Any], shift: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the strips of `(X - mean) Z`, widened to whole panels."""
    whole = [as_panels(loaded(chunk)) for chunk in chunks]
    cuts = Strips((0, *itertools.accumulate(map(len, whole))))
    parts = [whole[at][inside] for span in band.columns for at, inside in cuts.covering(span)]
    for rows, tiles in band:
        product = aligned_zeros(rows.stop - rows.start, whole[0].shape[1])
        for tile, part in zip(tiles, parts, strict=True):
            add_product(*tile, part, product)
        product[:, : len(shift)] -= shift
        yield product


def _transposed_product(
    band: SparseBlock, weights: np.ndarray, strips: Iterable[np.ndarray]
) -> np.ndarray:
    """Return `Xᵀ weights Y`, given the strips of `Y`. A last row has the sums of `weights Y`."""
    total = None
    for (rows, tiles), strip in zip(band, strips, strict=True):
        total = aligned_zeros(band.columns.size + 1, strip.shape[1]) if total is None else total
        total[-1] += weights[rows] @ strip
        for tile, columns in zip(tiles, band.columns, strict=True):
            add_transposed_product(*tile, weights[rows], strip, total[columns])
    assert total is not None
    return total


def _chunk(total: np.ndarray, centring: Centring, rows: slice, width: int) -> np.ndarray:
    return total[rows, :width] - np.outer(centring.mean[rows], total[-1, :width])
