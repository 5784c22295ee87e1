from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pytest

from distembed.config import Resources
from distembed.linalg.lanczos import lanczos
from distembed.linalg.problem import Goal
from distembed.linalg.subspace import randomized
from distembed.linalg.tall import Workbench, combination
from distembed.runtime.runner import open_runner
from distembed.store.location import Location
from distembed.store.tiles import Strips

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


@dataclass
class Dense:
    matrix: np.ndarray
    strips: Strips

    @contextmanager
    def times(self, bench, block, symmetric=True):
        whole = np.concatenate([block[strip] for strip in range(len(self.strips))])
        yield lambda strip: self.matrix[self.strips[strip]] @ whole


def solve(solver, matrix, goal, folder, **resources):
    strips, found = Strips((0, 1, 7, len(matrix) - 2, len(matrix))), []

    def make(work):
        solution = solver(
            Workbench(work.unrecorded(), strips), Dense(matrix.astype(np.float32), strips), goal
        )
        parts = [combination(solution.basis, solution.coefficients, strip) for strip in range(4)]
        found.extend([solution, np.concatenate(parts)])
        return {"summary": ""}

    with open_runner(Location.of(folder), Resources(**resources), progress=False) as runner:
        runner.stage("solve", [], None, make)
    return found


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


def test_a_basis_that_spills_to_the_store_gives_the_same_result(tmp_path, monkeypatch):
    matrix, goal = with_spectrum(SPECTRA["slow"]), Goal(10, 1e-3, 50, 0)
    _, held = solve(lanczos, matrix, goal, tmp_path / "held")
    monkeypatch.setattr("distembed.store.memory._split", lambda _: (0, 0))
    _, spilled = solve(lanczos, matrix, goal, tmp_path / "spilled")
    assert np.array_equal(held, spilled)
