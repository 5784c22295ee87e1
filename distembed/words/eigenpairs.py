"""Decomposing the similarity matrix, and projecting every word onto its eigenvectors."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from distembed.config import BuildOptions
from distembed.contexts.tile_plan import WIDEST_STRIP
from distembed.errors import ConvergenceWarning, InputError
from distembed.kernels.panels import whole_panels
from distembed.linalg.lanczos import lanczos
from distembed.linalg.problem import ROUNDING, Goal, Operator, Solution
from distembed.linalg.subspace import randomized
from distembed.linalg.tall import StripOf, Workbench, combination
from distembed.runtime import needs
from distembed.runtime.budget import Need
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.arrays import write_array, write_group
from distembed.store.location import Location
from distembed.store.manifest import Stage
from distembed.words.warm_start import WarmStart

_SOLVERS = {"lanczos": lanczos, "randomized": randomized}
_SMALL_VOCABULARY = 20_000
_SMALL_TOLERANCE, _LARGE_TOLERANCE = 1e-4, 1e-2


def decompose(
    runner: Runner,
    matrix: Stage,
    operator: Operator,
    options: BuildOptions,
    start: WarmStart | None = None,
    spare: int = 0,
) -> Stage:
    """Solve `M^½ A M^½ = Q Λ Qᵀ`, and store `Λ` and the coordinates `A M^½ Q / Λ`."""
    small = operator.strips.size <= _SMALL_VOCABULARY
    tolerance = options.tolerance or (_SMALL_TOLERANCE if small else _LARGE_TOLERANCE)

    def make(work: Work) -> Record:
        bench = Workbench(work.unrecorded(), operator.strips)
        guess = start.block if start else None
        goal = Goal(options.dim, tolerance, options.max_steps, options.seed, guess, spare)
        solution = _SOLVERS[options.solver](bench, operator, goal)
        values = solution.values[solution.values > ROUNDING * max(solution.values[0], 0)]
        if not len(values):
            raise InputError("All words have the same contexts. Add more varied text.")
        signs = _project(bench, operator, solution, values)
        write_array(work.location / "eigenvalues", values)
        write_array(work.location / "residuals", solution.residuals[: len(values)])
        residual = float(solution.residuals.max())
        return {
            "summary": f"{len(values)} in {len(solution.history)} steps, residual {residual:.1e}",
            "dim": len(values),
            "tolerance": tolerance,
            "residual": residual,
            "converged": residual <= tolerance,
            "history": solution.history,
            "warm_start": start is not None,
            "row_edges": operator.strips.edges,
            "signs": signs,
        }

    settings = options.subset("centre", "solver", "dim", "max_steps", "seed")
    stage = runner.stage(
        "eigenpairs",
        [matrix, start.old_eigenpairs] if start else [matrix],
        [settings, tolerance],
        make,
        solver_need(operator.strips.size, options),
    )
    _warn_of_shortfalls(stage.record, options)
    return stage


def solver_need(words: int, options: BuildOptions) -> Need:
    basis = min(words, usual_basis(options.dim))
    return needs.eigenpairs(words, min(words, WIDEST_STRIP), options.dim, basis)


def usual_basis(dim: int) -> int:
    """Return about how many columns Lanczos needs at the default tolerance."""
    return 200 + 5 * dim


def _project(
    bench: Workbench, operator: Operator, solution: Solution, values: np.ndarray
) -> list[int]:
    """Write the coordinates, then the spares'. Return the sign of each one's largest entry."""
    spare = solution.coefficients.shape[1] - len(solution.values)
    values = np.pad(values, (0, spare), "edge")  # A spare's own eigenvalue may be zero.
    coefficients = np.zeros((len(solution.coefficients), whole_panels(len(values))))
    coefficients[:, : len(values)] = solution.coefficients[:, : len(values)] / values
    scaled = bench.write(partial(combination, solution.basis, coefficients), coefficients.shape[1])
    bench.discard(*solution.basis)
    place = bench.work.location / "coordinates"
    write_group(place)
    with operator.times(bench, scaled, symmetric=False) as product:
        peaks = np.array(bench.each(partial(_write_strip, product, place, len(values))))
    return [-1 if peak < 0 else 1 for peak in _peaks(peaks)]


def _write_strip(product: StripOf, place: Location, dim: int, strip: int) -> np.ndarray:
    coordinates = product(strip)[:, :dim]
    write_array(place / strip, coordinates)
    return _peaks(coordinates)


def _peaks(values: np.ndarray) -> np.ndarray:
    highest, lowest = values.max(axis=0), values.min(axis=0)
    return np.where(highest >= -lowest, highest, lowest)


def _warn_of_shortfalls(record: Mapping[str, Any], options: BuildOptions) -> None:
    if not record["converged"]:
        warnings.warn(
            f"The solver has not converged: its residual is {record['residual']:.1e} after "
            f"{len(record['history'])} steps, above {record['tolerance']:g}. Raise --max-steps.",
            ConvergenceWarning,
            stacklevel=2,
        )
    if record["dim"] < options.dim:
        warnings.warn(
            f"Only {record['dim']} of the {options.dim} largest eigenvalues are positive, so the "
            f"vectors have {record['dim']} dimensions. Lower --dim, or add text.",
            ConvergenceWarning,
            stacklevel=2,
        )
