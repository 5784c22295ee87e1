import itertools

import dask
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from distembed.linalg import gram
from distembed.linalg.dense import DenseOperator
from distembed.linalg.lanczos import lanczos
from distembed.linalg.problem import Goal
from distembed.linalg.subspace import randomized
from distembed.linalg.tall import Tall, combination
from distembed.linalg.workbench import Workbench
from distembed.runtime.graphs import tasks
from distembed.store.tiles import SparseBlock, Strips, Tile
from tests.engines import open_work

SPECTRA = {
    "slow": 1 / np.arange(1, 401) ** 0.5,
    "steep": 0.6 ** np.arange(400),
    "one dominant": np.r_[300, 1 / np.arange(1, 400)],
    "indefinite": np.r_[1 / np.arange(1, 201), -np.linspace(0.5, 2, 200)],
    "low rank": np.r_[np.arange(12, 0, -1), np.zeros(388)],
    "repeated": np.r_[np.ones(10), np.full(390, 0.5)],
    "tiny": np.arange(11.0, 0, -1),
    "just over a block": np.arange(70.0, 0, -1),
}


def constants(values):
    return tasks("constant", lambda value: value, zip(values))


def whole(chunks):
    return np.concatenate(dask.compute(*chunks, scheduler="sync"))


def solve(solver, matrix, goal, folder, room=True):
    strips, matrix = Strips((0, 1, 7, len(matrix) - 2, len(matrix))), matrix.astype(np.float32)
    parts = constants(matrix[index] for index in itertools.product(strips, strips))
    operator = DenseOperator(
        parts, strips, *constants([np.ones(len(matrix), np.float32), np.zeros(len(matrix))])
    )
    with open_work(folder) as ctx, ctx.reserved(0 if room else np.inf):
        solution = solver(Workbench(ctx, strips), operator, goal)
        vectors = combination("result", solution.basis, solution.coefficients, goal.count)
        return solution, np.concatenate(ctx.compute(*vectors.chunks))


def with_spectrum(values):
    rotation, _ = np.linalg.qr(np.random.default_rng(1).normal(size=(len(values),) * 2))
    return rotation * values @ rotation.T


@pytest.mark.parametrize("solver", [lanczos, randomized])
@pytest.mark.parametrize("name", SPECTRA)
def test_known_spectra(solver, name, tmp_path):
    values = SPECTRA[name]
    matrix = with_spectrum(values)
    solution, vectors = solve(solver, matrix, Goal(10, 1e-3, 400, 0), tmp_path)
    assert solution.residuals.max() <= 1e-3
    np.testing.assert_allclose(solution.values, values[:10], rtol=1e-3)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(10), atol=1e-4)
    errors = np.linalg.norm(matrix @ vectors - vectors * solution.values, axis=0)
    assert (errors <= 1.1e-3 * values[:10] + 1e-5 * values[0]).all()


@pytest.mark.parametrize("solver", [lanczos, randomized])
def test_recorded_residuals_are_the_true_ones(solver, tmp_path):
    matrix = with_spectrum(SPECTRA["slow"])
    solution, vectors = solve(solver, matrix, Goal(20, 1e-6, 2, 0), tmp_path)
    errors = np.linalg.norm(matrix @ vectors - vectors * solution.values, axis=0)
    assert solution.residuals.max() > 1e-3
    loose = Goal(20, 1e-6, 2, 0).relative(errors, solution.values, solution.values[0])
    np.testing.assert_allclose(solution.residuals, loose, rtol=1e-2)


def test_a_basis_that_goes_to_the_store_gives_the_same_result(tmp_path):
    matrix, goal = with_spectrum(SPECTRA["slow"]), Goal(10, 1e-3, 50, 0)
    held, stored = (solve(lanczos, matrix, goal, tmp_path / str(r), r)[1] for r in (True, False))
    assert np.array_equal(held, stored)
    assert list(tmp_path.glob("False/blocks/*"))
    assert not list(tmp_path.glob("True/blocks/*"))


def cuts(size):
    return st.sets(st.integers(1, size - 1), max_size=4).map(
        lambda s: Strips((0, *sorted(s), size))
    )


def band_of(matrix, columns):
    def tile(values):
        sparse = scipy.sparse.csr_array(values)
        return Tile(sparse.data, sparse.indices.astype(np.uint16), sparse.indptr.astype(np.int32))

    rows = Strips.regular(len(matrix), 7)
    return SparseBlock(rows, columns, [[tile(matrix[r, c]) for c in columns] for r in rows])


@given(cuts(23), cuts(17), st.sampled_from([1, 64, 70]), st.integers(1, 17), st.integers(0, 99))
def test_the_gram_operator_matches_dense_products(bands, columns, width, chunk, seed):
    generator = np.random.default_rng(seed)
    matrix, roots, mean, block, guess = (
        generator.random(shape, np.float32)
        for shape in ((23, 17), 23, 17, (17, width), (23, width))
    )
    matrix[matrix < 0.7] = 0
    parts = constants(band_of(matrix[band], columns) for band in bands)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("distembed.store.tiles.WIDEST_STRIP", chunk)
        operator = gram.GramOperator(
            parts, bands, columns, *constants([gram.Centring(roots, mean)])
        )
    tall, centred = (
        Tall(constants(block[rows] for rows in operator.rows), width),
        matrix - mean.astype(float),
    )
    weighted = roots[:, None] * centred
    for found, expected in (
        (operator.times(tall, "test").chunks, weighted.T @ weighted @ block),
        (
            operator.enter(Tall(constants(guess[b] for b in bands), width)).chunks,
            weighted.T @ guess,
        ),
        (operator.project(tall), centred @ block),
    ):
        np.testing.assert_allclose(whole(found)[:, :width], expected, atol=2e-4)
