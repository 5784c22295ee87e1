"""Block Lanczos with full reorthogonalisation."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from distembed.kernels.panels import PANEL, whole_panels
from distembed.linalg.problem import ROUNDING, Goal, Operator, Solution, report
from distembed.linalg.tall import StripOf, Tall, Workbench, combination, overlaps

_FAR = 5


def lanczos(bench: Workbench, operator: Operator, goal: Goal) -> Solution:
    """Grow a Krylov basis a block at a time, until its Ritz pairs meet the goal."""
    # Narrow blocks need fewer columns in all; wide ones need fewer passes over the matrix.
    width = min(bench.strips.size, max(PANEL, whole_panels(goal.count // 2 - PANEL // 2)))
    history: list[float | None] = []
    if restored := bench.restore():
        (*basis, block), state = restored
        projected, coupling, history = state["projected"], state["coupling"], state["history"]
    else:
        basis, block = [], goal.first_block(bench, width)
        projected, coupling = np.zeros((0, 0)), np.zeros((block.width, 0))
    while True:
        basis.append(block)
        image = bench.new(block.width)
        with operator.times(bench, block) as product:
            diagonal = bench.total(partial(_keep_image, product, image, block))
        projected = _extended(projected, coupling, diagonal)
        norm = float(np.abs(projected).max())
        # The three-term recurrence comes first, so one pass against the whole basis is enough.
        rest = partial(_without, image, basis[-2:], np.vstack([coupling.T, diagonal]))
        block, coupling = bench.orthonormalise(rest, block.width, basis, ROUNDING * norm)
        bench.discard(image)
        size, last = len(projected), len(history) + 1 >= goal.max_steps
        if not block.width and size < min(2 * goal.count, bench.strips.size):
            # The basis is invariant, but may hold too few copies of a repeated eigenvalue.
            block, _ = bench.orthonormalise(bench.random(width, goal.seed, size), width, basis)
            coupling = np.zeros((block.width, basis[-1].width))
        # A check is serial work, so none is made while the goal is clearly far off.
        far = size < (2 if goal.guess else 3) * goal.count
        far |= bool(history and (history[-1] or 0) > _FAR * goal.tolerance)
        history.append(None)
        if not block.width or (size >= goal.count and (last or not far)):
            values, vectors = _largest(projected, goal.count + goal.spare)
            values, newest = values[: goal.count], vectors[-basis[-1].width :, : goal.count]
            lengths = np.linalg.norm(coupling @ newest, axis=0)
            residuals = goal.relative(lengths, values, max(norm, values[0]))
            history[-1] = float(residuals.max())
            if last or residuals.max() <= goal.tolerance:
                return Solution(values, residuals, basis, vectors, history)
        report(bench, history)
        bench.checkpoint([*basis, block], projected=projected, coupling=coupling, history=history)


def _keep_image(product: StripOf, image: Tall, block: Tall, strip: int) -> np.ndarray:
    image[strip] = values = product(strip)
    return overlaps([block], strip, values)


def _without(image: Tall, blocks: Sequence[Tall], amounts: np.ndarray, strip: int) -> np.ndarray:
    known = combination(blocks, amounts, strip)
    return np.subtract(image[strip], known, out=known)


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
