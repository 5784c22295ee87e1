"""The few solver steps that a large vocabulary gets before refinement."""

import numpy as np
import pytest

import distembed
from distembed.config import BuildOptions
from distembed.corpus.counting.windows import plan_tiles, windows_of
from distembed.words import eigenpairs


@pytest.fixture
def short(monkeypatch):
    monkeypatch.setattr(eigenpairs, "_SMALL_VOCABULARY", 0)
    monkeypatch.setattr(eigenpairs, "_SMALL_CORPUS", 0)
    monkeypatch.setattr(eigenpairs, "_SHORT_STEPS", 2)


def test_only_the_default_goal_before_refinement_is_cut_short(corpus, tmp_path, short):
    def solver(**options):
        return distembed.build(corpus, tmp_path, dim=30, subwords=False, **options).info()["solver"]

    brief = solver()
    assert (len(brief["history"]), brief["converged"], brief["tolerance"]) == (2, True, None)
    assert solver(refine=0)["residual"] <= 0.02 < brief["residual"]
    assert solver(tolerance=1e-3)["residual"] <= 1e-3


def test_its_start_follows_the_words_so_more_text_changes_little(text, short):
    def cosines(lines, seed=0):
        options = {"dim": 30, "refine": 1, "subsample": 0, "subwords": False, "seed": seed}
        vectors = distembed.build(texts=lines, **options)[words]
        return vectors @ vectors.T

    lines = text.splitlines()
    words = sorted(set(lines[0].split() + lines[1].split() + lines[2].split()))
    before = cosines(lines[:-30])
    with_more_text = np.abs(cosines(lines) - before).mean()
    with_another_seed = np.abs(cosines(lines[:-30], seed=1) - before).mean()
    assert with_more_text < with_another_seed / 2


def test_a_rebuild_has_the_cosines_of_a_fresh_build(text, tmp_path, short):
    (tmp_path / "text").mkdir()
    (tmp_path / "c.toml").write_text('corpus = "text"\noutput = "releases"\nbuild.dim = 30')
    lines = text.splitlines(keepends=True)
    for name, some in (("a", lines[:-70]), ("b", lines[-70:])):
        (tmp_path / "text" / name).write_text("".join(some), encoding="utf-8")
        distembed.rebuild(tmp_path / "c.toml")
    rebuilt = distembed.load(tmp_path / "releases").vectors
    fresh = distembed.build(tmp_path / "text", dim=30).vectors
    np.testing.assert_allclose(rebuilt @ rebuilt.T, fresh @ fresh.T, atol=1e-5)


@pytest.mark.parametrize("tokens", [2e7, 1e9])
def test_the_contexts_fill_a_multiple_of_sixteen_strips(tokens):
    counts = (tokens / 13 / np.arange(1, 100_001)).astype(np.int64)
    windows = windows_of(BuildOptions(), 32_768)
    edges = plan_tiles(counts, counts[:32_768], int(tokens), windows).rows.edges
    assert edges.index(32_768) % 16 == 0
