"""Randomized subspace iteration, whose basis has a fixed size."""

from functools import partial

import numpy as np

from distembed.kernels.panels import whole_panels
from distembed.linalg.problem import ROUNDING, Goal, Operator, Solution, report
from distembed.linalg.tall import Tall, Workbench, combination


def randomized(bench: Workbench, operator: Operator, goal: Goal) -> Solution:
    """Multiply an oversampled random block until its Ritz pairs meet the goal."""
    width = min(bench.strips.size, whole_panels(2 * goal.count))
    history: list[float | None] = []
    if restored := bench.restore():
        [block], state = restored
        shift, history = state["shift"], state["history"]
    else:
        shift, block = 0.0, goal.first_block(bench, width)
    while True:
        with operator.times(bench, block) as product:
            image, products = bench.write_measured(product, block.width, [block])
        projected = products[: block.width]
        values, vectors = np.linalg.eigh(-(projected + projected.T) / 2)
        values, norm = -values, float(np.abs(values).max())
        top, rotation = values[: goal.count], vectors[:, : goal.count]
        errors = partial(_squared_lengths, [image, block], np.vstack([rotation, -rotation * top]))
        residuals = goal.relative(np.sqrt(bench.total(errors)), top, norm)
        history.append(float(residuals.max()))
        if residuals.max() <= goal.tolerance or len(history) >= goal.max_steps:
            return Solution(top, residuals, [block], vectors[:, : goal.count + goal.spare], history)
        report(bench, history)
        # Powers favour large magnitudes. The shift keeps negative eigenvalues from winning.
        shift = max(shift, -values[-1], ROUNDING * norm)
        scaled = vectors / (np.abs(values) + shift)
        following = partial(combination, [image, block], np.vstack([scaled, scaled * shift]))
        spent = block
        block, _ = bench.orthonormalise(following, block.width)
        bench.discard(image, spent)
        bench.checkpoint([block], shift=shift, history=history)


def _squared_lengths(blocks: list[Tall], coefficients: np.ndarray, strip: int) -> np.ndarray:
    return np.square(combination(blocks, coefficients, strip), dtype=np.float64).sum(0)
