import numpy as np
import pytest
from sklearn.decomposition import KernelPCA

import distembed
from tests import oracle

PAPER = ["tf-cosine", "cp-cosine", "pmi-cosine", "tf-hellinger", "cp-hellinger"]
BANDS = {"target_band": (2e-4, 1), "context_band": (3e-4, 5e-3)}
EXACT = {"dim": 8, "tolerance": 1e-5, "max_steps": 300, "partition_size": 30_000}
ROUTES = pytest.mark.parametrize("route", ["implicit", "stored"])
SOLVERS = pytest.mark.parametrize("solver", ["lanczos", "randomized"])
pytestmark = pytest.mark.usefixtures("small_tiles")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("recipes")


@pytest.fixture(scope="module")
def lines(text):
    return [line.split() for line in text.splitlines()]


@pytest.fixture(scope="module")
def banded(lines):
    """The paper's counts, then the totals that its weights divide by."""
    targets, counts = oracle.vocabulary(lines, band=BANDS["target_band"])
    contexts, _ = oracle.vocabulary(lines, band=BANDS["context_band"])
    totals = [np.array([counts[word] for word in words]) for words in (targets, contexts)]
    return oracle.count(lines, targets, contexts, [1] * 5), *totals, counts.total()


@pytest.mark.slow
@ROUTES
@SOLVERS
@pytest.mark.parametrize("centre", [True, False])
@pytest.mark.parametrize("recipe", PAPER)
def test_paper_recipes_match_the_oracle(corpus, folder, banded, recipe, centre, solver, route):
    model = distembed.build(
        corpus,
        folder,
        recipe=recipe,
        centre=centre,
        solver=solver,
        similarity=route,
        **BANDS,
        **EXACT,
    )
    weight, measure = recipe.split("-")
    matrix = oracle.similarity(oracle.weigh(banded[0], weight, *banded[1:]), measure)
    masses = np.ones(len(matrix))
    if centre:
        expected = KernelPCA(8, kernel="precomputed", eigen_solver="dense").fit_transform(matrix)
        matrix = oracle.centre(matrix, masses)
    else:
        _, expected = oracle.embed(matrix, masses, 8, 0.5)
    np.testing.assert_allclose(model.similarity(centred=centre).compute(), matrix, atol=1e-5)
    np.testing.assert_allclose(model.eigenvalues, (expected**2).sum(axis=0), rtol=1e-4)
    oracle.assert_same_geometry(model.vectors, expected, 2e-4)


@pytest.mark.slow
@ROUTES
@SOLVERS
@pytest.mark.parametrize("exponent", [0, 0.25])
def test_the_spectral_recipe_matches_the_oracle(corpus, folder, exponent, solver, route):
    options = {"solver": solver, "similarity": route, "exponent": exponent, "subwords": False}
    model = distembed.build(corpus, folder, recipe="spectral", subsample=1e-2, **options, **EXACT)
    wide, sided = np.split(model.cooccurrence.compute(), [len(model)], axis=1)
    ratios = [oracle.smoothed_ratio(part, 0.8, prior=100) for part in (wide / 5, sided)]
    rows = np.log1p(np.hstack(ratios))
    masses = (rows**2).sum(axis=1)
    matrix = oracle.centre(oracle.similarity(rows, "cosine"), masses)
    values, expected = oracle.embed(matrix, masses, 8, exponent)
    np.testing.assert_allclose(model.similarity().compute(), matrix, atol=1e-5)
    np.testing.assert_allclose(model.eigenvalues, values, rtol=1e-4)
    oracle.assert_same_geometry(model.vectors, expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("weight", "measure"),
    [("ppmi", "hellinger"), ("sppmi", "cosine"), ("tf", "hellinger-distance"), ("cp", "euclidean")],
)
def test_other_weights_and_measures(corpus, folder, banded, weight, measure, tmp_path):
    options = {"weight": weight, "measure": measure, "shift": 3, "similarity": "stored"}
    model = distembed.build(corpus, folder, recipe="tf-cosine", **options, **BANDS, **EXACT)
    rows = oracle.weigh(banded[0], weight, *banded[1:], shift=3 if weight == "sppmi" else 1)
    masses = np.ones(len(rows))
    matrix = oracle.centre(oracle.similarity(rows, measure), masses)
    np.testing.assert_allclose(model.similarity().compute(), matrix, atol=1e-4)
    oracle.assert_same_geometry(model.vectors, oracle.embed(matrix, masses, 8, 0.5)[1])
    pairs = "".join(
        f"{model.words[k]} {model.words[3 * k]} {matrix[k, 3 * k]:f}\n" for k in range(40)
    )
    (tmp_path / "pairs.txt").write_text(pairs, encoding="utf-8")
    assert distembed.evaluate(model, tmp_path / "pairs.txt")["matrix"]["pearson"] > 0.99999


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["hpca", "ppmi-svd"])
def test_classical_baselines_are_truncated_svds(corpus, folder, lines, recipe):
    model = distembed.build(corpus, folder, recipe=recipe, **EXACT)
    words, _ = oracle.vocabulary(lines)
    counts = oracle.count(lines, words, words, [1] * 5)
    if recipe == "hpca":
        rows, power = np.sqrt(counts / counts.sum(axis=1, keepdims=True)), 1
    else:
        rows, power = np.log(np.maximum(oracle.smoothed_ratio(counts, 0.75), 1)), 0.5
    left, singular, _ = np.linalg.svd(rows)
    oracle.assert_same_geometry(model.vectors, left[:, :8] * singular[:8] ** power)


def test_signs_make_routes_and_solvers_agree(corpus, folder):
    options = {"recipe": "cp-cosine", **BANDS, **EXACT, "dim": 5}
    first = distembed.build(corpus, folder, **options).vectors
    second = distembed.build(
        corpus, folder, similarity="stored", solver="randomized", seed=9, **options
    )
    np.testing.assert_allclose(second.vectors, first, atol=2e-3)
    assert (first[np.abs(first).argmax(axis=0), range(5)] > 0).all()


@pytest.mark.slow
@SOLVERS
def test_an_unconverged_solve_warns_and_is_recorded(corpus, folder, solver):
    with pytest.warns(distembed.ConvergenceWarning, match="--max-steps"):
        model = distembed.build(corpus, folder, dim=40, solver=solver, max_steps=2)
    assert not model.info()["solver"]["converged"]


def test_eigenvalues_that_are_not_positive_are_dropped(corpus, folder):
    with pytest.warns(distembed.ConvergenceWarning, match="Only 4 of the 8"):
        model = distembed.build(corpus, folder, recipe="hpca", max_contexts=4, dim=8)
    assert model.vectors.shape == (len(model), 4)
    assert np.isfinite(model.vectors).all()
