import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distembed
from distembed.kernels.logistic import NEGATIVES
from distembed.store.tiles import Strips
from distembed.words.descent import ContextRows, Contexts, loss_and_gradient, pair_weights
from tests.corpora import STEMS
from tests.interrupting import stopped
from tests.linalg.tiling import tiled


def dense_loss(counts, words, contexts, word_weights, context_weights):
    """Each row's loss, pair by pair, in float64."""
    scores = words[:, :-1] @ contexts[:, :-1].T + words[:, -1:] + contexts[:, -1]
    chance, spread = (np.outer(word_weights[:, at], context_weights[:, at]) for at in (0, 1))
    logits = scores - np.log(NEGATIVES)
    seen = counts * np.logaddexp(0, -logits) + NEGATIVES * chance * np.logaddexp(0, logits)
    return np.where(counts > 0, seen, spread * (scores + 1) ** 2 / 2).sum(axis=1)


@given(
    st.integers(0, 999),
    st.sampled_from([1, 3, 14, 15, 33]),
    st.integers(1, 200),
    st.integers(1, 200),
)
def test_the_loss_and_its_gradient_are_the_dense_oracles(seed, dim, height, width):
    generator = np.random.default_rng(seed)
    counts = generator.poisson(generator.pareto(2, (170, 1)), (170, 150)) / 5
    vectors = generator.normal(0, 1.5 / dim**0.5, (170, dim + 1)).clip(-2, 2).astype(np.float32)
    vectors = np.round(vectors * 32) / 32  # Packing keeps about eight bits of a context.
    weights = pair_weights(counts.sum(axis=1), counts.sum(axis=1))
    rows = np.sort(generator.permutation(170)[:150])
    parts = [ContextRows.of(vectors[some], weights[some]) for some in np.array_split(rows, 3)]
    columns = Strips.regular(150, max(width, 20))
    chunk = tiled(counts.astype(np.float32), columns, Strips.regular(170, max(height, 20)))
    loss, gradient, _ = loss_and_gradient(chunk, vectors, weights, Contexts.of(dim, parts))

    def oracle(shift):
        own = vectors.astype(float)
        return dense_loss(counts, own + shift, own[rows], weights, weights[rows])

    slopes = np.transpose(
        [(oracle(axis) - oracle(-axis)) / 2e-5 for axis in 1e-5 * np.eye(dim + 1)]
    )
    assert loss == pytest.approx(oracle(0).sum(), rel=1e-3)
    np.testing.assert_allclose(gradient, slopes, atol=2e-3 * np.abs(slopes).max())


def test_the_loss_falls_and_topics_stay_apart(corpus, tmp_path, small_tiles):
    model = distembed.build(corpus, tmp_path, dim=8, subwords=False, max_contexts=120)
    losses = model.info()["refinement"]
    assert len(losses) == 6
    assert losses[-1] < losses[1] < losses[0]
    topical = [word for word in model.words if word[:3] in STEMS]
    assert (
        np.mean([model.most_similar(word, topn=1)[0][0][:3] == word[:3] for word in topical]) > 0.95
    )


@pytest.mark.slow
def test_any_workers_and_a_resumed_run_give_the_same_bits(corpus, model, scheduler, tmp_path):
    flags = "build", corpus, "-o", tmp_path / "m", "--dim", 12
    assert stopped("refinement 30", signal.SIGKILL, *flags).returncode == -signal.SIGKILL
    assert list(tmp_path.glob("m/scratch/refinement-*/passes/*/zarr.json"))
    resumed = distembed.build(corpus, tmp_path / "m", dim=12, scheduler=scheduler)
    assert np.array_equal(resumed.vectors, model.vectors)
    assert resumed.info()["refinement"] == model.info()["refinement"]


def test_it_needs_a_vector_for_every_context(corpus, model, tmp_path):
    options = {"dim": 4, "word_list": model.words[:50]}
    assert distembed.build(corpus, tmp_path, **options).info()["refinement"] == []
    with pytest.raises(distembed.InputError, match="--refine needs a vector for every context"):
        distembed.build(corpus, tmp_path, refine=2, **options)
