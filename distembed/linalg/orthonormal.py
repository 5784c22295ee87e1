"""Making a block orthonormal, and orthogonal to a basis, from small Gram matrices."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.linalg.tall import Tall, combination, overlaps
from distembed.runtime.graphs import task
from distembed.runtime.stage_context import StageContext

# float32 products are no more exact than this share of the largest value.
ROUNDING = 2e-6
# A float32 Gram matrix resolves eigenvalues down to about this share of its largest.
_RESOLUTION = 1e-6
_WELL_CONDITIONED = 0.02
_MOST_PASSES = 5


class Turn(NamedTuple):
    """One pass. The new block is the old and the basis times `coefficients`."""

    coefficients: np.ndarray
    factor: np.ndarray
    noise: float
    settled: bool


def orthonormal_pass(
    block: Tall,
    basis: Sequence[Tall],
    rows: int,
    noise: float | Delayed,
    factor: np.ndarray | None = None,
) -> tuple[Tall, Delayed]:
    """Return the graph of a pass: the new block, which may turn out narrower, and its `Turn`."""
    products = overlaps("overlap-basis", [block, *basis], block)
    turn = task("factorise-gram", _turn, products, rows, noise, factor)
    coefficients = task("factorise-gram", operator.attrgetter("coefficients"), turn)
    return combination("orthonormalise", [block, *basis], coefficients, block.width), turn


def orthonormalise(
    ctx: StageContext,
    block: Tall,
    basis: Sequence[Tall],
    rows: int,
    noise: float | Delayed = 0,
    *also: Delayed,
) -> tuple[Tall, np.ndarray, list[Any]]:
    """Persist `Q`, orthonormal and orthogonal to the basis; return it and `R`: the rest is `Q R`.

    Directions shorter than `noise` are dropped. The first pass also computes and returns `also`.
    """
    factor, computed = None, list[Any]()
    for _ in range(_MOST_PASSES):
        block, turning = orthonormal_pass(block, basis, rows, noise, factor)
        held, chunks = ctx.persist(turning, *also, *block.chunks), len(block.chunks)
        turn, *more = ctx.compute(*held[:-chunks])
        block, computed, also = Tall(held[-chunks:], len(turn.factor)), computed + more, ()
        factor, noise = turn.factor, turn.noise
        if turn.settled:
            break
    return block, turn.factor, computed


def _turn(products: np.ndarray, rows: int, noise: float, factor: np.ndarray | None) -> Turn:
    gram, along = np.split(products, [products.shape[1]])
    scale = max(np.linalg.eigvalsh(gram)[-1], np.finfo(np.float32).tiny)
    if factor is None:
        factor, noise = np.eye(len(gram)), max(noise, ROUNDING * np.sqrt(scale))
    values, vectors = np.linalg.eigh(gram - along.T @ along)
    lengths = np.sqrt(np.maximum(values, _RESOLUTION * scale))
    factor = (vectors * lengths).T @ factor
    kept = np.flatnonzero(np.linalg.norm(factor, axis=1) > noise)[::-1][: rows - len(along)]
    transform = (vectors / lengths)[:, kept]
    settled = bool(np.all(values[kept] > _WELL_CONDITIONED * scale))
    return Turn(np.vstack([transform, -along @ transform]), factor[kept], noise, settled)
