"""What both solvers are given, and what they return."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from dask.delayed import Delayed

from distembed.linalg.orthonormal import ROUNDING
from distembed.linalg.tall import Tall, random_block
from distembed.linalg.workbench import Workbench
from distembed.store.tiles import Strips


class Operator(Protocol):
    """A symmetric matrix with the eigenvalues of `M^½ A M^½`, for `A` and diagonal masses `M`.

    Attributes
    ----------
    rows
        The chunks of the blocks that it multiplies.
    bands
        The chunks of `A`'s rows.
    power
        The coordinates of `A`'s rows are `project` of the eigenvectors, over this power of their
        eigenvalues.
    """

    rows: Strips
    bands: Strips
    power: float

    def times(self, block: Tall, name: str) -> Tall:
        """Return the product, from tasks whose names start with `name`."""

    def enter(self, block: Tall) -> Tall:
        """Take guesses at the eigenvectors of `M^½ A M^½`, in `bands`, to guesses at its own."""

    def project(self, block: Tall) -> list[Delayed]: ...

    def project_origin(self, block: Tall) -> Delayed:
        """Return what `project` gives for a row that had only zeros before centring."""


@dataclass(frozen=True)
class Goal:
    """Find `count` eigenpairs with `|A q - λ q| <= tolerance * λ`, in `max_steps` products.

    `guess` makes a block of a given width, in the operator's bands, that is near the eigenvectors.
    The next `spare` vectors are returned too, as far as the basis has them, but need not converge.
    """

    count: int
    tolerance: float
    max_steps: int
    seed: int
    guess: Callable[[int], Tall] | None = None
    spare: int = 0

    def first_block(self, bench: Workbench, operator: Operator, width: int) -> Tall:
        if (
            self.guess
            and (block := bench.orthonormalise(operator.enter(self.guess(width)))[0]).width
        ):
            return block
        return bench.orthonormalise(random_block(bench.rows, width, self.seed))[0]

    def relative(self, residuals: np.ndarray, values: np.ndarray, norm: float) -> np.ndarray:
        """Divide residuals by their eigenvalues, allowing for what float32 cannot resolve."""
        scale = np.maximum(np.abs(values), ROUNDING * norm / self.tolerance)
        return residuals / np.maximum(scale, np.finfo(float).tiny)


@dataclass(frozen=True)
class Solution:
    """The largest eigenvalues, falling. The eigenvectors and spares are `basis @ coefficients`."""

    values: np.ndarray
    residuals: np.ndarray
    basis: Sequence[Tall]
    coefficients: np.ndarray
    history: list[float | None]
