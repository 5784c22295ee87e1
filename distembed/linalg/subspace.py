"""Randomized subspace iteration, whose basis has a fixed size."""

from __future__ import annotations

import numpy as np

from distembed.kernels.panels import whole_panels
from distembed.linalg.orthonormal import ROUNDING
from distembed.linalg.problem import Goal, Operator, Solution
from distembed.linalg.tall import Tall, combination, overlaps
from distembed.linalg.workbench import Workbench


def subspace_width(count: int) -> int:
    return whole_panels(2 * count)


def randomized(bench: Workbench, operator: Operator, goal: Goal) -> Solution:
    """Multiply an oversampled random block until its Ritz pairs meet the goal."""
    ctx, width = bench.ctx, min(bench.rows.size, subspace_width(goal.count))
    history: list[float | None] = []
    if restored := bench.restore():
        [block], history, state = restored
        [shift] = state["shift"].tolist()
    else:
        shift, block = 0.0, goal.first_block(bench, operator, width)
    while True:
        image = operator.times(block, "subspace")
        overlap, *chunks = ctx.persist(overlaps("subspace-overlap", [block], image), *image.chunks)
        [projected], image = ctx.compute(overlap), Tall(chunks, block.width)
        values, vectors = np.linalg.eigh(-(projected + projected.T) / 2)
        values, norm = -values, float(np.abs(values).max())
        top, rotation = values[: goal.count], vectors[:, : goal.count]
        amounts = np.vstack([rotation, -rotation * top])
        errors = combination("subspace-residual", [image, block], amounts, len(top))
        [squares] = ctx.compute(overlaps("subspace-residual", [errors], errors))
        residuals = goal.relative(np.sqrt(squares.diagonal()), top, norm)
        history.append(float(residuals.max()))
        if residuals.max() <= goal.tolerance or len(history) >= goal.max_steps:
            return Solution(top, residuals, [block], vectors[:, : goal.count + goal.spare], history)
        # Powers favour large magnitudes. The shift keeps negative eigenvalues from winning.
        shift = max(shift, -values[-1], ROUNDING * norm)
        scaled = vectors / (np.abs(values) + shift)
        amounts = np.vstack([scaled, scaled * shift])
        following = combination("subspace-power", [image, block], amounts, block.width)
        block = bench.orthonormalise(following)[0]
        bench.checkpoint([block], history, shift=np.array([shift]))
