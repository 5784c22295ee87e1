"""Every word's vector rests on its own neighbours, however skewed the corpus is."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import distembed
from distembed.corpus.tokens.spellings import Spellings
from distembed.words import placement

pytestmark = pytest.mark.filterwarnings("ignore::distembed.ConvergenceWarning")


def baskets(groups, size, rounds, seed=0, staple=False):
    """Each round deals out every group's ids, five to a line. Later groups have fewer rounds."""
    generator = random.Random(seed)
    lines = []
    for group in range(groups):
        ids = [f"g{group}x{number}" for number in range(size)]
        for _ in range(rounds if group < groups * 0.8 else 6):
            generator.shuffle(ids)
            lines += [" ".join(ids[at : at + 5]) + " bag" * staple for at in range(0, size, 5)]
    return lines


def likeness(model):
    """Return each id's greatest cosine with one of its own group, and with one of another."""
    ids = [word for word in model.words if word.startswith("g")]
    groups = np.array([word.partition("x")[0] for word in ids])
    units = model[ids] / np.linalg.norm(model[ids], axis=1, keepdims=True)
    cosines = units @ units.T
    np.fill_diagonal(cosines, -1)
    related = groups[:, None] == groups
    return np.where(related, cosines, -1).max(axis=1), np.where(related, -1, cosines).max(axis=1)


@pytest.mark.slow
@settings(max_examples=16)
@given(
    seed=st.integers(0, 999),
    groups=st.integers(20, 90),
    size=st.sampled_from([2, 5, 10]),
    staple=st.booleans(),
    recipe=st.sampled_from(["default", "items"]),
    max_contexts=st.sampled_from([40, 32_768]),
    copies=st.sampled_from([0, 3000]),
)
def test_skewed_corpora_keep_groups_together_and_apart(
    seed, groups, size, staple, recipe, max_contexts, copies
):
    lines = baskets(groups, size, 12, seed, staple)
    lines += ["g900x0 g900x1 g900x2", "g901x0 g901x1"] * copies + ["alone", "solitary"] * 9
    random.Random(seed).shuffle(lines)
    options = {"recipe": recipe, "max_contexts": max_contexts, "seed": seed}
    with pytest.warns(distembed.CorpusWarning, match=r"^2 of \d+ words never stand near"):
        model = distembed.build(texts=lines, dim=32, subwords=False, **options)
    related, unrelated = likeness(model)
    assert size == 2 or np.mean(related > unrelated) > 0.95  # A pair shares no context.
    assert unrelated.max() < 0.97
    assert [word for word in model.words if not model[word].any()] == ["alone", "solitary"]


@pytest.mark.slow
def test_the_tail_of_a_large_shop_finds_its_own_groups():
    model = distembed.build(texts=baskets(1800, 20, 7), recipe="items")
    tail = model.words[32_768::10]
    hits = [
        other.partition("x")[0] == word.partition("x")[0]
        for word, nearest in zip(tail, model.neighbours(tail, topn=5), strict=True)
        for other, _ in nearest
    ]
    assert np.mean(hits) > 0.99


def test_a_word_that_only_meets_capped_words_lies_with_what_they_meet(text):
    """The matrix sees a bridge's frequent neighbours, and nothing of the word beyond it."""
    lines = text.splitlines() + ["bridge barak baral baram", "beyond bridge"] * 6
    model = distembed.build(texts=lines, dim=12, max_contexts=100, subwords=False, subsample=0)
    assert "bridge" not in model.context_words
    nearest = [word for word, _ in model.most_similar("beyond", topn=5)]
    assert nearest[0] == "bridge"
    assert all(word.startswith("bar") for word in nearest[1:])


def test_repeated_lines_of_a_log_stay_apart():
    generator = random.Random(0)
    forms = ["user u{} logged in", "kernel panic not syncing", "backup completed successfully"]
    lines = [generator.choice(forms).format(generator.randrange(200)) for _ in range(30_000)]
    model = distembed.build(texts=lines)
    nearest = model.most_similar("panic", topn=4)
    assert {word for word, _ in nearest[:3]} == {"kernel", "not", "syncing"}
    assert nearest[3][1] < 0.5


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    "recipe", ["default", "spectral", "ppmi-svd", "tf-cosine", "counts", "gensim"]
)
def test_words_that_stand_alone_have_no_vector_and_no_neighbours(text, recipe, cli, tmp_path):
    lines = text.splitlines()[:400] + ["barakone", "baraktwo"] * 6
    options = {"texts": lines, "output": tmp_path, "dim": 8}
    if recipe in ("counts", "gensim"):  # RCE drops repeated lines.
        method, options = distembed.rce, options | {"trainer": recipe, "min_count": 1}
    else:
        method, options = distembed.build, options | {"recipe": recipe, "context_band": (0, 1)}
    with pytest.warns(distembed.CorpusWarning, match="words never stand near"):
        model = method(**options)
    assert model.info()["zero_vectors"] == np.count_nonzero(~model.vectors.any(axis=1)) >= 2
    assert model.similarity("barakone", "baraktwo") == 0
    assert model.most_similar("barakone") == model.neighbours(["barakone"])[0] == []
    assert "barakone" not in dict(model.most_similar("the", topn=len(model)))
    assert "has a zero vector" in cli("similar", tmp_path, "barakone")[2]


def test_listed_words_are_placed_by_neighbours_that_are_not_listed():
    listed = [f"g{group}x{number}" for group in range(40) for number in (0, 1)]
    options = {"recipe": "items", "dim": 32, "max_contexts": 250}
    model = distembed.build(texts=baskets(40, 10, 12), word_list=listed, **options)
    related, unrelated = likeness(model)
    capped = [word not in model.context_words for word in model.words]
    assert sum(capped) >= 30
    assert (related > unrelated)[capped].all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::distembed.CorpusWarning")
def test_the_rounds_are_the_dense_oracles(small_tiles, monkeypatch):
    monkeypatch.setattr(placement, "_PAIRS_PER_STRIP", 1500)
    monkeypatch.setattr(placement, "_FEWEST_CHUNKS_PER_TASK", 2)
    monkeypatch.setattr(placement, "_chunk_bytes", lambda *_: 20_000_000)
    lines = baskets(30, 10, 8, staple=True)
    options = {"texts": lines, "recipe": "items", "dim": 6, "max_contexts": 100, "window": 2}
    model = distembed.build(**options)
    before = distembed.build(placement=False, **options).vectors.astype(float)
    pairs = distembed.build(**options | {"max_contexts": 0}).cooccurrence.compute() / 2
    signatures = placement.unit(
        placement.random_rows(Spellings.of(model.words).hashes(), np.uint64(0), 6)
    )
    stages = [model.internal.stages[name] for name in ("vocabulary", "cooccurrence", "eigenpairs")]
    doubts = placement.find_doubts(*stages)

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    chances = model.counts / model.info()["tokens"]
    weights = np.log1p(pairs / pairs.sum(axis=1, keepdims=True) / chances)
    totals = weights.sum(axis=1)
    capped = np.interp(weights[:, 100:].sum(axis=1) / totals, [0.4, 0.7], [0, 1])
    closed = np.interp(np.linalg.norm(weights @ before, axis=1) / totals, [0.75, 0.9], [0, 1])
    closed *= np.interp((weights > np.log(3)) @ chances, [0.035, 0.045], [1, 0])
    shares = np.zeros((len(model), 1))
    reasons = doubts.shares, capped[doubts.rows], closed[doubts.rows] * doubts.may_share
    shares[doubts.rows, 0] = np.max(reasons, axis=0)
    weights += np.diag(totals / np.count_nonzero(weights, axis=1))
    places = unit((1 - shares) * before + shares * signatures)
    first = unit(weights @ places)
    for _ in range(3):
        goals = unit(first + 2 * unit(weights @ places) + 0.4 * signatures)
        places = unit((1 - shares) * before + shares * goals)
    assert (shares == 1).sum() > 100
    np.testing.assert_allclose(model.vectors, places, atol=1e-4)


def test_any_workers_and_partitions_give_the_same_bits(scheduler, tmp_path):
    (tmp_path / "text").write_text("\n".join(baskets(60, 10, 12, staple=True)))
    options = {"dim": 8, "max_contexts": 100}
    alone = distembed.build(tmp_path / "text", workers=1, **options)
    spread = distembed.build(tmp_path / "text", scheduler=scheduler, partition_size=3000, **options)
    assert np.array_equal(alone.vectors, spread.vectors)
