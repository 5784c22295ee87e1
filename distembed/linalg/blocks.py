"""Tall dense blocks of vectors, and the products from which both solvers are made.

A block is a float32 Dask array that is cut into chunks of rows. A basis is a list of blocks, which
stand side by side. Those for which there is no room in memory are a `StoredBlock`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import dask.array
import numpy as np
from dask.delayed import Delayed

from distembed.kernels.panels import aligned_zeros
from distembed.runtime.collections import Operand, array_of, blockwise, delayed_whole, ordered_sum
from distembed.runtime.graphs import task
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import read_array
from distembed.store.location import Location
from distembed.store.tiles import Strips

# float32 products are no more exact than this share of the largest value.
ROUNDING = 2e-6
# A float32 Gram matrix resolves eigenvalues down to about this share of its largest.
_RESOLUTION = 1e-6
# One pass makes a block orthonormal if its Gram matrix's eigenvalues are all above this share.
_WELL_CONDITIONED = 0.02
_MOST_PASSES = 5
# A sum over this many rows stays in the cache while its terms are added.
_CACHED_ROWS = 2048


@dataclass(frozen=True)
class StoredBlock:
    """A block in the store, with an array for each chunk of rows.

    Each task reads its own chunk. As a Dask array it would be read ahead of the tasks that need
    it, and a whole basis would be in memory after all.
    """

    location: Location
    chunks: tuple[tuple[int, ...], tuple[int]]

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.chunks[0]), self.chunks[1][0]

    def read_chunk(self, chunk: int) -> np.ndarray:
        return read_array(self.location / chunk)

    def to_array(self) -> dask.array.Array:
        return array_of("read-block", self.read_chunk, lambda chunk, _: [chunk], self.chunks)


Block: TypeAlias = dask.array.Array | StoredBlock


def random_block(rows: Strips, width: int, *seed: int) -> dask.array.Array:
    def arguments(chunk: int, _: int) -> list[Any]:
        return [(rows.width(chunk), width), [*seed, chunk]]

    return array_of("random-block", _random_chunk, arguments, (rows.widths, (width,)))


def overlaps(name: str, basis: Sequence[Block], block: dask.array.Array) -> Delayed:
    """Return `basisᵀ block`, a small float64 matrix."""
    shape = {"i": 1, "b": sum(member.shape[1] for member in basis), "w": block.shape[1]}
    terms = _map_rows(name, _overlaps, [block, *basis], "ibw", shape, np.float64)
    return delayed_whole(ordered_sum(f"{name}-sum", terms, split_every=16))


def combination(
    name: str, basis: Sequence[Block], coefficients: np.ndarray | Delayed, width: int
) -> dask.array.Array:
    """Return `basis @ coefficients`, which has `width` columns."""
    shape = {"i": basis[0].chunks[0], "w": width}
    return _map_rows(name, _combination, basis, "iw", shape, np.float32, coefficients)


def difference(
    name: str, block: dask.array.Array, basis: Sequence[Block], coefficients: Delayed
) -> dask.array.Array:
    """Return `block - basis @ coefficients`."""
    shape = {"i": block.chunks[0], "w": block.shape[1]}
    return _map_rows(name, _difference, [block, *basis], "iw", shape, np.float32, coefficients)


class Orthonormalised(NamedTuple):
    """A block's part outside a basis, as `block @ factor`, and the values computed alongside."""

    block: dask.array.Array
    factor: np.ndarray
    alongside: list[Any]


def orthonormalise(
    ctx: StageContext,
    block: dask.array.Array,
    basis: Sequence[Block] = (),
    noise: float | Delayed = 0,
    alongside: Sequence[Delayed] = (),
) -> Orthonormalised:
    """Persist an orthonormal block that is orthogonal to the basis.

    Directions shorter than `noise` are dropped, so the result may be narrower. `alongside` are
    values that share tasks with the block, and are computed in the same graph.
    """
    factor = None
    computed: list[Any] = []
    for _ in range(_MOST_PASSES):
        block, delayed_step = orthonormal_pass(block, basis, noise, factor)
        block, *held = ctx.persist(block, delayed_step, *alongside)
        step, *values = ctx.compute(*held)
        computed += values
        alongside = ()
        factor = step.factor
        noise = step.noise
        if len(factor) < block.shape[1]:
            [block] = ctx.persist(block[:, : len(factor)])
        if step.is_enough or not len(factor):
            break
    return Orthonormalised(block, step.factor, computed)


class _Step(NamedTuple):
    """One pass. The new block is the old one and the basis, times the `coefficients`."""

    coefficients: np.ndarray
    factor: np.ndarray
    noise: float
    is_enough: bool


def orthonormal_pass(
    block: dask.array.Array,
    basis: Sequence[Block],
    noise: float | Delayed,
    factor: np.ndarray | None = None,
) -> tuple[dask.array.Array, Delayed]:
    """Return the graph of one pass: the new block, with zeros for dropped columns, and its step."""
    products = overlaps("overlap-basis", [block, *basis], block)
    step = task("factorise-gram", _factorise, products, block.shape[0], noise, factor)
    coefficients = task("factorise-gram", getattr, step, "coefficients")
    return combination("orthonormalise", [block, *basis], coefficients, block.shape[1]), step


def _factorise(products: np.ndarray, rows: int, noise: float, factor: np.ndarray | None) -> _Step:
    """For a block `B` and a basis `V`, take `BᵀB` above `VᵀB`.

    `B - V VᵀB` is orthogonal to the basis, and its Gram matrix is `BᵀB - (VᵀB)ᵀ VᵀB`. Turning it
    to that matrix's eigenvectors and dividing by their lengths makes it orthonormal.
    """
    width = products.shape[1]
    gram, along_basis = np.split(products, [width])
    scale = max(np.linalg.eigvalsh(gram)[-1], np.finfo(np.float32).tiny)
    if factor is None:
        factor = np.eye(width)
        noise = max(noise, ROUNDING * np.sqrt(scale))
    values, vectors = np.linalg.eigh(gram - along_basis.T @ along_basis)
    lengths = np.sqrt(np.maximum(values, _RESOLUTION * scale))
    factor = (vectors * lengths).T @ factor

    longest_first = np.flatnonzero(np.linalg.norm(factor, axis=1) > noise)[::-1]
    kept = longest_first[: rows - len(along_basis)]  # The space has no more dimensions than rows.
    transform = np.zeros((width, width))
    transform[:, : len(kept)] = (vectors / lengths)[:, kept]
    coefficients = np.vstack([transform, -along_basis @ transform])
    is_enough = bool(np.all(values[kept] > _WELL_CONDITIONED * scale))
    return _Step(coefficients, factor[kept], noise, is_enough)


def _map_rows(
    name: str,
    kernel: Callable[..., np.ndarray],
    blocks: Sequence[Block],
    axes: str,
    sizes: dict[str, Any],
    dtype: Any,
    coefficients: np.ndarray | Delayed | None = None,
) -> dask.array.Array:
    """Call `kernel(chunks, coefficients)` for each chunk of rows, with that chunk of each block."""
    stored = [block if isinstance(block, StoredBlock) else None for block in blocks]
    operands: list[Operand] = [(coefficients, None)]
    if any(stored):
        chunk_count = len(blocks[0].chunks[0])
        operands.append((dask.array.arange(chunk_count, chunks=1), "i"))
    else:
        operands.append((None, None))
    operands += [(block, "iw") for block in blocks if not isinstance(block, StoredBlock)]
    function = partial(_with_chunks, kernel, stored)
    return blockwise(name, function, axes, *operands, dtype=dtype, sizes=sizes)


def _with_chunks(
    kernel: Callable[..., np.ndarray],
    stored: Sequence[StoredBlock | None],
    coefficients: np.ndarray | None,
    chunk_number: Any,
    *held: np.ndarray,
) -> np.ndarray:
    in_memory = iter(held)
    chunks = (block.read_chunk(chunk_number[0]) if block else next(in_memory) for block in stored)
    return kernel(chunks, coefficients)


def _random_chunk(shape: tuple[int, int], seed: list[int]) -> np.ndarray:
    return np.random.default_rng(seed).random(shape, np.float32) - np.float32(0.5)


def _overlaps(chunks: Iterator[np.ndarray], _coefficients: None) -> np.ndarray:
    block = next(chunks)
    products = [member.T @ block for member in chunks]
    return np.concatenate(products, dtype=np.float64)[None]


def _combination(chunks: Iterator[np.ndarray], coefficients: np.ndarray) -> np.ndarray:
    members = list(chunks)
    ends = np.cumsum([member.shape[1] for member in members[:-1]], dtype=int)
    factors = np.split(np.ascontiguousarray(coefficients, np.float32), ends)
    total = aligned_zeros(len(members[0]), coefficients.shape[1])
    for rows in Strips.regular(len(total), _CACHED_ROWS):
        np.matmul(members[0][rows], factors[0], out=total[rows])
        for member, factor in zip(members[1:], factors[1:], strict=True):
            total[rows] += member[rows] @ factor
    return total


def _difference(chunks: Iterator[np.ndarray], coefficients: np.ndarray) -> np.ndarray:
    block = next(chunks)
    subtracted = _combination(chunks, coefficients)
    return np.subtract(block, subtracted, out=subtracted)
