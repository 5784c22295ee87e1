"""The Dask arrays that a build makes are computed and sliced, and compared with a dense oracle."""

import dask.array
import numpy as np
import pytest

import distembed
from distembed.corpus.counting import cooccurrence
from distembed.model.matrices import counts_array
from distembed.words import centring, eigenpairs, refinement, similarity, weights
from distembed.words.vectors import vectors_of
from tests import oracle

DIM = 8
WATCHED = {
    "counts": (cooccurrence, "_counts_array"),
    "unscaled rows": (weights, "weighted_array"),
    "sum of rows": (weights, "sum_of_rows"),
    "similarities": (similarity, "similarities"),
    "row means": (centring, "row_means"),
    "implicit operator": (eigenpairs, "implicit_operator"),
    "stored operator": (eigenpairs, "stored_operator"),
    "pairs": (refinement, "pairs_array"),
}


@pytest.fixture
def made(monkeypatch):
    """What each watched function has returned to the build."""
    results = {}

    def watch(name, function):
        def watched(*arguments):
            results[name] = function(*arguments)
            return results[name]

        return watched

    for name, (module, attribute) in WATCHED.items():
        monkeypatch.setattr(module, attribute, watch(name, getattr(module, attribute)))
    return results


def assert_behaves_as(array, expected, tolerance=1e-5):
    assert isinstance(array, dask.array.Array)
    assert array.shape == expected.shape
    tolerance *= np.abs(expected).max()
    chunk = array.blocks[-1].compute()
    assert (type(chunk), chunk.dtype) == (type(array._meta), array.dtype)
    selections = [..., np.s_[5:250:3], [200, 2, 2], 131]
    if array.ndim == 2:
        selections += [np.s_[90:260, 3:], np.s_[:, 4]]
    for selection in selections:
        found = np.asarray(array[selection].compute())
        np.testing.assert_allclose(found, expected[selection], rtol=0, atol=tolerance)
    np.testing.assert_allclose(array.mean(axis=0).compute(), expected.mean(axis=0), atol=tolerance)


def oracle_counts(text, model, subsampled):
    """Return the wide and the sided window. Where words are drawn, the model says which were."""
    lines = [line.split() for line in text.splitlines()]
    words, _ = oracle.vocabulary(lines)
    wide = oracle.count(lines, words, words, [5, 4, 3, 2, 1])
    sided = np.hstack([oracle.count(lines, words, words, [1], [side]) for side in (-1, 1)])
    if subsampled:
        drawn = model.cooccurrence[:, : len(words)].compute().toarray()
        assert np.array_equal(drawn, drawn.T)
        assert 0 < drawn.sum() < wide.sum()
        wide = drawn
    return wide, sided


@pytest.mark.slow
@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("route", ["implicit", "stored"])
@pytest.mark.parametrize("changes", [{}, {"subsample": 0}], ids=["default", "all words"])
def test_every_matrix_of_a_build_is_the_oracles(text, corpus, tmp_path, made, route, changes):
    model = distembed.build(corpus, tmp_path, dim=DIM, similarity=route, **changes)
    stages = model.internal.stages
    assert made["counts"].npartitions > 2

    wide, sided = oracle_counts(text, model, subsampled=not changes)
    counts = np.hstack([wide, sided])
    for array in (made["counts"], counts_array(stages["cooccurrence"]), model.cooccurrence):
        assert_behaves_as(array, counts, tolerance=1e-12)
    assert_behaves_as(made["pairs"], wide / 5)

    ratios = [oracle.smoothed_ratio(window, 0.8, prior=100) for window in (wide / 5, sided)]
    unscaled = np.log1p(np.hstack(ratios))
    masses = (unscaled**2).sum(axis=1)
    rows = unscaled / np.sqrt(masses)[:, None]
    assert_behaves_as(made["unscaled rows"], unscaled)
    assert_behaves_as(made["sum of rows"], masses @ rows)

    similarities = oracle.similarity(unscaled, "cosine")
    centred = oracle.centre(similarities, masses)
    assert_behaves_as(model.similarity(centred=False), similarities)
    assert_behaves_as(model.similarity(), centred)

    operator = made[f"{route} operator"]
    if route == "stored":
        assert_behaves_as(made["similarities"], similarities)
        assert_behaves_as(made["row means"], np.average(similarities, axis=1, weights=masses))
        assert_behaves_as(operator.matrix, centred)
        solved = np.sqrt(masses)[:, None] * centred * np.sqrt(masses)
    else:
        assert_behaves_as(operator.matrix, rows)
        centred_rows = rows - np.average(rows, axis=0, weights=masses)
        solved = centred_rows.T @ (masses[:, None] * centred_rows)
    block = np.random.default_rng(0).random((len(solved), 6), np.float32)
    chunked = dask.array.from_array(block, (operator.block_rows.widths, (6,)))
    assert_behaves_as(operator.times(chunked, "test"), solved @ block, tolerance=1e-4)

    options = distembed.config.BuildOptions.pick({"dim": DIM})
    _, expected = oracle.embed(centred, masses, DIM, options.exponent)
    oracle.assert_same_geometry(vectors_of(stages["eigenpairs"], options).compute(), expected)
    assert_behaves_as(vectors_of(stages["vectors"], options), model.vectors)
