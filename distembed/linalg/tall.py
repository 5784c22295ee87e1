"""Tall dense blocks in chunks of rows, and the graphs that combine them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.kernels.panels import aligned_zeros
from distembed.runtime.graphs import tasks, tree
from distembed.store.arrays import read_array
from distembed.store.location import Location
from distembed.store.tiles import Strips

_SLAB_ROWS = 2048


@dataclass(frozen=True)
class Tall:
    """A float32 matrix of `width` columns.

    A chunk is delayed. Or it is the location of an array, which each task then reads for itself.
    """

    chunks: Sequence[Delayed | Location]
    width: int


def random_block(rows: Strips, width: int, *seed: int) -> Tall:
    arguments = [((size, width), [*seed, at]) for at, size in enumerate(rows.widths)]
    return Tall(tasks("random-block", _random, arguments), width)


def overlaps(name: str, basis: Sequence[Tall], block: Tall) -> Delayed:
    """Return `basisᵀ block`, in float64."""
    shares = tasks(name, _overlaps, zip(_by_chunk(basis), block.chunks, strict=True))
    return tree(f"{name}-sum", add_up, shares, fan_in=16)


def combination(
    name: str, blocks: Sequence[Tall], coefficients: np.ndarray | Delayed, width: int
) -> Tall:
    """Return the blocks, side by side, times the coefficients."""
    return Tall(
        tasks(name, _combination, [(own, coefficients) for own in _by_chunk(blocks)]), width
    )


def difference(name: str, block: Tall, blocks: Sequence[Tall], coefficients: Delayed) -> Tall:
    """Return a block less a combination of others."""
    pairs = zip(block.chunks, _by_chunk(blocks), strict=True)
    return Tall(tasks(name, _difference, [(*pair, coefficients) for pair in pairs]), block.width)


def add_up(parts: Sequence[np.ndarray]) -> np.ndarray:
    total = parts[0] + parts[1]
    for part in parts[2:]:
        total += part
    return total


def loaded(chunk: np.ndarray | Location) -> np.ndarray:
    return read_array(chunk) if isinstance(chunk, Location) else chunk


def _by_chunk(blocks: Sequence[Tall]) -> Iterator[list[Any]]:
    return map(list, zip(*(block.chunks for block in blocks), strict=True))


def _random(shape: tuple[int, int], seed: list[int]) -> np.ndarray:
    return np.random.default_rng(seed).random(shape, np.float32) - np.float32(0.5)


def _overlaps(basis: Sequence[Any], chunk: Any) -> np.ndarray:
    values = loaded(chunk)
    return np.concatenate([loaded(own).T @ values for own in basis], dtype=np.float64)


def _combination(chunks: Sequence[Any], coefficients: np.ndarray) -> np.ndarray:
    parts = [loaded(chunk) for chunk in chunks]
    ends = np.cumsum([part.shape[1] for part in parts[:-1]], dtype=int)
    factors = np.split(np.ascontiguousarray(coefficients, np.float32), ends)
    total = aligned_zeros(len(parts[0]), coefficients.shape[1])
    for start in range(0, len(total), _SLAB_ROWS):  # A slab's sum stays in cache.
        rows = slice(start, start + _SLAB_ROWS)
        np.matmul(parts[0][rows], factors[0], out=total[rows])
        for part, factor in zip(parts[1:], factors[1:], strict=True):
            total[rows] += part[rows] @ factor
    return total


def _difference(chunk: np.ndarray, others: Sequence[Any], coefficients: np.ndarray) -> np.ndarray:
    known = _combination(others, coefficients)
    return np.subtract(chunk, known, out=known)
