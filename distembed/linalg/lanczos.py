"""Block Lanczos with full reorthogonalisation.

The basis `V` grows by one block in each step: the product of the last, less all that the basis
has already. `Vᵀ A V` is then block tridiagonal and small, and its eigenpairs, the Ritz pairs,
approach the largest of `A`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import dask.array
import numpy as np
from dask.delayed import Delayed

from distembed.kernels.panels import PANEL, whole_panels
from distembed.linalg.block_store import BlockStore
from distembed.linalg.blocks import (
    ROUNDING,
    Block,
    difference,
    orthonormalise,
    overlaps,
    random_block,
)
from distembed.linalg.operators import Operator
from distembed.linalg.problem import Goal, Solution
from distembed.runtime.graphs import task
from distembed.runtime.stage_context import StageContext

# After a residual of this many times the tolerance, the next step will not reach it either.
_FAR_OFF = 5


def block_width(count: int) -> int:
    """Narrow blocks need fewer columns in all; wide ones need fewer passes over the matrix."""
    return max(PANEL, whole_panels(count // 3 - PANEL // 2))


def lanczos(ctx: StageContext, operator: Operator, goal: Goal) -> Solution:
    """Grow a Krylov basis a block at a time, until its Ritz pairs meet the goal."""
    store = BlockStore(ctx, operator.block_rows)
    rows = operator.block_rows.size
    width = min(rows, block_width(goal.count))

    # `projected` is Vᵀ A V, and `coupling` is what joins the newest block to the one before.
    checkpoint = store.restore()
    if checkpoint:
        basis = checkpoint.basis
        block = checkpoint.block
        history = checkpoint.history
        projected = checkpoint.arrays["projected"]
        coupling = checkpoint.arrays["coupling"]
    else:
        basis = []
        block = goal.first_block(ctx, operator, width)
        history = []
        projected = np.zeros((0, 0))
        coupling = np.zeros((block.shape[1], 0))

    while True:
        step = recurrence(operator, basis, block, coupling, _norm(projected))
        following = orthonormalise(ctx, step.rest, [*basis, block], step.noise, [step.diagonal])
        [diagonal] = following.alongside
        basis.append(store.keep(block))
        projected = _extended(projected, coupling, diagonal)
        block = following.block
        coupling = following.factor
        size = len(projected)

        if not block.shape[1] and size < min(2 * goal.count, rows):
            # The basis is invariant, but may hold too few copies of a repeated eigenvalue.
            fresh = random_block(operator.block_rows, width, goal.seed, size)
            block = orthonormalise(ctx, fresh, basis).block
            coupling = np.zeros((block.shape[1], basis[-1].shape[1]))

        is_last = len(history) + 1 >= goal.max_steps
        is_worth_checking = size >= goal.count and (is_last or not _is_far_off(goal, size, history))
        history.append(None)
        if is_worth_checking or not block.shape[1]:
            values, vectors, residuals = _ritz_pairs(projected, coupling, goal)
            history[-1] = float(residuals.max())
            if is_last or residuals.max() <= goal.tolerance:
                return Solution(values, residuals, basis, vectors, history)
        store.checkpoint(basis, block, history, projected=projected, coupling=coupling)


class Recurrence(NamedTuple):
    """What a product adds to the basis, the length of its rounding, and `blockᵀ A block`."""

    rest: dask.array.Array
    noise: Delayed
    diagonal: Delayed


def recurrence(
    operator: Operator,
    basis: Sequence[Block],
    block: dask.array.Array,
    coupling: np.ndarray,
    norm: float,
) -> Recurrence:
    """Take the last two blocks out of the product, which in exact arithmetic is all there is.

    What rounding leaves of the others is so small that one pass against the basis removes it.
    """
    product = operator.times(block, "lanczos")
    diagonal = overlaps("lanczos-overlap", [block], product)
    coefficients = task("lanczos-terms", np.vstack, [coupling.T, diagonal])
    rest = difference("lanczos-recurrence", product, [*basis[-1:], block], coefficients)
    noise = task("lanczos-terms", _noise, norm, diagonal)
    return Recurrence(rest, noise, diagonal)


def _is_far_off(goal: Goal, size: int, history: list[float | None]) -> bool:
    """A check is serial work, so none is made while the goal is clearly out of reach."""
    least_size = (2 if goal.guess else 3) * goal.count
    last_residual = history[-1] if history else None
    return size < least_size or (last_residual or 0) > _FAR_OFF * goal.tolerance


def _ritz_pairs(
    projected: np.ndarray, coupling: np.ndarray, goal: Goal
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the largest Ritz values, their vectors and the spares', and their residuals."""
    values, vectors = np.linalg.eigh(projected)
    values = values[::-1][: goal.count]
    vectors = vectors[:, ::-1][:, : goal.count + goal.spare]
    # A residual is all in the next block, which only the last block of the basis reaches.
    in_last_block = vectors[-coupling.shape[1] :, : goal.count]
    lengths = np.linalg.norm(coupling @ in_last_block, axis=0)
    residuals = goal.relative(lengths, values, max(_norm(projected), values[0]))
    return values, vectors, residuals


def _extended(projected: np.ndarray, coupling: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Add a block row and column to the block tridiagonal matrix `Vᵀ A V`."""
    size = len(projected)
    new = slice(size, None)
    previous = slice(size - coupling.shape[1], size)
    extended = np.pad(projected, (0, len(diagonal)))
    extended[new, new] = (diagonal + diagonal.T) / 2
    extended[new, previous] = coupling
    extended[previous, new] = coupling.T
    return extended


def _noise(norm: float, diagonal: np.ndarray) -> float:
    return ROUNDING * max(norm, _norm(diagonal))


def _norm(matrix: np.ndarray) -> float:
    return float(np.abs(matrix).max(initial=0))
