"""What both solvers are given, and what they return."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from distembed.linalg.tall import StripOf, Tall, Workbench
from distembed.store.tiles import Strips

# float32 products are no more exact than this share of the largest eigenvalue.
ROUNDING = 2e-6


class Operator(Protocol):
    """The similarity matrix `A`, centred or not, between the roots of the words' masses `M`."""

    @property
    def strips(self) -> Strips: ...

    def times(
        self, bench: Workbench, block: Tall, symmetric: bool = True
    ) -> AbstractContextManager[StripOf]:
        """Give the strips of `M^½ A M^½ block`, or of `A M^½ block` if not `symmetric`."""


@dataclass(frozen=True)
class Goal:
    """Find `count` eigenpairs with `|A q - λ q| <= tolerance * λ`, in `max_steps` products.

    `guess` makes a block of a given width, from a seed, that is near the eigenvectors. The
    next `spare` vectors are returned too, as far as the basis has them, but need not converge.
    """

    count: int
    tolerance: float
    max_steps: int
    seed: int
    guess: Callable[[Workbench, int, int], Tall] | None = None
    spare: int = 0

    def first_block(self, bench: Workbench, width: int) -> Tall:
        if not self.guess:
            return bench.orthonormalise(bench.random(width, self.seed), width)[0]
        guessed = self.guess(bench, width, self.seed)
        block, _ = bench.orthonormalise(guessed.__getitem__, width)
        bench.discard(guessed)
        return block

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


def report(bench: Workbench, history: list[float | None]) -> None:
    residual = "" if history[-1] is None else f", residual {history[-1]:.1e}"
    bench.work.progress.note(f"step {len(history)}{residual}")
