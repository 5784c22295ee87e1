"""Step 5: decomposing the centred matrix, and projecting every word onto its eigenvectors.

`A` is the centred similarity matrix, and `M` is diagonal, with each word's mass.
"""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from functools import partial

import dask.array
import numpy as np
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.corpus.counting.cooccurrence import Counts
from distembed.errors import ConvergenceWarning, InputError
from distembed.kernels.panels import whole_panels
from distembed.linalg.blocks import ROUNDING, combination
from distembed.linalg.lanczos import block_width, lanczos
from distembed.linalg.operators import DenseOperator, GramOperator, Operator
from distembed.linalg.problem import Goal, Solution
from distembed.linalg.sparse_block import SparseBlock
from distembed.linalg.subspace import randomized, subspace_width
from distembed.model.matrices import (
    MOST_CHUNK_ROWS,
    chunk_bytes,
    counts_array,
    row_chunks,
    weighted_array,
)
from distembed.model.similarity import similarity_array
from distembed.model.weighting import Weighting
from distembed.runtime.collections import blockwise, hold_rows, row_numbers, split_rows
from distembed.runtime.graphs import task
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.tiles import WIDEST_STRIP, count_matrix
from distembed.words.coordinates import (
    Eigenpairs,
    EigenpairsRecord,
    stored_strips,
    write_coordinates,
    write_projection,
)
from distembed.words.warm_start import Stages, hashed_start, spare_count, warm_start
from distembed.words.weights import Weights

_SOLVERS = {"lanczos": lanczos, "randomized": randomized}
# Up to this many words, a tight tolerance costs next to nothing.
_SMALL_VOCABULARY = 20_000
# Up to this many tokens, refinement keeps a fifth or more of the eigenvectors, so they converge.
_SMALL_CORPUS = 12.5e6
_TIGHT_TOLERANCE = 1e-4
_USUAL_TOLERANCE = 2e-2
_USUAL_STEPS = 13
# A short solve takes this many steps, or enough for this many columns for each dimension.
_SHORT_STEPS = 6
_SHORT_BASIS = 1.9


def decompose(
    options: BuildOptions, previous: Stages | None, ctx: StageContext, *inputs: AnyStage
) -> Delayed:
    """Solve `M^½ A M^½ = Q Λ Qᵀ`, and store `Λ` and the coordinates `A M^½ Q / Λ`."""
    stages = {stage.name: stage for stage in inputs}
    counts = count_matrix(stages["cooccurrence"])
    is_stored = options.similarity == "stored"

    # The basis is read more often than the matrix, so it has the first claim on memory.
    basis_rows = counts.rows.size if is_stored else counts.columns.size
    operator: Operator
    with ctx.reserved(4 * basis_rows * _usual_basis_width(options)):
        if is_stored:
            operator = stored_operator(ctx, stages, options.centre)
        else:
            operator = implicit_operator(
                ctx, stages["cooccurrence"], stages["weights"], options.centre
            )

    is_small = counts.rows.size <= _SMALL_VOCABULARY
    tolerance = options.tolerance or (_TIGHT_TOLERANCE if is_small else _USUAL_TOLERANCE)
    goal = Goal(options.dim, tolerance, options.max_steps, options.seed)
    if _is_short(options, counts.rows.size, stages["vocabulary"].record["tokens"]):
        start = partial(
            hashed_start,
            stages["vocabulary"],
            stages["cooccurrence"],
            operator.block_rows,
            options.seed,
        )
        goal = replace(goal, max_steps=_short_steps(options.dim), start=start)
    elif previous is not None:
        guess = warm_start(previous, stages, operator.matrix_rows, options.seed)
        goal = replace(goal, guess=guess, spare=spare_count(options.dim))
    solution = _SOLVERS[options.solver](ctx, operator, goal)
    is_updatable = not is_stored and not options.uses_hierarchy
    return project(ctx, operator, goal, solution, stages["weights"], is_updatable)


def _is_short(options: BuildOptions, words: int, tokens: int) -> bool:
    """Say whether a few steps will do, since refinement needs no converged start."""
    is_users_goal = options.tolerance is not None or options.max_steps < _short_steps(options.dim)
    is_usual = options.solver == "lanczos" and options.similarity == "implicit"
    is_large = words > _SMALL_VOCABULARY and tokens > _SMALL_CORPUS
    return bool(options.refine) and is_usual and is_large and not is_users_goal


def _short_steps(dim: int) -> int:
    return max(_SHORT_STEPS, math.ceil(_SHORT_BASIS * dim / block_width(dim)))


def implicit_operator(
    ctx: StageContext, counts: Counts, weights: Weights, centred: bool
) -> GramOperator:
    """Return `A = (X - mean) (X - mean)ᵀ` as its factors, which stay sparse."""
    rows = row_chunks(counts)
    columns = count_matrix(counts).columns.coarse()
    mean_row = task("read-weights", _mean_row, weights, centred)
    weighting, root_masses, mean, column_numbers = ctx.persist(
        task("read-weights", Weighting.read, weights),
        _root_masses(weights, rows.widths),
        split_rows("split-mean", mean_row, columns.widths),
        row_numbers(columns.widths),
    )
    matrix = weighted_array(counts_array(counts), weighting)
    join_tiles = partial(SparseBlock.coarsened, columns=columns)
    matrix = blockwise("join-tiles", join_tiles, "ij", (matrix, "ij"), meta=matrix._meta)
    matrix = hold_rows(ctx, matrix, chunk_bytes(counts, rows))
    return GramOperator(matrix, root_masses, mean, column_numbers)


def stored_operator(ctx: StageContext, stages: Stages, centred: bool) -> DenseOperator:
    """Return `A` from the stored similarities, which each chunk's task centres."""
    matrix = similarity_array(stages, centred)
    heights = matrix.chunks[0]
    [root_masses] = ctx.persist(_root_masses(stages["weights"], heights))
    centred_zeros = task("read-means", _centred_zeros, stages["centring"], centred)
    origin = split_rows("split-means", centred_zeros, heights, np.float64)
    matrix = hold_rows(ctx, matrix, [4 * height * matrix.shape[1] for height in heights])
    return DenseOperator(matrix, root_masses, origin)


def _root_masses(weights: Weights, chunk_sizes: tuple[int, ...]) -> dask.array.Array:
    root_masses = task("read-weights", weights.read, "root_masses")
    return split_rows("split-masses", root_masses, chunk_sizes)


def _mean_row(weights: Weights, centred: bool) -> np.ndarray:
    mean = weights.read("mean_row")
    return mean if centred else np.zeros_like(mean)


def _centred_zeros(centring: AnyStage, centred: bool) -> np.ndarray:
    """Return the row of `A` for a word whose similarities are all 0."""
    means = centring.read("row_means")
    return centring.record["grand_mean"] - means if centred else np.zeros_like(means)


def project(
    ctx: StageContext,
    operator: Operator,
    goal: Goal,
    solution: Solution,
    weights: Weights,
    keeps_projection: bool,
) -> Delayed:
    """Store the words' coordinates along the positive eigenpairs, and then along the spares."""
    is_positive = solution.values > ROUNDING * max(solution.values[0], 0)
    eigenvalues = solution.values[is_positive]
    if not len(eigenvalues):
        raise InputError("All words have the same contexts. Add more varied text.")

    # A spare takes the last eigenvalue, since its own may be zero.
    spare = solution.coefficients.shape[1] - len(solution.values)
    scales = np.pad(eigenvalues, (0, spare), "edge") ** -operator.power
    width = len(scales)
    coefficients = np.zeros((len(solution.coefficients), whole_panels(width)), np.float32)
    coefficients[:, :width] = solution.coefficients[:, :width] * scales
    eigenvectors = combination("ritz-vectors", solution.basis, coefficients, whole_panels(width))
    [eigenvectors] = ctx.persist(eigenvectors)

    coordinates = operator.project(eigenvectors)
    origin = operator.project_origin(eigenvectors)
    signs = write_coordinates(ctx.location, coordinates, origin, eigenvalues, width, weights)
    writes = write_projection(ctx, eigenvectors[:, : len(eigenvalues)]) if keeps_projection else []

    residual = float(solution.residuals.max())
    steps = len(solution.history)
    record: EigenpairsRecord = {
        "summary": f"{len(eigenvalues)} in {steps} steps, residual {residual:.1e}",
        "dim": len(eigenvalues),
        # A short solve is done after its steps, whatever the residual.
        "tolerance": None if goal.start else goal.tolerance,
        "residual": residual,
        "converged": goal.start is not None or residual <= goal.tolerance,
        "history": solution.history,
        "warm_start": goal.guess is not None,
        "has_projection": keeps_projection,
        "row_edges": stored_strips(coordinates).edges,
        "signs": [],
    }
    residuals = solution.residuals[is_positive]
    finish = partial(_finish, ctx.location, record, eigenvalues, residuals)
    return task("eigenpairs-record", finish, signs, writes)


def _finish(
    folder: Location,
    record: EigenpairsRecord,
    eigenvalues: np.ndarray,
    residuals: np.ndarray,
    signs: list[int],
    _written: list[None],
) -> EigenpairsRecord:
    write_array(folder / "eigenvalues", eigenvalues, "dimension")
    write_array(folder / "residuals", residuals, "dimension")
    return {**record, "signs": signs}


def eigenpairs_stage(
    options: BuildOptions, previous: Stages | None = None
) -> Stage[EigenpairsRecord]:
    """For a release, `previous` has the stages of the one before, or is empty.

    The solver starts from them, and leaves spare eigenvectors for the next.
    """
    inputs = ["vocabulary", "cooccurrence", "weights"]
    if options.similarity == "stored":
        inputs += ["similarity", "centring"]
    start = previous["eigenpairs"].folder if previous and "eigenpairs" in previous else None
    settings = options.subset("centre", "solver", "dim", "max_steps", "seed", "tolerance")
    return Stage(
        "eigenpairs",
        EigenpairsRecord,
        inputs=tuple(inputs),
        settings=[settings, bool(options.refine), start],
        graph=partial(decompose, options, previous),
        cost=partial(_cost, options),
        role="vectors",
        revision=4,
        finished=partial(_warn_of_shortfalls, options),
    )


def _usual_basis_width(options: BuildOptions) -> int:
    """Return about how many columns the solver keeps at the default tolerance."""
    return 100 + 4 * options.dim if options.solver == "lanczos" else 0


def _cost(options: BuildOptions, size: JobSize) -> StageCost:
    """A task holds a chunk of the matrix or of the basis. A process holds one step's blocks."""
    basis_rows = size.words if options.similarity == "stored" else size.columns
    basis_width = min(basis_rows, _usual_basis_width(options))
    width = block_width(options.dim) if options.solver == "lanczos" else subspace_width(options.dim)
    block = 4 * basis_rows * width

    projected = 6 * min(size.words, MOST_CHUNK_ROWS) * whole_panels(options.dim)
    multiplying = 8 * size.strip_nonzeros + block + projected
    orthogonalising = 4 * min(basis_rows, WIDEST_STRIP) * basis_width
    need = MemoryNeed(
        16 * MB + max(multiplying, orthogonalising, 48 * MB),
        resident=40 * size.words + 40 * basis_width**2 + 7 * block,
        remedy="lower --dim or --max-contexts",
    )

    problem = None
    if size.words < options.dim:
        problem = (
            f"Only {size.words:,} words get vectors, fewer than --dim {options.dim}. "
            "Lower --dim or --min-count, widen --target-band, or add text."
        )
    is_short = _is_short(options, size.words, size.tokens)
    steps = _short_steps(options.dim) if is_short else _USUAL_STEPS
    tasks_per_step = 1.3 * size.strips + 5 * math.ceil(basis_rows / WIDEST_STRIP) + 6
    return StageCost(
        need,
        disk=4 * (size.words + size.columns) * options.dim,
        tasks=(steps + 3) * tasks_per_step,
        scratch=4 * basis_rows * basis_width,
        problem=problem,
    )


def _warn_of_shortfalls(options: BuildOptions, eigenpairs: Eigenpairs, size: JobSize) -> JobSize:
    record = eigenpairs.record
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
    return size
