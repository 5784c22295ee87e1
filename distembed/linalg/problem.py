"""What both solvers are given, and what they return."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import dask.array
import numpy as np

from distembed.linalg.blocks import ROUNDING, Block, orthonormalise, random_block
from distembed.linalg.operators import Operator
from distembed.runtime.stage_context import StageContext


@dataclass(frozen=True)
class Goal:
    """Find `count` eigenpairs with `|A q - λ q| <= tolerance * λ`, in `max_steps` products.

    Attributes
    ----------
    guess
        Makes a block of a given width, with a row for each of the matrix's, that lies near the
        eigenvectors. Without one, the solver starts from a random block.
    start
        Makes a random block of a given width, in the operator's own rows, if not just any will do.
    spare
        So many further vectors are returned if the basis has them. They need not converge.
    """

    count: int
    tolerance: float
    max_steps: int
    seed: int
    guess: Callable[[int], dask.array.Array] | None = None
    spare: int = 0
    start: Callable[[int], dask.array.Array] | None = None

    def first_block(self, ctx: StageContext, operator: Operator, width: int) -> dask.array.Array:
        if self.guess:
            block = orthonormalise(ctx, operator.enter(self.guess(width))).block
            if block.shape[1]:
                return block
        if self.start:
            return orthonormalise(ctx, self.start(width)).block
        return orthonormalise(ctx, random_block(operator.block_rows, width, self.seed)).block

    def relative(self, residuals: np.ndarray, values: np.ndarray, norm: float) -> np.ndarray:
        """Divide residuals by their eigenvalues, allowing for what float32 cannot resolve."""
        scale = np.maximum(np.abs(values), ROUNDING * norm / self.tolerance)
        return residuals / np.maximum(scale, np.finfo(float).tiny)


@dataclass(frozen=True)
class Solution:
    """The largest eigenvalues, falling, and their relative residuals.

    The eigenvectors, followed by the spares, are `basis @ coefficients`. `history` has the largest
    residual after each step, or None where it was not worked out.
    """

    values: np.ndarray
    residuals: np.ndarray
    basis: Sequence[Block]
    coefficients: np.ndarray
    history: list[float | None]
