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
from distembed.kernels.products import add_product, add_transposed_product, subtract_outer
from distembed.linalg.tall import Tall, add_up, loaded
from distembed.runtime.graphs import tasks, tree
from distembed.store.tiles import Band, Strips

CHUNK_ROWS = 1 << 14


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
        self.rows = columns.merged([0] * len(columns), 0, CHUNK_ROWS)

    def times(self, block: Tall, name: str) -> Tall:
        chunks, bands = list(block.chunks), zip(self._parts, self.bands, strict=True)
        shares = tasks(f"{name}-product", _product, [(*b, self._centring, chunks) for b in bands])
        return self._summed(name, shares, block.width)

    def enter(self, block: Tall) -> Tall:
        bands = zip(self._parts, self.bands, block.chunks, strict=True)
        arguments = [(part, span, self._centring, own) for part, span, own in bands]
        return self._summed("start", tasks("start-product", _entered, arguments), block.width)

    def project(self, block: Tall) -> list[Delayed]:
        arguments = [(part, self._centring, list(block.chunks)) for part in self._parts]
        return tasks("project", _projected, arguments)

    def _summed(self, name: str, shares: list[Delayed], width: int) -> Tall:
        total = tree(f"{name}-sum", add_up, shares)
        return Tall(
            tasks(f"{name}-chunk", _chunk, [(total, rows, width) for rows in self.rows]), width
        )


def _product(band: Band, span: slice, centring: Centring, chunks: Sequence[Any]) -> np.ndarray:
    """Return a band's share of `(X - mean)ᵀ M (X - mean) Z`."""
    masses = np.square(centring.roots[span])
    return _transposed_product(band, masses, centring.mean, _products(band, centring.mean, chunks))


def _entered(band: Band, span: slice, centring: Centring, values: np.ndarray) -> np.ndarray:
    strips = (as_panels(values[rows]) for rows in band.rows)
    return _transposed_product(band, centring.roots[span].copy(), centring.mean, strips)


def _projected(band: Band, centring: Centring, chunks: Sequence[Any]) -> np.ndarray:
    return np.concatenate(list(_products(band, centring.mean, chunks)))


def _products(band: Band, mean: np.ndarray, chunks: Sequence[Any]) -> Iterator[np.ndarray]:
    """Yield the strips of `(X - mean) Z`, widened to whole panels."""
    whole = [as_panels(loaded(chunk)) for chunk in chunks]
    cuts = Strips((0, *itertools.accumulate(map(len, whole))))
    parts = [whole[at][inside] for span in band.columns for at, inside in cuts.covering(span)]
    shift = sum(
        (mean[span] @ own).astype(np.float64) for span, own in zip(cuts, whole, strict=True)
    )
    for rows, tiles in band:
        product = aligned_zeros(rows.stop - rows.start, whole[0].shape[1])
        for tile, part in zip(tiles, parts, strict=True):
            add_product(*tile, part, product)
        product -= np.asarray(shift, np.float32)
        yield product


def _transposed_product(
    band: Band, weights: np.ndarray, mean: np.ndarray, strips: Iterable[np.ndarray]
) -> np.ndarray:
    """Return `(X - mean)ᵀ weights Y`, given the strips of `Y`."""
    total, sums = None, []
    for (rows, tiles), strip in zip(band, strips, strict=True):
        total = aligned_zeros(band.columns.size, strip.shape[1]) if total is None else total
        sums.append(weights[rows] @ strip)
        for tile, columns in zip(tiles, band.columns, strict=True):
            add_transposed_product(*tile, weights[rows], strip, total[columns])
    assert total is not None
    subtract_outer(total, mean, np.sum(sums, axis=0))
    return total


def _chunk(total: np.ndarray, rows: slice, width: int) -> np.ndarray:
    return np.ascontiguousarray(total[rows, :width])
