"""The implicit route: `A Q = X (Xᵀ Q)` over sparse tiles, centred by a rank-one correction."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from distembed.kernels.panels import aligned_zeros, as_panels, whole_panels
from distembed.kernels.products import add_product, add_transposed_product
from distembed.linalg.tall import MOST_TASKS, StripOf, Tall, Workbench
from distembed.model.weighted_rows import WeightedRows
from distembed.store.tiles import Strips

_FEW_STRIPS = 24


@dataclass(frozen=True)
class ImplicitOperator:
    """Centring `X Xᵀ` is subtracting the mean row from every row of `X`, which stays sparse."""

    rows: WeightedRows
    centred: bool

    @property
    def strips(self) -> Strips:
        return self.rows.counts.rows

    @contextmanager
    def times(self, bench: Workbench, block: Tall, symmetric: bool = True) -> Iterator[StripOf]:
        by_context = bench.new(whole_panels(block.width))
        bands, groups = self._grid()
        # With one band, its product is the whole. Otherwise the bands' products are added up.
        apart = bench.new(by_context.width)
        shares = [replace(apart, name=f"{apart.name}/{at}") for at in range(len(bands))]
        shares = [by_context] if len(bands) == 1 else shares
        tasks = [(*band, group) for band in zip(bands, shares, strict=True) for group in groups]
        shift = sum(bench.work.map(partial(self._context_strips, block), tasks))
        if len(bands) > 1:
            bench.work.map(partial(_add_up, shares, by_context), range(groups[-1].stop))
            bench.discard(apart)
        yield partial(
            self._word_strip, by_context, np.asarray(shift, np.float32), block.width, symmetric
        )
        bench.discard(by_context)

    def _grid(self) -> tuple[list[range], list[range]]:
        """Cut the product by `Xᵀ` into bands of rows and groups of columns.

        Each group reads the whole block, and each band writes a whole product. A large matrix is
        cut so that the two cost alike.
        """
        rows, columns = self.strips, self.rows.counts.columns
        if len(rows) <= _FEW_STRIPS:
            return rows.bands(1), columns.bands(len(columns))
        tasks = min(len(rows), MOST_TASKS)
        groups = columns.bands(math.ceil(math.sqrt(tasks * columns.size / rows.size)))
        return rows.bands(max(1, tasks // len(groups))), groups

    def _context_strips(self, block: Tall, task: tuple[range, Tall, range]) -> np.ndarray:
        """Store some rows' share of strips of `Z = (X - mean)ᵀ M^½ block`; return `meanᵀ` of it."""
        band, share, group = task
        roots, scales = self.rows.vector("root_masses"), self.rows.vector("row_scales")
        columns = self.rows.counts.columns
        products = {column: aligned_zeros(columns.width(column), share.width) for column in group}
        sums, shift = np.zeros((2, share.width))
        for row in band:
            words, part = self.strips[row], as_panels(block[row])
            sums += roots[words] @ part
            for column, product in products.items():
                tile = self.rows.tile(row, column)
                add_transposed_product(*tile, roots[words] * scales[words], part, product)
        for column, product in products.items():
            mean = self.rows.vector("mean_row")[columns[column]] * self.centred
            product -= mean[:, None] * sums.astype(np.float32)
            share[column] = product
            shift += mean @ product
        return shift

    def _word_strip(
        self, by_context: Tall, shift: np.ndarray, width: int, symmetric: bool, row: int
    ) -> np.ndarray:
        words = self.strips[row]
        product = aligned_zeros(self.strips.width(row), by_context.width)
        for column in range(len(self.rows.counts.columns)):
            add_product(*self.rows.tile(row, column), by_context[column], product)
        product *= self.rows.vector("row_scales")[words, None]
        product -= shift
        if symmetric:
            product *= self.rows.vector("root_masses")[words, None]
        return np.ascontiguousarray(product[:, :width])


def _add_up(shares: list[Tall], total: Tall, column: int) -> None:
    summed = aligned_zeros(*shares[0][column].shape)
    for share in shares:
        summed += share[column]
    total[column] = summed
