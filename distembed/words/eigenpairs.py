"""Decomposing the similarity matrix, and projecting every word onto its eigenvectors."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.corpus.counting.cooccurrence import Counts
from distembed.errors import ConvergenceWarning, InputError
from distembed.kernels.panels import whole_panels
from distembed.linalg.dense import DenseOperator
from distembed.linalg.gram import Centring, GramOperator
from distembed.linalg.lanczos import block_width, lanczos
from distembed.linalg.orthonormal import ROUNDING
from distembed.linalg.problem import Goal, Operator, Solution
from distembed.linalg.subspace import randomized, subspace_width
from distembed.linalg.tall import Tall, combination
from distembed.linalg.workbench import Workbench
from distembed.model.matrices import (
    WIDEST_BAND,
    Weighting,
    band_bytes,
    bands_of,
    coarsened,
    counts_array,
    weighted_array,
)
from distembed.model.neighbours import unit
from distembed.model.similarity import similarity_array
from distembed.runtime.collections import delayed_chunks
from distembed.runtime.graphs import task, tasks
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.metadata import write_group
from distembed.store.tiles import WIDEST_STRIP, Strips, count_matrix
from distembed.store.vectors import CHUNK_ROWS
from distembed.words.coordinates import Eigenpairs, EigenpairsRecord
from distembed.words.warm_start import spare_count, warm_start
from distembed.words.weights import Weights

_SOLVERS = {"lanczos": lanczos, "randomized": randomized}
_SMALL_VOCABULARY = 20_000
_SMALL_TOLERANCE, _LARGE_TOLERANCE = 1e-4, 2e-2
_USUAL_STEPS = 13


def eigenpairs_stage(
    options: BuildOptions, previous: Mapping[str, AnyStage] | None = None
) -> Stage[EigenpairsRecord]:
    """For a release, `previous` has the stages of the one before, or is empty.

    The solver starts from them, and leaves spare eigenvectors for the next.
    """
    inputs = ("vocabulary", "cooccurrence", "weights")
    routed = ("similarity", "centring") if options.similarity == "stored" else ()
    start = previous.get("eigenpairs") if previous else None
    settings = options.subset("centre", "solver", "dim", "max_steps", "seed", "tolerance")
    return Stage(
        "eigenpairs",
        EigenpairsRecord,
        inputs + routed,
        [settings, start and start.folder],
        partial(decompose, options, previous),
        partial(_cost, options),
        role="vectors",
        revision=3,
        finished=partial(_warn_of_shortfalls, options),
    )


def decompose(
    options: BuildOptions,
    previous: Mapping[str, AnyStage] | None,
    ctx: StageContext,
    *inputs: AnyStage,
) -> Delayed:
    """Solve `M^½ A M^½ = Q Λ Qᵀ`, and store `Λ` and the coordinates `A M^½ Q / Λ`."""
    stages = {stage.name: stage for stage in inputs}
    with ctx.reserved(4 * _side(options, stages) * _usual_basis(options)):  # It is read most.
        operator: Operator = (
            stored_operator(ctx, stages, options.centre)
            if options.similarity == "stored"
            else implicit_operator(ctx, stages["cooccurrence"], stages["weights"], options.centre)
        )
    small = operator.bands.size <= _SMALL_VOCABULARY
    tolerance = options.tolerance or (_SMALL_TOLERANCE if small else _LARGE_TOLERANCE)
    guess = warm_start(previous or {}, stages, operator.bands, options.seed)
    spare = 0 if previous is None else spare_count(options.dim)
    goal = Goal(options.dim, tolerance, options.max_steps, options.seed, guess, spare)
    solution = _SOLVERS[options.solver](Workbench(ctx, operator.rows), operator, goal)
    return project(ctx, operator, goal, solution, stages["weights"])


def project(
    ctx: StageContext, operator: Operator, goal: Goal, solution: Solution, weights: AnyStage
) -> Delayed:
    """Write the coordinates, then the spares'."""
    values = solution.values[solution.values > ROUNDING * max(solution.values[0], 0)]
    if not len(values):
        raise InputError("All words have the same contexts. Add more varied text.")
    spare = solution.coefficients.shape[1] - len(solution.values)
    scales = np.pad(values, (0, spare), "edge") ** -operator.power  # A spare's own may be zero.
    coefficients = np.zeros((len(solution.coefficients), whole_panels(len(scales))), np.float32)
    coefficients[:, : len(scales)] = solution.coefficients[:, : len(scales)] * scales
    vectors = combination("ritz-vectors", solution.basis, coefficients, coefficients.shape[1])
    vectors = Tall(ctx.persist(*vectors.chunks), vectors.width)
    origin = operator.project_origin(vectors)
    row_scales = task("read-weights", weights.read, "row_scales")
    strips, place = operator.bands.refined(CHUNK_ROWS), ctx.location / "coordinates"
    write = partial(_write_band, place, strips, len(scales), values)
    bands = zip(operator.bands, operator.project(vectors), strict=True)
    written = tasks("write-coordinates", write, [(*band, origin, row_scales) for band in bands])
    residual = float(solution.residuals.max())
    record: EigenpairsRecord = {
        "summary": f"{len(values)} in {len(solution.history)} steps, residual {residual:.1e}",
        "dim": len(values),
        "tolerance": goal.tolerance,
        "residual": residual,
        "converged": residual <= goal.tolerance,
        "history": solution.history,
        "warm_start": goal.guess is not None,
        "row_edges": strips.edges,
        "signs": [],
    }
    return task(
        "eigenpairs-record", _signed, ctx.location, record, values, solution.residuals, written
    )


class _WrittenBand(NamedTuple):
    """Each column's largest entry, and how well the eigenvectors describe each row.

    `captured` is the share of the row's squared length that lies along them. `spread` is the
    number of them that it effectively uses: its coordinates' participation ratio.
    """

    peaks: np.ndarray
    captured: np.ndarray
    spread: np.ndarray


def _write_band(
    place: Location,
    strips: Strips,
    width: int,
    eigenvalues: np.ndarray,
    band: slice,
    projected: np.ndarray,
    origin: np.ndarray,
    row_scales: np.ndarray,
) -> _WrittenBand:
    dim = len(eigenvalues)
    squares = np.square(projected[:, :dim] - origin[:dim].astype(np.float32))
    captured = squares @ eigenvalues.astype(np.float32)
    spread = np.square(unit(squares).sum(axis=1))
    # Centring would put all words without any context at one point.
    has_contexts = row_scales[band, None] > 0
    coordinates = np.where(has_contexts, projected[:, :width], np.float32(0))
    for strip, _ in strips.covering(band):
        rows = coordinates[strips[strip].start - band.start :][: strips.width(strip)]
        write_array(place / strip, rows, f"word_{strip}", "dimension")
    return _WrittenBand(_peaks(coordinates), captured, spread)


def _signed(
    place: Location,
    record: EigenpairsRecord,
    values: np.ndarray,
    residuals: np.ndarray,
    bands: list[_WrittenBand],
) -> EigenpairsRecord:
    """Note the sign of each column's largest entry."""
    write_group(place / "coordinates")
    write_array(place / "eigenvalues", values, "dimension")
    write_array(place / "residuals", residuals[: len(values)], "dimension")
    write_array(place / "captured", np.concatenate([band.captured for band in bands]), "word")
    write_array(place / "spread", np.concatenate([band.spread for band in bands]), "word")
    peaks = _peaks(np.array([band.peaks for band in bands]))
    return {**record, "signs": [-1 if peak < 0 else 1 for peak in peaks]}


def _peaks(values: np.ndarray) -> np.ndarray:
    highest, lowest = values.max(axis=0), values.min(axis=0)
    return np.where(highest >= -lowest, highest, lowest)


def _side(options: BuildOptions, stages: Mapping[str, AnyStage]) -> int:
    return stages["cooccurrence"].record[
        "row_edges" if options.similarity == "stored" else "column_edges"
    ][-1]


def _usual_basis(options: BuildOptions) -> int:
    """Return about how many columns the solver keeps at the default tolerance."""
    return 100 + 4 * options.dim if options.solver == "lanczos" else 0


def _cost(options: BuildOptions, size: JobSize) -> StageCost:
    """A task holds a band and its share of a product; a process, the blocks of one step."""
    words, dim = size.words, options.dim
    side = words if options.similarity == "stored" else size.columns
    width = (block_width if options.solver == "lanczos" else subspace_width)(dim)
    block, basis = 4 * side * width, min(side, _usual_basis(options))
    band = 8 * size.strip_nonzeros + block + 6 * min(words, WIDEST_BAND) * whole_panels(dim)
    own = 16 * MB + max(band, 4 * min(side, WIDEST_STRIP) * basis, 48 * MB)
    problem = (
        f"Only {words:,} words get vectors, fewer than --dim {dim}. "
        "Lower --dim or --min-count, widen --target-band, or add text."
    )
    return StageCost(
        MemoryNeed(
            own,
            resident=40 * words + 40 * basis**2 + 7 * block,
            remedy="lower --dim or --max-contexts",
        ),
        disk=4 * words * dim,
        tasks=(_USUAL_STEPS + 3) * (1.3 * size.strips + 5 * math.ceil(side / WIDEST_STRIP) + 6),
        scratch=4 * side * basis,
        problem=problem if words < dim else None,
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


def implicit_operator(
    ctx: StageContext, counts: Counts, weights: Weights, centred: bool
) -> GramOperator:
    weighting, centring = ctx.persist(
        task("read-weights", Weighting.read, weights),
        task("read-weights", _centring, weights, centred),
    )
    weighted = delayed_chunks(weighted_array(counts_array(counts), weighting))
    columns = count_matrix(counts).columns
    rows = ctx.hold(
        tasks("join-tiles", coarsened, [(own, columns.coarse()) for own in weighted]),
        band_bytes(counts, bands_of(counts)),
    )
    return GramOperator(rows, bands_of(counts), columns, centring)


def stored_operator(
    ctx: StageContext, stages: Mapping[str, AnyStage], centred: bool
) -> DenseOperator:
    matrix = similarity_array(stages, centred)
    [roots] = ctx.persist(task("read-weights", stages["weights"].read, "root_masses"))
    parts = ctx.hold(delayed_chunks(matrix), [4 * math.prod(matrix.chunksize)] * matrix.npartitions)
    origin = task("read-means", _centred_zeros, stages["centring"], centred)
    return DenseOperator(parts, Strips.regular(matrix.shape[0], matrix.chunksize[0]), roots, origin)


def _centring(weights: Weights, centred: bool) -> Centring:
    return Centring(weights.read("root_masses"), weights.read("mean_row") * centred)


def _centred_zeros(centring: AnyStage, centred: bool) -> np.ndarray:
    means = centring.read("row_means")
    return centring.record["grand_mean"] - means if centred else np.zeros_like(means)
