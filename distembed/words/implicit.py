"""The implicit route: `A Q = X (Xᵀ Q)` over sparse tiles, centred by a rank-one correction."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from distembed.kernels.aligned import aligned_zeros, as_panels, whole_panels
from distembed.kernels.products import add_product, add_transposed_product
from distembed.model.rows import WeightedRows
from distembed.store.tiles import Strips
from distembed.words.solvers.tall import StripOf, Tall, Workbench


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
        columns = range(len(self.rows.counts.columns))
        shift = sum(bench.work.map(partial(self._context_strip, block, by_context), columns))
        yield partial(
            self._word_strip, by_context, np.asarray(shift, np.float32), block.width, symmetric
        )
        bench.discard(by_context)

    def _context_strip(self, block: Tall, by_context: Tall, column: int) -> np.ndarray:
        """Store a strip of `Z = (X - mean)ᵀ M^½ block`, and return its share of `meanᵀ Z`."""
        roots, scales = self.rows.vector("root_masses"), self.rows.vector("row_scales")
        span = self.rows.counts.columns[column]
        product = aligned_zeros(span.stop - span.start, by_context.width)
        sums = np.zeros(by_context.width)
        for row, words in enumerate(self.strips):
            part = as_panels(block[row])
            sums += roots[words] @ part
            tile = self.rows.tile(row, column)
            add_transposed_product(*tile, roots[words] * scales[words], part, product)
        mean = self.rows.vector("mean_row")[span] * self.centred
        product -= mean[:, None] * sums.astype(np.float32)
        by_context[column] = product
        return np.asarray(mean @ product, np.float64)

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
