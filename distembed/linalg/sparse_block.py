"""The chunk of a sparse Dask array: tiles for our kernels, and NumPy's interface for users.

SciPy's own arrays fail as Dask chunks in `sum`, `mean` and `@`. They also lack what makes our
products fast: tiles so narrow that their share of a dense block stays in the cache.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from distembed.kernels.sparse import append_rows
from distembed.store.tiles import Strips, Tile, TiledMatrix

# In tiles whose rows are shorter than this, starting a row costs more than its entries do.
_SHORT_ROW = 24


class SparseBlock(NDArrayOperatorsMixin):
    """A sparse matrix, cut into CSR tiles.

    Slicing, sums, products and the operations that leave zeros as they are never fill it in. Any
    other NumPy function gets it as a dense array, as `toarray` and `np.asarray` return it.

    Attributes
    ----------
    rows, columns
        Where it is cut.
    tiles
        For each strip of rows, its tiles from left to right.
    dtype
        The type of its values. A tile may hold them in a narrower one.
    """

    ndim = 2
    __array_priority__ = 11.0  # Dask lets the chunk with the highest priority make a product.

    def __init__(
        self, rows: Strips, columns: Strips, tiles: Sequence[Sequence[Tile]], dtype: DTypeLike
    ) -> None:
        self.rows = rows
        self.columns = columns
        self.tiles = tiles
        self.dtype = np.dtype(dtype)

    @classmethod
    def from_scipy(cls, matrix: Any) -> SparseBlock:
        matrix = scipy.sparse.csr_array(matrix)
        height, width = matrix.shape
        tile = Tile(matrix.data, matrix.indices, matrix.indptr)
        return cls(Strips((0, height)), Strips((0, width)), [[tile]], matrix.dtype)

    @classmethod
    def empty(cls, dtype: DTypeLike) -> SparseBlock:
        """Return what Dask calls the `meta` of an array of such chunks."""
        _register_with_dask()
        return cls.from_scipy(scipy.sparse.csr_array((0, 0), dtype=dtype))

    @classmethod
    def read(cls, matrix: TiledMatrix, span: slice) -> SparseBlock:
        """Read the counts of some whole strips of rows."""
        strips = matrix.rows.numbers_in(span)
        rows = Strips.of_widths([matrix.rows.width(strip) for strip in strips])
        tiles = [matrix.read_strip(strip) for strip in strips]
        return cls(rows, matrix.columns, tiles, np.int64)

    # What the kernels' callers use.

    def strips(self) -> Iterator[tuple[slice, Sequence[Tile]]]:
        """Yield each strip's rows, and its tiles."""
        return zip(self.rows, self.tiles, strict=True)

    def with_data(self, convert: Callable[[np.ndarray], np.ndarray], dtype: Any) -> SparseBlock:
        """Return the same entries with other values."""
        tiles = [[tile._replace(data=convert(tile.data)) for tile in strip] for strip in self.tiles]
        return SparseBlock(self.rows, self.columns, tiles, dtype)

    def coarsened(self, columns: Strips) -> SparseBlock:
        """Join float32 tiles into wider strips if their rows are short, as rare words' are."""
        if self.nnz > _SHORT_ROW * self.rows.size * len(self.columns):
            return self
        tiles = [[self._joined(strip, span) for span in columns] for strip in self.tiles]
        return SparseBlock(self.rows, columns, tiles, self.dtype)

    def _joined(self, tiles: Sequence[Tile], span: slice) -> Tile:
        columns = self.columns.numbers_in(span)
        indptr = np.add.reduce([tiles[column].indptr for column in columns], dtype=np.int32)
        wide = Tile(np.empty(indptr[-1], np.float32), np.empty(indptr[-1], np.uint16), indptr)
        ends = indptr.copy()
        for column in columns:
            first_column = self.columns.edges[column] - span.start
            append_rows(*tiles[column], first_column, ends, wide.data, wide.indices)
        return wide

    # What NumPy, SciPy and Dask expect of an array.

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.size, self.columns.size

    @property
    def size(self) -> int:
        return self.rows.size * self.columns.size

    @property
    def nnz(self) -> int:
        return sum(len(tile.data) for strip in self.tiles for tile in strip)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for strip in self.tiles for tile in strip for array in tile)

    @property
    def T(self) -> SparseBlock:
        return SparseBlock.from_scipy(self.tocsr().T)

    def __sizeof__(self) -> int:
        return self.nbytes

    def __len__(self) -> int:
        return self.rows.size

    def __repr__(self) -> str:
        return f"<SparseBlock of shape {self.shape}, with {self.nnz:,} {self.dtype} entries>"

    def tocsr(self) -> scipy.sparse.csr_array:
        return self._window(slice(0, self.rows.size), slice(0, self.columns.size))

    def toarray(self) -> np.ndarray:
        return self.tocsr().toarray()

    def todense(self) -> np.ndarray:
        return self.toarray()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.toarray(), dtype)

    def astype(self, dtype: DTypeLike, **options: Any) -> SparseBlock:
        return self.with_data(lambda data: data.astype(dtype), dtype)

    def copy(self) -> SparseBlock:
        return self.with_data(np.copy, self.dtype)

    def sum(self, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Any:
        return self._reduced(lambda along: self.tocsr().sum(along, dtype), axis, keepdims)

    def max(self, axis: Any = None, keepdims: bool = False) -> Any:
        return self._reduced(self.tocsr().max, axis, keepdims)

    def min(self, axis: Any = None, keepdims: bool = False) -> Any:
        return self._reduced(self.tocsr().min, axis, keepdims)

    def __getattr__(self, name: str) -> Any:
        """An array's other methods, such as `tolist` and `argmax`, are those of the dense one."""
        if name.startswith("_") or not callable(getattr(np.ndarray, name, None)):
            raise AttributeError(name)
        return lambda *arguments, **options: getattr(self.toarray(), name)(*arguments, **options)

    def __getitem__(self, index: Any) -> Any:
        """Ranges and lists of rows or columns stay sparse. Any other result is a NumPy array."""
        keys = index if isinstance(index, tuple) else (index,)
        if len(keys) > 2 or any(key is None or key is ... or np.ndim(key) > 1 for key in keys):
            return self.toarray()[index]
        rows: Any = keys[0] if keys else slice(None)
        columns: Any = keys[1] if len(keys) == 2 else slice(None)
        if isinstance(rows, slice) and isinstance(columns, slice):
            return SparseBlock.from_scipy(self._sliced(rows, columns))
        if np.ndim(rows) == np.ndim(columns) == 1:  # NumPy pairs two lists up.
            return self.tocsr()[np.asarray(rows), np.asarray(columns)]
        chosen_rows = np.arange(self.rows.size)[rows]
        chosen_columns = np.arange(self.columns.size)[columns]
        chosen = self.tocsr()[np.atleast_1d(chosen_rows)][:, np.atleast_1d(chosen_columns)]
        if chosen_rows.ndim and chosen_columns.ndim:
            return SparseBlock.from_scipy(chosen)
        return chosen.toarray().reshape(chosen_rows.shape + chosen_columns.shape)[()]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(hasattr(operand, "__dask_graph__") for operand in inputs):
            return NotImplemented
        if any(isinstance(output, SparseBlock) for output in options.get("out", ())):
            return NotImplemented  # Tasks share chunks, so none is changed in place.
        if method == "__call__" and not options:
            if ufunc is np.matmul:
                return _product(*inputs)
            if self._keeps_zeros(ufunc, inputs):
                return self._on_entries(ufunc, inputs)
        return getattr(ufunc, method)(*_dense(inputs), **options)

    def __array_function__(self, function: Any, _types: Any, arguments: Any, options: Any) -> Any:
        if function in _SPARSE_FUNCTIONS:
            return _SPARSE_FUNCTIONS[function](*arguments, **options)
        if function in _NEED_ONLY_THE_SHAPE:
            zeros = np.broadcast_to(self.dtype.type(0), self.shape)
            return function(zeros, *arguments[1:], **options)
        return function(*_dense(arguments), **options)

    def _window(self, rows: slice, columns: slice) -> scipy.sparse.csr_array:
        """Return a rectangle, from only the tiles that meet it."""
        shape = rows.stop - rows.start, columns.stop - columns.start
        if not all(shape):
            return scipy.sparse.csr_array(shape, dtype=self.dtype)
        grid = []
        for strip, inner_rows in self.rows.covering(rows):
            row_of_tiles = []
            for column, inner_columns in self.columns.covering(columns):
                data, indices, indptr = self.tiles[strip][column].rows(inner_rows)
                arrays = data.astype(self.dtype), indices.astype(np.int32), indptr
                tile_shape = len(indptr) - 1, self.columns.width(column)
                row_of_tiles.append(scipy.sparse.csr_array(arrays, tile_shape)[:, inner_columns])
            grid.append(scipy.sparse.hstack(row_of_tiles, format="csr"))
        return scipy.sparse.vstack(grid, format="csr")

    def _sliced(self, rows: slice, columns: slice) -> scipy.sparse.csr_array:
        first_row, row_end, row_step = rows.indices(self.rows.size)
        first_column, column_end, column_step = columns.indices(self.columns.size)
        if row_step != 1 or column_step != 1:
            return self.tocsr()[rows, columns]
        return self._window(
            slice(first_row, max(first_row, row_end)),
            slice(first_column, max(first_column, column_end)),
        )

    def _reduced(self, reduce: Callable[[int | None], Any], axis: Any, keepdims: bool) -> Any:
        axes = tuple(range(2)) if axis is None else tuple(np.atleast_1d(axis) % 2)
        result = reduce(int(axes[0]) if len(axes) == 1 else None)
        shape = [1 if number in axes else size for number, size in enumerate(self.shape)]
        values = result.toarray() if scipy.sparse.issparse(result) else np.asarray(result)
        values = values.reshape(shape)
        return values if keepdims else values.squeeze(axes)[()]

    def _keeps_zeros(self, ufunc: np.ufunc, inputs: Sequence[Any]) -> bool:
        """Whether this is the only array among the inputs, and its zeros give zeros."""
        others = [operand for operand in inputs if operand is not self]
        if ufunc.nout != 1 or any(np.ndim(operand) for operand in others):
            return False
        with np.errstate(all="ignore"):
            return not ufunc(*self._replaced_by(np.zeros(1, self.dtype), inputs)).any()

    def _on_entries(self, ufunc: np.ufunc, inputs: Sequence[Any]) -> SparseBlock:
        def apply(data: np.ndarray) -> np.ndarray:
            return ufunc(*self._replaced_by(data.astype(self.dtype), inputs))

        return self.with_data(apply, apply(np.zeros(0)).dtype)

    def _replaced_by(self, values: np.ndarray, inputs: Sequence[Any]) -> list[Any]:
        return [values if operand is self else operand for operand in inputs]


@cache
def _register_with_dask() -> None:
    """Importing Dask's arrays takes half a second, which a query about a few rows is spared."""
    import dask.array

    dask.array.register_chunk_type(SparseBlock)


def _dense(value: Any) -> Any:
    """Return arguments with each block as a NumPy array, in lists and tuples too."""
    if isinstance(value, list | tuple):
        return type(value)(_dense(item) for item in value)
    return value.toarray() if isinstance(value, SparseBlock) else value


def _as_scipy(value: Any) -> Any:
    return value.tocsr() if isinstance(value, SparseBlock) else value


def _product(left: Any, right: Any) -> np.ndarray:
    product = _as_scipy(left) @ _as_scipy(right)
    return product.toarray() if scipy.sparse.issparse(product) else product


def _tensordot(left: Any, right: Any, axes: Any = 2) -> np.ndarray:
    if np.ravel(axes).tolist() == [np.ndim(left) - 1, 0] and max(left.ndim, right.ndim) == 2:
        return _product(left, right)
    return np.tensordot(_dense(left), _dense(right), axes)


def _concatenate(blocks: Sequence[Any], axis: int = 0) -> Any:
    if not all(isinstance(block, SparseBlock) for block in blocks):
        return np.concatenate(_dense(blocks), axis)
    stack = scipy.sparse.hstack if axis % 2 else scipy.sparse.vstack
    return SparseBlock.from_scipy(stack([block.tocsr() for block in blocks], format="csr"))


def _transpose(block: SparseBlock, axes: Any = None) -> SparseBlock:
    return block if axes is not None and tuple(axes) == (0, 1) else block.T


_SPARSE_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.concatenate: _concatenate,
    np.dot: _product,
    np.max: SparseBlock.max,
    np.min: SparseBlock.min,
    np.sum: SparseBlock.sum,
    np.tensordot: _tensordot,
    np.transpose: _transpose,
}
_NEED_ONLY_THE_SHAPE = {np.empty_like, np.full_like, np.ndim, np.ones_like, np.shape, np.zeros_like}
