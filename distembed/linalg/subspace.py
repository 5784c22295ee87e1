"""Randomized subspace iteration, whose basis has a fixed size."""

from __future__ import annotations

import numpy as np

from distembed.kernels.panels import whole_panels
from distembed.linalg.block_store import BlockStore
from distembed.linalg.blocks import ROUNDING, combination, orthonormalise, overlaps
from distembed.linalg.operators import Operator
from distembed.linalg.problem import Goal, Solution
from distembed.runtime.stage_context import StageContext


def subspace_width(count: int) -> int:
    return whole_panels(2 * count)


def randomized(ctx: StageContext, operator: Operator, goal: Goal) -> Solution:
    """Multiply an oversampled random block until its Ritz pairs meet the goal."""
    store = BlockStore(ctx, operator.block_rows)
    checkpoint = store.restore()
    if checkpoint:
        block = checkpoint.block
        history = checkpoint.history
        shift = checkpoint.arrays["shift"].item()
    else:
        width = min(operator.block_rows.size, subspace_width(goal.count))
        block = goal.first_block(ctx, operator, width)
        history = []
        shift = 0.0

    while True:
        # The Ritz pairs are the eigenpairs of `blockᵀ A block`, largest first.
        product = operator.times(block, "subspace")
        product, overlap = ctx.persist(product, overlaps("subspace-overlap", [block], product))
        [projected] = ctx.compute(overlap)
        negated_values, vectors = np.linalg.eigh(-(projected + projected.T) / 2)
        values = -negated_values
        norm = float(np.abs(values).max())
        wanted_values = values[: goal.count]
        wanted_vectors = vectors[:, : goal.count]

        # Their residuals are the columns of `A block q - λ block q`.
        coefficients = np.vstack([wanted_vectors, -wanted_vectors * wanted_values])
        errors = combination(
            "subspace-residual", [product, block], coefficients, len(wanted_values)
        )
        [squares] = ctx.compute(overlaps("subspace-residual", [errors], errors))
        residuals = goal.relative(np.sqrt(squares.diagonal()), wanted_values, norm)
        history.append(float(residuals.max()))
        if residuals.max() <= goal.tolerance or len(history) >= goal.max_steps:
            with_spares = vectors[:, : goal.count + goal.spare]
            return Solution(wanted_values, residuals, [block], with_spares, history)

        # Powers favour large magnitudes. The shift keeps negative eigenvalues from winning.
        shift = max(shift, -values[-1], ROUNDING * norm)
        scaled = vectors / (np.abs(values) + shift)
        coefficients = np.vstack([scaled, scaled * shift])
        following = combination("subspace-power", [product, block], coefficients, block.shape[1])
        block = orthonormalise(ctx, following).block
        store.checkpoint([], block, history, shift=np.array([shift]))
