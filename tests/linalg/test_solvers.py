import dask.array
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from distembed.linalg.blocks import combination
from distembed.linalg.lanczos import lanczos
from distembed.linalg.operators import DenseOperator, GramOperator
from distembed.linalg.problem import Goal
from distembed.linalg.sparse_block import SparseBlock
from distembed.linalg.subspace import randomized
from distembed.runtime.collections import array_of, row_numbers
from distembed.store.tiles import Strips
from tests.engines import open_work
from tests.linalg.tiling import cuts, tiled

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


def in_chunks(values, strips):
    return dask.array.from_array(values, (strips.widths, *values.shape[1:]))


def solve(solver, matrix, goal, folder, room=True):
    strips = Strips((0, 1, 7, len(matrix) - 2, len(matrix)))
    operator = DenseOperator(
        dask.array.from_array(matrix.astype(np.float32), (strips.widths, strips.widths)),
        in_chunks(np.ones(len(matrix), np.float32), strips),
        in_chunks(np.zeros(len(matrix)), strips),
    )
    with open_work(folder) as ctx, ctx.reserved(0 if room else np.inf):
        solution = solver(ctx, operator, goal)
        vectors = combination("result", solution.basis, solution.coefficients, goal.count)
        return solution, ctx.compute(vectors)[0]


def with_spectrum(values):
    rotation, _ = np.linalg.qr(np.random.default_rng(1).normal(size=(len(values),) * 2))
    return rotation * values @ rotation.T


@pytest.mark.mostly_slow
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


def assert_behaves_as(array, expected):
    """The array says what it is, computes whole, and computes in part."""
    assert array.shape == expected.shape
    computed = array.compute(scheduler="sync")
    assert (computed.shape, computed.dtype) == (array.shape, array.dtype)
    np.testing.assert_allclose(computed, expected, atol=2e-4)
    np.testing.assert_allclose(array[3:11].compute(scheduler="sync"), expected[3:11], atol=2e-4)


@pytest.mark.slow
@given(cuts(23), cuts(17), st.sampled_from([1, 64, 70]), st.integers(1, 17), st.integers(0, 99))
def test_the_gram_operator_matches_dense_products(rows, columns, width, widest, seed):
    generator = np.random.default_rng(seed)
    shapes = (23, 17), 23, 17, (17, width), (23, width)
    matrix, roots, mean, block, guess = (generator.random(shape, np.float32) for shape in shapes)
    matrix[matrix < 0.7] = 0
    block_rows = columns.merged([0] * len(columns), 0, widest)
    sparse = array_of(
        "rows",
        tiled,
        lambda chunk, _: [matrix[rows[chunk]], columns],
        (rows.widths, (17,)),
        meta=SparseBlock.empty(np.float32),
    )
    operator = GramOperator(
        sparse, in_chunks(roots, rows), in_chunks(mean, block_rows), row_numbers(block_rows.widths)
    )
    centred = matrix - mean.astype(float)
    weighted = roots[:, None] * centred
    chunked = in_chunks(block, block_rows)
    assert_behaves_as(operator.times(chunked, "test"), weighted.T @ weighted @ block)
    assert_behaves_as(operator.enter(in_chunks(guess, rows)), weighted.T @ guess)
    assert_behaves_as(operator.project(chunked), centred @ block)
    assert_behaves_as(operator.project_origin(chunked), -mean @ block)


@pytest.mark.slow
@given(cuts(23), st.sampled_from([1, 70]), st.integers(0, 99))
def test_the_dense_operator_matches_dense_products(rows, width, seed):
    generator = np.random.default_rng(seed)
    shapes = (23, 23), 23, 23, (23, width)
    matrix, roots, origin, block = (generator.random(shape, np.float32) for shape in shapes)
    operator = DenseOperator(
        dask.array.from_array(matrix, (rows.widths, rows.widths)),
        in_chunks(roots, rows),
        in_chunks(origin, rows),
    )
    scaled = roots[:, None] * block.astype(float)
    chunked = in_chunks(block, rows)
    assert_behaves_as(operator.times(chunked, "test"), roots[:, None] * (matrix @ scaled))
    assert_behaves_as(operator.project(chunked), matrix @ scaled)
    assert_behaves_as(operator.project_origin(chunked), origin @ scaled)
