"""A centred similarity matrix as the solvers see it: something that multiplies a block.

`A` is the centred matrix, and `M` is diagonal, with a mass for each of its rows.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Protocol

import dask.array
import numpy as np

from distembed.kernels.panels import aligned_zeros, as_panels, whole_panels
from distembed.kernels.sparse import add_product, add_transposed_product
from distembed.linalg.sparse_block import SparseBlock
from distembed.runtime.collections import blockwise, ordered_sum, span_of
from distembed.store.tiles import Strips


class Operator(Protocol):
    """A symmetric matrix with the eigenvalues of `M^½ A M^½`.

    Attributes
    ----------
    block_rows
        How the blocks that it multiplies are cut into chunks.
    matrix_rows
        How the rows of `A` are.
    power
        The coordinates of the rows of `A` are `project` of the eigenvectors, over this power of
        their eigenvalues.
    """

    block_rows: Strips
    matrix_rows: Strips
    power: float

    def times(self, block: dask.array.Array, name: str) -> dask.array.Array:
        """Return its product with a block, from tasks whose names start with `name`."""

    def enter(self, block: dask.array.Array) -> dask.array.Array:
        """Turn guesses at the eigenvectors of `M^½ A M^½` into guesses at its own."""

    def project(self, block: dask.array.Array) -> dask.array.Array:
        """Return where the rows of `A` lie along some of its eigenvectors."""

    def project_origin(self, block: dask.array.Array) -> dask.array.Array:
        """Return the same for a row that had only zeros before centring; shape (width,)."""


class GramOperator:
    """`A = (X - mean) (X - mean)ᵀ` for sparse rows `X`, which is never formed.

    `(X - mean)ᵀ M (X - mean)` has the eigenvalues of `M^½ A M^½`, and is only as large as `X` is
    wide. The mean is taken off each product rather than each row, which would fill `X` in.

    Parameters
    ----------
    matrix
        `X`, with `SparseBlock` chunks of whole rows.
    root_masses
        The diagonal of `M^½`, in the chunks of those rows.
    mean, columns
        The mean row, and the numbers of the columns, in the chunks that blocks are to have.
    """

    power = 0.5

    def __init__(
        self,
        matrix: dask.array.Array,
        root_masses: dask.array.Array,
        mean: dask.array.Array,
        columns: dask.array.Array,
    ) -> None:
        self.matrix = matrix
        self.root_masses = root_masses
        self.mean = mean
        self.columns = columns
        self.block_rows = Strips.of_widths(mean.chunks[0])
        self.matrix_rows = Strips.of_widths(matrix.chunks[0])

    def times(self, block: dask.array.Array, name: str) -> dask.array.Array:
        terms = blockwise(
            f"{name}-product",
            _gram_term,
            "ijw",
            (self.matrix, "ij"),
            (self.root_masses, "i"),
            (block, "cw"),
            (self._mean_times(block, name), "w"),
            sizes=self._term_sizes(block),
        )
        return self._add_terms(terms, block.shape[1], name)

    def enter(self, block: dask.array.Array) -> dask.array.Array:
        terms = blockwise(
            "start-product",
            _entering_term,
            "ijw",
            (self.matrix, "ij"),
            (self.root_masses, "i"),
            (block, "iw"),
            sizes=self._term_sizes(block),
        )
        return self._add_terms(terms, block.shape[1], "start")

    def project(self, block: dask.array.Array) -> dask.array.Array:
        shift = self._mean_times(block, "project")
        operands = (self.matrix, "ij"), (block, "cw"), (shift, "w")
        return blockwise("project", _projected, "iw", *operands)

    def project_origin(self, block: dask.array.Array) -> dask.array.Array:
        return -self._mean_times(block, "project")

    def _mean_times(self, block: dask.array.Array, name: str) -> dask.array.Array:
        return blockwise(f"{name}-shift", _mean_times, "w", (self.mean, "c"), (block, "cw"))

    def _term_sizes(self, block: dask.array.Array) -> dict[str, int]:
        """A term has a row more than `X` has columns: see `_transposed_product`."""
        return {"i": 1, "j": self.matrix.shape[1] + 1, "w": whole_panels(block.shape[1])}

    def _add_terms(self, terms: dask.array.Array, width: int, name: str) -> dask.array.Array:
        total = ordered_sum(f"{name}-sum", terms)
        operands = (self.mean, "c"), (self.columns, "c"), (total, "jw")
        less_mean = partial(_less_mean, width)
        return blockwise(f"{name}-chunk", less_mean, "cw", *operands, sizes={"w": width})


def _mean_times(mean: Sequence[np.ndarray], block: Sequence[np.ndarray]) -> np.ndarray:
    terms = [values @ rows for values, rows in zip(mean, block, strict=True)]
    return np.stack(terms).sum(axis=0)


def _gram_term(
    matrix: SparseBlock, root_masses: np.ndarray, block: Sequence[np.ndarray], shift: np.ndarray
) -> np.ndarray:
    """Return these rows' term of `Xᵀ M (X - mean) Z`. `shift` is `mean Z`."""
    products = _centred_products(matrix, block, shift)
    return _transposed_product(matrix, np.square(root_masses), products)


def _entering_term(matrix: SparseBlock, root_masses: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Return these rows' term of `Xᵀ M^½ Q`."""
    strips = (as_panels(block[rows]) for rows in matrix.rows)
    return _transposed_product(matrix, root_masses.copy(), strips)


def _projected(
    matrices: Sequence[SparseBlock], block: Sequence[np.ndarray], shift: np.ndarray
) -> np.ndarray:
    [matrix] = matrices
    products = np.concatenate(list(_centred_products(matrix, block, shift)))
    return products[:, : len(shift)]


def _centred_products(
    matrix: SparseBlock, block: Sequence[np.ndarray], shift: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield `(X - mean) Z` a strip of rows at a time, widened with zeros to whole panels."""
    chunks = [as_panels(chunk) for chunk in block]
    chunk_rows = Strips.of_widths([len(chunk) for chunk in chunks])
    factors = []  # The rows of Z for each strip of the matrix's columns.
    for span in matrix.columns:
        [(number, rows)] = chunk_rows.covering(span)
        factors.append(chunks[number][rows])
    for rows, tiles in matrix.strips():
        product = aligned_zeros(rows.stop - rows.start, chunks[0].shape[1])
        for tile, factor in zip(tiles, factors, strict=True):
            add_product(*tile, factor, product)
        product[:, : len(shift)] -= shift
        yield product


def _transposed_product(
    matrix: SparseBlock, weights: np.ndarray, strips: Iterable[np.ndarray]
) -> np.ndarray:
    """Return `Xᵀ diag(weights) Y`, given the strips of `Y`; shape (1, columns + 1, width).

    The last row is `weights @ Y`. The mean times that row is what centring `Xᵀ` takes off.
    """
    total = None
    for (rows, tiles), strip in zip(matrix.strips(), strips, strict=True):
        if total is None:
            total = aligned_zeros(matrix.columns.size + 1, strip.shape[1])
        total[-1] += weights[rows] @ strip
        for tile, columns in zip(tiles, matrix.columns, strict=True):
            add_transposed_product(*tile, weights[rows], strip, total[columns])
    assert total is not None
    return total[None]


def _less_mean(
    width: int, mean: np.ndarray, columns: np.ndarray, totals: Sequence[np.ndarray]
) -> np.ndarray:
    [total] = totals
    return total[span_of(columns), :width] - np.outer(mean, total[-1, :width])


class DenseOperator:
    """A matrix `A` that is there in full.

    Parameters
    ----------
    matrix
        `A`, in square chunks.
    root_masses, origin
        The diagonal of `M^½`, and what centring makes of a row of zeros, in the same chunks.
    """

    power = 1.0

    def __init__(
        self, matrix: dask.array.Array, root_masses: dask.array.Array, origin: dask.array.Array
    ) -> None:
        self.matrix = matrix
        self.root_masses = root_masses
        self.origin = origin
        self.block_rows = Strips.of_widths(matrix.chunks[0])
        self.matrix_rows = self.block_rows

    def times(self, block: dask.array.Array, name: str) -> dask.array.Array:
        product = self._product(self.matrix, self._scaled(block, name), name)
        return self._scaled(product, name)

    def enter(self, block: dask.array.Array) -> dask.array.Array:
        return block

    def project(self, block: dask.array.Array) -> dask.array.Array:
        return self._product(self.matrix, self._scaled(block, "project"), "project")

    def project_origin(self, block: dask.array.Array) -> dask.array.Array:
        return self._product(self.origin[None], self._scaled(block, "project"), "project")[0]

    def _scaled(self, block: dask.array.Array, name: str) -> dask.array.Array:
        """Return `M^½ block`."""
        return blockwise(f"{name}-scale", _scale_rows, "iw", (self.root_masses, "i"), (block, "iw"))

    def _product(
        self, matrix: dask.array.Array, block: dask.array.Array, name: str
    ) -> dask.array.Array:
        operands = (matrix, "ij"), (block, "jw")
        terms = blockwise(f"{name}-product", _product_term, "jiw", *operands, sizes={"j": 1})
        return ordered_sum(f"{name}-sum", terms, split_every=16)


def _scale_rows(factors: np.ndarray, block: np.ndarray) -> np.ndarray:
    return factors[:, None] * block


def _product_term(matrix: np.ndarray, block: np.ndarray) -> np.ndarray:
    return (matrix @ block)[None]
