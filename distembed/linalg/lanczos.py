"""Block Lanczos with full reorthogonalisation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from dask.delayed import Delayed

from distembed.kernels.panels import PANEL, whole_panels
from distembed.linalg.orthonormal import ROUNDING
from distembed.linalg.problem import Goal, Operator, Solution
from distembed.linalg.tall import Tall, difference, overlaps, random_block
from distembed.linalg.workbench import Workbench
from distembed.runtime.graphs import task

_FAR = 5


def block_width(count: int) -> int:
    """Narrow blocks need fewer columns in all; wide ones need fewer passes over the matrix."""
    return max(PANEL, whole_panels(count // 3 - PANEL // 2))


def lanczos(bench: Workbench, operator: Operator, goal: Goal) -> Solution:
    """Grow a Krylov basis a block at a time, until its Ritz pairs meet the goal."""
    width = min(bench.rows.size, block_width(goal.count))
    history: list[float | None] = []
    if restored := bench.restore():
        (*basis, block), history, state = restored
        projected, coupling = state["projected"], state["coupling"]
    else:
        basis, block = [], goal.first_block(bench, operator, width)
        projected, coupling = np.zeros((0, 0)), np.zeros((block.width, 0))
    while True:
        rest, noise, diagonal = recurrence(operator, basis, block, coupling, _norm(projected))
        following, next_coupling, [diagonal] = bench.orthonormalise(
            rest, [*basis, block], noise, diagonal
        )
        basis.append(bench.keep(block))
        projected = _extended(projected, coupling, diagonal)
        block, coupling = following, next_coupling
        size, last = len(projected), len(history) + 1 >= goal.max_steps
        if not block.width and size < min(2 * goal.count, bench.rows.size):
            # The basis is invariant, but may hold too few copies of a repeated eigenvalue.
            block = bench.orthonormalise(random_block(bench.rows, width, goal.seed, size), basis)[0]
            coupling = np.zeros((block.width, basis[-1].width))
        # A check is serial work, so none is made while the goal is clearly far off.
        far = size < (2 if goal.guess else 3) * goal.count
        far |= bool(history and (history[-1] or 0) > _FAR * goal.tolerance)
        history.append(None)
        if not block.width or (size >= goal.count and (last or not far)):
            values, vectors = _largest(projected, goal.count + goal.spare)
            values, newest = values[: goal.count], vectors[-basis[-1].width :, : goal.count]
            lengths = np.linalg.norm(coupling @ newest, axis=0)
            residuals = goal.relative(lengths, values, max(_norm(projected), values[0]))
            history[-1] = float(residuals.max())
            if last or residuals.max() <= goal.tolerance:
                return Solution(values, residuals, basis, vectors, history)
        bench.checkpoint([*basis, block], history, projected=projected, coupling=coupling)


def recurrence(
    operator: Operator, basis: Sequence[Tall], block: Tall, coupling: np.ndarray, norm: float
) -> tuple[Tall, Delayed, Delayed]:
    """Return what a product adds to the basis, the length of its rounding, and `blockᵀ A block`.

    The three-term recurrence comes first, so one pass against the whole basis is enough.
    """
    image = operator.times(block, "lanczos")
    diagonal = overlaps("lanczos-diagonal", [block], image)
    amounts = task("lanczos-terms", np.vstack, [coupling.T, diagonal])
    rest = difference("lanczos-recurrence", image, [*basis[-1:], block], amounts)
    return rest, task("lanczos-terms", _noise, norm, diagonal), diagonal


def _noise(norm: float, diagonal: np.ndarray) -> float:
    return ROUNDING * max(norm, _norm(diagonal))


def _norm(matrix: np.ndarray) -> float:
    return float(np.abs(matrix).max(initial=0))


def _extended(projected: np.ndarray, coupling: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Add a block row and column to the block tridiagonal matrix `Vᵀ A V`."""
    old = len(projected)
    grown = np.pad(projected, (0, len(diagonal)))
    grown[old:, old:] = (diagonal + diagonal.T) / 2
    grown[old:, old - coupling.shape[1] : old] = coupling
    grown[old - coupling.shape[1] : old, old:] = coupling.T
    return grown


def _largest(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], vectors[:, ::-1][:, :count]
